"""Estimate how the pretraining step scales, from its compiled FLOPs and collectives.

    python benchmarks/scaling.py

It compiles an accelerator's form of the step for eight virtual devices, and runs nothing. The
result is an estimate from the constants below, which are assumptions and not measurements.
"""

import json
import math
import re
from unittest import mock

import jax
import jax.numpy as jnp

from knowe_jax import load_config
from knowe_jax.encoders.catalogue import build_network
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.pretrain.network import PretrainNetwork
from knowe_jax.pretrain.objectives.catalogue import build_objective
from knowe_jax.pretrain.step import Pretraining
from knowe_jax.runtime.devices import data_mesh

DEVICES = 8
FLOPS = 100e12  # That one device sustains.
BYTES_PER_SECOND = 100e9  # Into and out of one device.
LATENCY = 2e-6  # Of a collective, for each doubling of the devices.
LARGE_BATCH = 128  # For each device, when the batch grows with them.

_COLLECTIVE = re.compile(r"= (.*?) (all-reduce|all-gather|all-to-all|collective-permute)\(")
_SHAPE = re.compile(r"[a-z]+(\d+)\[([\d,]*)\]")


def compiled_costs(name: str, side: int, classes: int, streams: bool) -> dict[str, float]:
    config = load_config(name)
    settings, batch = config.pretrain, config.pretrain.batch_size
    network = PretrainNetwork(build_network(config.encoder), settings.projection_dim, classes)
    run = Pretraining(
        network,
        build_objective(settings),
        Preprocessing(side, side, (0.5,) * 3, (0.25,) * 3),
        settings,
        100,
    )
    images = jax.ShapeDtypeStruct((batch, *[2] * streams, side, side, 3), jnp.uint8)
    labels = jax.ShapeDtypeStruct((batch,), jnp.int32)
    with mock.patch("jax.default_backend", return_value="tpu"):
        lowered = run.compiled_step(data_mesh()).lower(jax.eval_shape(run.init, 0), images, labels)
    found = _COLLECTIVE.findall(lowered.compile().as_text())
    shapes = [shape for result, _ in found for shape in _SHAPE.findall(result)]
    sizes = [int(bits) // 8 * math.prod(map(int, re.findall(r"\d+", x))) for bits, x in shapes]
    return {
        "batch": batch,
        "gigaflops_per_image": round(lowered.cost_analysis()["flops"] / batch / 1e9, 1),
        "collectives": len(found),
        "megabytes": round(sum(sizes) / 1e6),
    }


def efficiency(costs: dict[str, float], devices: int, each: float) -> float | None:
    """The share of a step spent computing, if communication overlaps with none of it."""
    if each < 1:
        return None
    computing = each * costs["gigaflops_per_image"] * 1e9 / FLOPS
    sending = 2 * (devices - 1) / devices * costs["megabytes"] * 1e6 / BYTES_PER_SECOND
    waiting = costs["collectives"] * LATENCY * math.log2(devices)
    return round(computing / (computing + sending + waiting), 2)


def main() -> None:
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", DEVICES)
    jax.config.update("jax_disable_most_optimizations", True)
    for name, *shape in (("cifar100", 32, 20, False), ("living17", 224, 17, True)):
        costs = compiled_costs(name, *shape)
        estimates = {
            "papers_batch": {n: efficiency(costs, n, costs["batch"] / n) for n in (8, 64, 256)},
            "growing_batch": {n: efficiency(costs, n, LARGE_BATCH) for n in (8, 64, 256)},
        }
        print(json.dumps({"config": name} | costs | estimates), flush=True)


if __name__ == "__main__":
    main()
