"""Time the whole ANCOR step beside PyTorch: ResNet-12, 32 px, batch 128, a full queue of 2,048.

    python benchmarks/train_step.py [--rounds 7] [--large-queue] [--single] [--profile]

It needs `torch`. Both sides run in this process, and take turns. On a CPU they use float32, every
core and the same allocator settings, and the baseline gets the faster of its two memory formats. On
a GPU the baseline is `torch_graph_step.py`. On a TPU, or with --alone, only our step is timed. The
last line is JSON.

`fraction_of_matmul_peak` counts the arithmetic of plain convolutions, whatever is really done, over
the speed of a large matrix product. Only less arithmetic can take it above 1.
"""

import argparse
import collections
import dataclasses
import functools
import gzip
import json
import os
import re
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

from knowe_jax import load_config
from knowe_jax.config.schema import Config
from knowe_jax.encoders.catalogue import build_network
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.pretrain.batches import BatchesInMemory, BatchesOnDevice
from knowe_jax.pretrain.network import PretrainNetwork
from knowe_jax.pretrain.objectives.catalogue import build_objective
from knowe_jax.pretrain.queue import Queue
from knowe_jax.pretrain.step import Pretraining
from knowe_jax.runtime.allocator import keep_freed_memory, take_gpu_memory_as_needed
from knowe_jax.runtime.devices import data_mesh, matmul_flops, on_cpu, on_every_device

CLASSES = 20
RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.integers(0, 256, (1024, 32, 32, 3), np.uint8)
LABELS = RANDOM.integers(0, CLASSES, 1024, np.int32)

Step = Callable[[], object]  # Takes `steps_in_a_turn()` steps, and waits for them.


def steps_in_a_turn() -> int:
    return 1 if on_cpu() else 32


def pretraining(config: Config) -> Pretraining:
    settings = config.pretrain
    network = PretrainNetwork(build_network(config.encoder), settings.projection_dim, CLASSES)
    return Pretraining(
        network,
        build_objective(settings),
        Preprocessing(32, 32, (0.5,) * 3, (0.25,) * 3),
        settings,
        390,
    )


def our_step(config: Config, steps_per_call: int = 0) -> Step:
    run, settings, mesh = pretraining(config), config.pretrain, data_mesh()
    state = jax.jit(run.init)(0)
    keys = RANDOM.standard_normal(state.queue.keys.shape, np.float32)
    full = Queue(keys, state.queue.cursor, state.queue.filled + settings.queue_size)
    state = on_every_device(dataclasses.replace(state, queue=full), mesh)
    source = BatchesInMemory(IMAGES, LABELS, 128, 0, mesh)
    batches = BatchesOnDevice(source, steps_per_call or steps_in_a_turn())
    with batches.between(0, steps_in_a_turn()) as turn:
        calls = list(turn)
    compiled = run.compiled_steps(mesh).lower(state, *calls[0].arguments).compile()

    def step() -> object:
        nonlocal state
        for call in calls:
            state, metrics = compiled(state, *call.arguments)
        return metrics.block_until_ready()

    return step


def gpu_baseline_step(config: Config) -> Step:
    import torch
    from parts.torch_graph_step import TorchGraphStep

    data = torch.from_numpy(IMAGES).cuda(), torch.from_numpy(LABELS).long().cuda()
    one = TorchGraphStep(config.pretrain, CLASSES, *data)

    def step() -> None:
        for _ in range(steps_in_a_turn()):
            one()
        torch.cuda.synchronize()

    return step


def cpu_baseline_step(config: Config) -> Step:
    import torch
    from parts.torch_step import TorchStep

    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count())
    torch.set_num_threads(len(cores))  # As many as XLA takes.
    batch = torch.from_numpy(IMAGES[:128]), torch.from_numpy(LABELS[:128]).long()
    names = ("channels_last", "contiguous_format")
    steps = {name: TorchStep(config.pretrain, CLASSES, name) for name in names}
    ours = jax.tree.leaves(jax.eval_shape(pretraining(config).init, 0).params)
    theirs = steps[names[0]].network.parameters()
    if sorted(x.size for x in ours) != sorted(x.numel() for x in theirs):
        raise SystemExit("The baseline is no longer the same network as ours.")
    formats = {name: functools.partial(step, *batch) for name, step in steps.items()}
    seconds = in_turns(formats, rounds=2)
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads:", seconds, flush=True)
    return formats[min(seconds, key=seconds.__getitem__)]


def in_turns(steps: dict[str, Step], rounds: int) -> dict[str, float]:
    """Return each step's median seconds. The first round, which compiles, does not count."""
    seconds = collections.defaultdict(list)
    for _ in range(1 + rounds):
        for name, step in steps.items():
            start = time.perf_counter()
            step()
            seconds[name].append((time.perf_counter() - start) / steps_in_a_turn())
    return {name: round(statistics.median(own[1:]), 5) for name, own in seconds.items()}


def plain_flops() -> float:
    """Of one image: a forward pass for the key, and forward and backward for the query."""
    widths = (3, 64, 160, 320, 640)
    sides = (32, 16, 8, 4)
    blocks = zip(sides, widths, widths[1:], strict=False)
    return 4 * sum(2 * side**2 * (10 * a * b + 18 * b * b) for side, a, b in blocks)


def profile(step: Step) -> dict[str, int]:
    """Return the milliseconds of each kind of operation. Those that overlap all count."""
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, create_perfetto_trace=True):
            step()
        trace = gzip.decompress(next(Path(folder).rglob("perfetto*.gz")).read_bytes())
    kinds: collections.Counter[str] = collections.Counter()
    for event in json.loads(trace)["traceEvents"]:
        if "hlo_op" in event.get("args", {}):
            kinds[re.sub(r"[.\d]+$", "", event["name"])] += event["dur"]
    return {kind: round(time / 1000) for kind, time in kinds.most_common(12)}


def give_up() -> None:
    print("PyTorch is not ready. Raise --peer-seconds, or add --alone.", flush=True)
    os._exit(1)


def main() -> None:
    keep_freed_memory()  # As `knowe run` does, before JAX starts its threads.
    take_gpu_memory_as_needed()  # PyTorch needs some too.
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--alone", action="store_true", help="leave PyTorch out")
    parser.add_argument("--peer-seconds", type=float, default=240, help="for PyTorch to compile")
    parser.add_argument("--large-queue", action="store_true", help="also time a queue of 65,536")
    parser.add_argument("--single", action="store_true", help="also time one step a call")
    parser.add_argument("--profile", action="store_true", help="show where our step's time goes")
    options, config = parser.parse_args(), load_config("cifar100")
    steps = {"ours": our_step(config)}
    print("Seconds a step:", in_turns(steps, options.rounds), flush=True)
    baseline = {"cpu": cpu_baseline_step, "gpu": gpu_baseline_step}.get(jax.default_backend())
    if baseline and not options.alone:
        # A compilation cannot be interrupted, so the limit ends the process.
        limit = threading.Timer(options.peer_seconds, give_up)
        limit.daemon = True
        limit.start()
        steps["baseline"] = baseline(config)
        steps["baseline"]()
        limit.cancel()
    if options.single:
        steps["one step a call"] = our_step(config, 1)
    if options.large_queue:
        steps["large queue"] = our_step(config.updated({"pretrain.queue_size": 65_536}))
    seconds = in_turns(steps, options.rounds)
    print("In turns:", seconds)
    if options.profile:
        print("Milliseconds:", profile(steps["ours"]))
    ours, theirs = seconds["ours"], seconds.get("baseline")
    peak = max(matmul_flops() for _ in range(50)) * jax.device_count()  # One try is too brief.
    figures = {
        "images_per_second": 128 / ours,
        "baseline_images_per_second": theirs and 128 / theirs,
        "ratio": theirs and theirs / ours,
        "fraction_of_matmul_peak": 128 * plain_flops() / ours / peak,
        "matmul_gigaflops": peak / 1e9,
    } | ({"large_queue_cost": seconds["large queue"] / ours} if options.large_queue else {})
    print(json.dumps({name: value and round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
