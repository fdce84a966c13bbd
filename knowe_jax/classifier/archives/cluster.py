"""Work on a Ray cluster, through Ray Data, which places it and repeats what a lost worker held."""

import contextlib
import functools
import itertools
import logging
import math
import os
import re
import socket
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from knowe_jax.classifier.archives import worker
from knowe_jax.classifier.archives.portable import Portable
from knowe_jax.classifier.sample import Sample
from knowe_jax.errors import InputError, KnoweError, first_line
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress, log
from knowe_jax.storage.paths import shown_address

Result = TypeVar("Result")
Work = Callable[[Any, Any], Result]  # From a worker's model and a piece.

_ROUND = 4096  # Pieces. Ray Data must be given all of a dataset, so a long listing makes several.
_SAMPLES_AT_ONCE = 256
_CORES = (4, 3, 2, 1)  # Of a worker. More would share one model better, and keep busy worse.
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_START = "Start one with `ray start --head`, and give `auto` or its HOST:PORT on one of its nodes."


class RayWorkers:
    """They are sent the model, and read the photos themselves."""

    def __init__(self, model: Portable) -> None:
        self._model = model

    def map(
        self, work: Work[Result], pieces: Iterable[Sequence[Any]], needs_model: bool = True
    ) -> Generator[tuple[int, Result]]:
        """Yield each piece's number and result, in any order. Its items have a `path`."""
        parcels = itertools.starmap(worker.parcel, enumerate(pieces))
        # The next round is listed while this one runs.
        rounds = map_ahead(lambda _: [*itertools.islice(parcels, _ROUND)], itertools.count(), 1, 1)
        for own in itertools.takewhile(bool, rounds):
            for outcome in self._outcomes(work, own, needs_model):
                number, result, warnings = worker.unpacked(outcome)
                for warning in warnings:
                    log.warning("%s", warning)
                yield number, result

    def each(
        self,
        title: str,
        work: Work[Iterable[Result]],
        samples: Sequence[Sample],
        needs_model: bool = False,
    ) -> list[Result]:
        """Return the results of all pieces of `samples`, in order."""
        # The last takes the rest. Alone, that would get smaller batches, which round differently.
        starts = range(0, max(len(samples) - _SAMPLES_AT_ONCE, 0) + 1, _SAMPLES_AT_ONCE)
        pieces, results = [samples[x:y] for x, y in itertools.pairwise([*starts, len(samples)])], {}
        with Progress(title, len(samples), "photos") as progress:
            for number, result in self.map(work, pieces, needs_model):
                results[number] = result
                progress.advance(len(pieces[number]))
        return [x for number in range(len(pieces)) for x in results[number]]

    def _outcomes(
        self, work: Work[Any], parcels: list[bytes], needs_model: bool
    ) -> Iterator[bytes]:
        import ray

        rows: Any = ray.data.from_items(
            [{"parcel": x} for x in parcels], override_num_blocks=len(parcels)
        )
        if needs_model:
            share, count = _share_of_a_worker()
            rows = rows.map(
                worker.ModelWorker,
                fn_constructor_args=(ray.cloudpickle.dumps(work), self._sent, share["num_cpus"]),
                compute=ray.data.ActorPoolStrategy(
                    min_size=1, initial_size=min(count, len(parcels)), max_size=len(parcels)
                ),
                **share,
            )
        else:
            rows = rows.map(worker.without_model, fn_args=(work,))
        try:
            for batch in rows.iter_batches(batch_size=None, prefetch_batches=0):
                yield from batch["outcome"]
        except ray.exceptions.RayError as error:
            cause = next((x for x in str(error).splitlines()[::-1] if "Error: " in x), None)
            raise KnoweError(
                f"The cluster failed: {(cause or first_line(error)).strip().rstrip('.')}. What was "
                "saved is kept. See that every node has this release of knowe_jax and enough "
                "memory, then run the same command again."
            ) from error

    @functools.cached_property
    def _sent(self) -> object:
        """The model, in the cluster's store."""
        import ray
        from ray import cloudpickle

        with contextlib.ExitStack() as stack:
            if (name := self._model.own_code) and not name.startswith("knowe_jax."):
                cloudpickle.register_pickle_by_value(module := sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            return ray.put((self._model.files(), cloudpickle.dumps(self._model.read)))


@contextlib.contextmanager
def connected(address: str, model: Portable) -> Iterator[RayWorkers]:
    """A program that has connected to Ray itself keeps its connection."""
    _check_address(address)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Its core logs a false alarm at each start of Ray Data's workers. Lost ones are still reported.
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    try:
        import ray
        import ray.data
    except ImportError as error:
        raise InputError(
            f"--cluster needs Ray ({first_line(error)}). In the folder of knowe_jax's source, on "
            'every node, run: pip install ".[cluster]"'
        ) from error
    with contextlib.ExitStack() as stack:
        if not ray.is_initialized():
            _check_listening(address)
            try:
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
            except ray.exceptions.AuthenticationError as error:
                raise InputError(
                    f"The cluster {address} needs its token. Set RAY_AUTH_TOKEN to what `ray "
                    "get-auth-token` prints on its head, or RAY_AUTH_MODE=disabled if it has none."
                ) from error
            except (ConnectionError, RuntimeError, ValueError) as error:
                message = f"Cannot join the cluster {address}: {first_line(error)}. {_START}"
                raise InputError(message) from error
            stack.callback(ray.shutdown)
            ray.data.DataContext.get_current().enable_progress_bars = False
            logging.getLogger("ray.data").setLevel(logging.CRITICAL)  # We report its errors.
        yield RayWorkers(model)


def _check_address(address: str) -> None:
    """Ray would start a cluster for `local`, and Ray Data does not work over `ray://`."""
    if not re.fullmatch(r"auto|([\w.-]+|\[[\w:]+]):\d{1,5}", address):
        shown = shown_address(address) if "://" in address else address
        raise InputError(f"{shown!r} is no address of a Ray cluster. {_START}")


def _check_listening(address: str) -> None:
    """Ray would try for a quarter of an hour, as at the port of its own dashboard."""
    host, _, port = address.rpartition(":")
    if not host:
        return
    try:
        with socket.create_connection((host.strip("[]"), int(port)), timeout=10) as connection:
            connection.sendall(_HTTP2_PREFACE)
            with contextlib.suppress(ConnectionResetError):  # As a cluster with TLS may answer.
                if connection.recv(1) >= b" ":  # gRPC and TLS start with a control character.
                    raise OSError("another kind of server has that port. Ray's is usually 6379")
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise InputError(f"No cluster answers at {address}: {cause}. {_START}") from error


def _share_of_a_worker() -> tuple[dict[str, int], int]:
    """Return what one takes, a GPU if there are any, and how many the cluster has room for."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if with_gpus := [x for x in nodes if x.get("GPU", 0) >= 1]:
        cores = math.floor(min(x.get("CPU", 0) / x["GPU"] for x in with_gpus))
        return {"num_gpus": 1, "num_cpus": cores}, sum(int(x["GPU"]) for x in with_gpus)
    sizes = [int(x.get("CPU", 0)) for x in nodes]
    if not any(sizes):
        log.warning("The cluster has no cores yet. Waiting for a node that has some.")
    cores = next(x for x in _CORES if not any(size % x for size in sizes)) if any(sizes) else 1
    return {"num_cpus": cores}, max(sum(sizes) // cores, 1)
