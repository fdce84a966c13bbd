"""Several hosts as one run: joining, agreeing, and failing together.

They talk in *rounds*: one small all-gather, in which each host says that it is busy, that it waits
with a value, or that it has failed. Long work joins a round now and then, so no host waits inside
one for long, and all soon hear of a failure. On one host, all of this does nothing.
"""

import contextlib
import importlib.util
import json
import os
import re
import signal
import threading
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import jax
import numpy as np

from knowe_jax.errors import InputError, KnoweError, first_few, first_line
from knowe_jax.runtime.progress import log
from knowe_jax.runtime.signals import deferred_signals

_MESSAGE_BYTES = 2**14  # One size for all, so that any two kinds of message make a round.
_LONGEST_TEXT = 1000
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_CHOOSING_GPUS = ("JAX_LOCAL_DEVICE_IDS", "CUDA_VISIBLE_DEVICES")
_all_know_of_a_failure = threading.Event()


def join(
    coordinator: str | None, count: int | None, index: int | None, local_devices: str | None = None
) -> None:
    """Start `jax.distributed`, before any other use of JAX.

    Without the first three it looks around. `local_devices` are this process's GPUs, as "2,3".
    """
    given: dict[str, Any] = {}
    if (coordinator, count, index) != (None, None, None):
        if coordinator is None or count is None or index is None:
            raise InputError("Give all of --coordinator, --processes and --process-index, or none.")
        host, _, port = coordinator.rpartition(":")
        if not host or not port.isdigit() or not 0 < int(port) < 2**16:
            raise InputError(f"--coordinator takes HOST:PORT, not {coordinator!r}.")
        if not 0 <= index < count:
            raise InputError(f"--process-index must be from 0 to {count - 1}, not {index}.")
        given = {
            "coordinator_address": coordinator,
            "num_processes": count,
            "process_id": index,
            "cluster_detection_method": "deactivate",
            # JAX would otherwise listen on every interface.
            "coordinator_bind_address": coordinator if host in _LOOPBACK else None,
        }
    elif "OMPI_COMM_WORLD_SIZE" in os.environ and "OMPI_MCA_orte_hnp_uri" not in os.environ:
        # JAX 0.10 does not know Open MPI 5, and inside a Slurm job would take Slurm's ranks.
        if importlib.util.find_spec("mpi4py") is None:
            raise InputError(
                "Under Open MPI 5, the hosts find each other through mpi4py. Install it, or give "
                "--coordinator, --processes and --process-index."
            )
        given["cluster_detection_method"] = "mpi4py"
    if local_devices is not None:
        given["local_device_ids"] = _gpu_numbers(local_devices)
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    try:
        jax.distributed.initialize(**given)
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"Cannot join a cluster: {str(error).splitlines()[0]} Outside a TPU pod, or a Slurm "
            "or Open MPI job, give --coordinator, --processes and --process-index."
        ) from error
    _check_own_devices(given)
    _require_equal_devices()


def _gpu_numbers(text: str) -> list[int]:
    is_list = re.fullmatch(r"[0-9]+(, ?[0-9]+)*", text)
    numbers = list(map(int, text.split(","))) if is_list else []
    if not numbers or len(set(numbers)) < len(numbers):
        raise InputError(
            f"--local-devices takes the numbers of different GPUs, as in 0 or 2,3, not {text!r}."
        )
    return numbers


def _check_own_devices(given: Mapping[str, Any]) -> None:
    """A doubtful choice only gets a warning: if one host left, the others would wait for it."""
    chosen = given.get("local_device_ids")
    try:
        own = jax.local_devices()
    except RuntimeError as error:
        advice = "Check --local-devices against `nvidia-smi -L`." if chosen else "Check the driver."
        raise InputError(f"Cannot start the devices: {first_line(error)}. {advice}") from error
    has_gpus = own[0].platform == "gpu"
    if chosen and not (has_gpus and len(own) == len(chosen)):
        log.warning(
            "--local-devices names GPU %s, but this process has %d × %s. It chooses among the GPUs "
            "that JAX sees, and has no effect on other devices.",
            first_few(chosen),
            len(own),
            own[0].device_kind,
        )
    is_one_machine = given.get("coordinator_bind_address") and given["num_processes"] > 1
    is_divided = chosen or any(name in os.environ for name in _CHOOSING_GPUS)
    if has_gpus and is_one_machine and not is_divided:
        log.warning(
            "Each process on this machine takes all of its GPUs. Give each its own with "
            "--local-devices, or run one process without --distributed."
        )


def _require_equal_devices() -> None:
    counts = np.bincount([device.process_index for device in jax.devices()])
    if len(set(counts)) > 1:
        raise InputError(f"The hosts have {first_few(counts)} devices. Give all equally many.")


def index() -> int:
    return jax.process_index() if jax.distributed.is_initialized() else 0


def count() -> int:
    return jax.process_count() if jax.distributed.is_initialized() else 1


def is_primary() -> bool:
    """The primary host writes logs and reports, and teaches the sessions."""
    return index() == 0


def exchange(value: object = None) -> list[Any]:
    """Wait for every host, and return each one's `value`: a little that JSON can hold."""
    if count() == 1:
        return [value]
    while True:
        states, values = zip(*_round("waiting", value), strict=True)
        if "busy" not in states:
            return list(values)


def raise_if_another_failed() -> None:
    """Call this now and then during long work that needs no other host."""
    if count() > 1:
        _round("busy")


def require_same(values: Mapping[str, object]) -> None:
    """Raise on every host, naming what differs."""
    first, *others = exchange({name: _shortened(json.dumps(x)) for name, x in values.items()})
    for host, own in enumerate(others, start=1):
        differences = [
            f"{name} is {first.get(name, 'null')} and {own.get(name, 'null')}"
            for name in first | own
            if first.get(name) != own.get(name)
        ]
        if differences:
            raise InputError(
                f"Hosts 0 and {host} differ: {first_few(differences)}. "
                "Give all one command and dataset."
            )


@contextlib.contextmanager
def together() -> Iterator[None]:
    """End this block on all hosts alike: one's error is raised on the others too."""
    _all_know_of_a_failure.clear()
    try:
        yield
        exchange()
    except BaseException as error:
        if count() > 1 and not _all_know_of_a_failure.is_set():
            is_stop = isinstance(error, KeyboardInterrupt)
            status = getattr(error, "exit_status", 130 if is_stop else 1)
            message = f"On host {index()}: {'Stopped.' if is_stop else error}"
            with contextlib.suppress(KnoweError):  # This host's own error stands.
                _round("failed", [status, _shortened(message)])
        raise


def _round(state: Literal["busy", "waiting", "failed"], value: object = None) -> list[Any]:
    """Return each host's state and value, or raise the first failure among them."""
    from jax.experimental.multihost_utils import process_allgather

    own = np.frombuffer(json.dumps([state, value]).encode().ljust(_MESSAGE_BYTES), np.uint8)
    # A host that left in the middle of a round would be out of step with the others.
    with deferred_signals() as signals:
        try:
            messages = [json.loads(row.tobytes()) for row in process_allgather(own)]
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            _all_know_of_a_failure.set()
            raise KnoweError(f"Lost the other hosts: {str(error).splitlines()[0]}") from error
        for status, message in (value for state, value in messages if state == "failed"):
            _all_know_of_a_failure.set()
            failure = KnoweError(message)
            failure.exit_status = status
            raise failure
    for number in signals:
        signal.raise_signal(number)
    return messages


def _shortened(text: str) -> str:
    """Cut a long text, in such a way that different ones stay different."""
    if len(text) <= _LONGEST_TEXT:
        return text
    return f"{text[:_LONGEST_TEXT]}... ({zlib.crc32(text.encode(errors='replace')):x})"
