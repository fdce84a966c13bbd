"""Several hosts as one run: joining, agreeing, and failing together.

They talk through the coordinator's key-value store, not through the devices. So a host can wait
for hours, and still hear at once that another has failed. On one host, all of this does nothing.
"""

import contextlib
import itertools
import json
from collections.abc import Iterator, Mapping
from typing import Any

import jax

from knowe_jax.errors import InputError, KnoweError, some

_FAILURE = "knowe/failure"
_POLL_MILLISECONDS = 500
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_rounds = itertools.count()


def join(coordinator: str | None, count: int | None, index: int | None) -> None:
    """Start `jax.distributed`, before any other use of JAX. With no arguments it looks around."""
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
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    try:
        jax.distributed.initialize(**given)
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"Cannot join a cluster: {str(error).splitlines()[0]} Outside a TPU pod or a Slurm "
            "job, give --coordinator, --processes and --process-index."
        ) from error


def index() -> int:
    return jax.process_index() if jax.distributed.is_initialized() else 0


def index_at_coordinator() -> int:
    """On a TPU pod this differs from `index`, which follows the wiring of the chips."""
    return _connection().process_id


def count() -> int:
    return jax.process_count() if jax.distributed.is_initialized() else 1


def is_primary() -> bool:
    """The primary host writes logs and reports, and teaches the sessions."""
    return index() == 0


def exchange(value: Any = None) -> list[Any]:
    """Wait for every host, and return each one's `value`, which JSON must be able to hold."""
    if count() == 1:
        return [value]
    number, store = next(_rounds), _store()
    store.key_value_set(f"knowe/{number}/{index()}", json.dumps(value))
    if is_primary():  # One host gathers, so that the calls grow with the hosts, not their square.
        texts = ",".join(_awaited(f"knowe/{number}/{host}") for host in range(count()))
        store.key_value_set(f"knowe/{number}/all", f"[{texts}]")
        if number:  # Every host has come this far, so none needs the last round.
            store.key_value_delete(f"knowe/{number - 1}/")
    return json.loads(_awaited(f"knowe/{number}/all"))


def require_same(values: Mapping[str, Any]) -> None:
    """Raise on every host, naming what differs."""
    first, *others = exchange(dict(values))
    for host, own in enumerate(others, start=1):
        differences = [
            f"{name} is {json.dumps(first.get(name))} and {json.dumps(own.get(name))}"
            for name in first | own
            if first.get(name) != own.get(name)
        ]
        if differences:
            raise InputError(
                f"Hosts 0 and {host} differ: {some(differences)}. Give all one command and dataset."
            )


@contextlib.contextmanager
def together() -> Iterator[None]:
    """End this block on all hosts alike: one's error is raised on the others too."""
    try:
        yield
        exchange()
    except BaseException as error:
        if count() > 1:
            is_stop = isinstance(error, KeyboardInterrupt)
            status = getattr(error, "exit_status", 130 if is_stop else 1)
            message = f"On host {index()}: {'Stopped.' if is_stop else error}"
            with contextlib.suppress(jax.errors.JaxRuntimeError):  # The first failure stands.
                _store().key_value_set(_FAILURE, json.dumps([status, message]))
        raise


def raise_if_another_failed() -> None:
    """Call this now and then during long work that needs no other host."""
    if count() == 1:
        return
    try:
        status, message = json.loads(_store().key_value_try_get(_FAILURE))
    except jax.errors.JaxRuntimeError:
        return
    error = KnoweError(message)
    error.exit_status = status
    raise error


def _awaited(key: str) -> str:
    while True:
        try:
            return _store().blocking_key_value_get(key, _POLL_MILLISECONDS)
        except jax.errors.JaxRuntimeError as error:
            if "DEADLINE_EXCEEDED" not in str(error):
                raise KnoweError(f"Lost the other hosts: {str(error).splitlines()[0]}") from error
        raise_if_another_failed()


def _store() -> Any:
    return _connection().client


def _connection() -> Any:
    from jax._src.distributed import global_state  # JAX has no public name for it yet.

    return global_state
