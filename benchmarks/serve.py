"""The latency, throughput and memory of `knowe serve`, while lessons are under way.

    python benchmarks/serve.py --data GROCERY [--encoder siglip2-base]

It makes a model from a few training photos, starts the real command, and asks it about the test
photos over loopback. It exits with 1 if a check fails. Memory is read from Linux's /proc.
"""

import argparse
import contextlib
import http.client
import io
import itertools
import json
import logging
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from knowe_jax.runtime.allocator import keep_freed_memory

keep_freed_memory()  # As the command does, or the encoder alone would be slower than in the server.

from knowe_jax import Classifier  # noqa: E402
from knowe_jax.encoders.catalogue import build_network  # noqa: E402
from knowe_jax.encoders.embed import forward  # noqa: E402
from knowe_jax.serve.limits import MB, Limits  # noqa: E402

_CLIENTS = (1, 8, 64)
_TEACHERS, _LESSON_PHOTOS, _LESSON_PAUSE = 2, 3, 3.0
_TURNS = 40
_MOST_OVERHEAD, _MOST_GROWTH, _LONGEST_LESSON = 1.3, 1.1, 3
_BOUNDARY = "a-boundary-that-no-photo-holds"


@dataclass(frozen=True)
class Reply:
    status: int  # 0 if the connection failed.
    seconds: float
    body: bytes


@dataclass(frozen=True)
class Server:
    port: int
    pid: int

    def connect(self) -> contextlib.closing[http.client.HTTPConnection]:
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120))

    def megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) * 1024 / MB


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, help="has train/ and test/KIND/PRODUCT")
    parser.add_argument("--encoder", default="siglip2-base")
    parser.add_argument("--seconds", type=float, default=10, help="of each load, in each round")
    parser.add_argument("--rounds", type=int, default=2, help="memory is compared between them")
    options = parser.parse_args()
    logging.getLogger("knowe_jax").setLevel(logging.ERROR)  # Not the lessons' warnings.
    taught = [x for kind in options.data.glob("train/*/*") for x in sorted(kind.iterdir())[:2]]
    photos = [x.read_bytes() for x in sorted(options.data.glob("test/*/*/*.jpg"))]
    random.Random(0).shuffle(photos)
    model = Classifier.new(taught, [x.parts[-3:-1] for x in taught], encoder=options.encoder)
    print(f"{model.encoder}, {len(model.photo_counts)} classes, {os.cpu_count()} cores")

    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        with serving(folder) as server:
            checks = one_photo(server, model, photos)
            checks |= one_lesson(server, photos)
            checks |= under_load(server, folder, photos, options.seconds, options.rounds)
            checks |= overloaded(server, photos)
    print()
    for claim, holds in checks.items():
        print("ok    " if holds else "FAILED", claim)
    return 0 if all(checks.values()) else 1


@contextlib.contextmanager
def serving(folder: str) -> Iterator[Server]:
    command = [sys.executable, "-m", "knowe_jax", "serve", f"--model={folder}", "--port=0"]
    start, settings = time.perf_counter(), os.environ | {"KNOWE_TOKEN": ""}
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        try:
            server = Server(int(process.stdout.readline().rpartition(b":")[2]), process.pid)
            print(f"Ready in {time.perf_counter() - start:.1f} s, with {server.megabytes():.0f} MB")
            yield server
        finally:
            process.terminate()
            errors.seek(0)
            sys.stderr.writelines(x for x in errors if not x.startswith("warning: "))


def one_photo(server: Server, model: Classifier, photos: Sequence[bytes]) -> dict[str, bool]:
    """The server and the bare network take turns, so that a busy machine slows both alike."""
    encoder = model._contents.encoder
    network, shape = build_network(encoder.settings), encoder.preprocessing
    small = Image.open(io.BytesIO(photos[0]))
    pixels = shape.prepare(small)[None]
    compiled = forward.lower(network, shape, encoder.variables, pixels, True).compile()
    small.resize((4000, 3000)).save(large := io.BytesIO(), "JPEG", quality=92)

    def alone() -> float:
        start = time.perf_counter()
        np.asarray(compiled(encoder.variables, pixels))
        return time.perf_counter() - start

    with server.connect() as connection:
        turns = [(post(connection, "/predict", [x]), alone()) for x in photos[:_TURNS]]
        of_large = [post(connection, "/predict", [large.getvalue()]) for _ in range(5)]
    replies, own = [x for x, _ in turns], 1000 * np.median([x for _, x in turns])
    served = milliseconds(replies)
    print(f"One photo: {served:.1f} ms served, {own:.1f} ms in the encoder, {served / own:.2f}x")
    print(f"The first request: {1000 * replies[0].seconds:.0f} ms")
    print(f"A JPEG of 12 million pixels: {milliseconds(of_large):.0f} ms")
    is_quick = served <= _MOST_OVERHEAD * own and all(map(is_answer, replies + of_large))
    return {f"one photo takes at most {_MOST_OVERHEAD} times the encoder's time": is_quick}


def one_lesson(server: Server, photos: Sequence[bytes]) -> dict[str, bool]:
    """The first is the first that the server has had."""
    with server.connect() as connection:
        replies = [
            post(connection, "/teach", [*map(retouched, photos[:_LESSON_PHOTOS])], label=name)
            for name in ("Tea", "Coffee", "Rye bread")
        ]
    longest = max(x.seconds for x in replies)
    print(f"A lesson with a new name: {', '.join(f'{x.seconds:.2f}' for x in replies)} s")
    is_quick = longest < _LONGEST_LESSON and all(x.status == 200 for x in replies)
    return {f"a lesson with a new name takes under {_LONGEST_LESSON} s": is_quick}


def under_load(
    server: Server, folder: str, photos: Sequence[bytes], seconds: float, rounds: int
) -> dict[str, bool]:
    names = (f"Lessons/lesson {number}" for number in itertools.count())
    answers, lessons, at_rest = [], {}, []
    print("\n| Clients | Photos/s | Median | Longest | Lessons | Lesson | Most memory | At rest |")
    print("|---" * 8 + "|")
    for _, clients in itertools.product(range(rounds), _CLIENTS):
        start = time.perf_counter()
        replies, taught, most = load(server, photos, clients, seconds, names)
        rate = len(replies) / (time.perf_counter() - start)
        answers, lessons = answers + replies, lessons | taught
        at_rest.append(resting_megabytes(server, photos))
        print(
            f"| {clients} | {rate:.1f} | {milliseconds(replies):.0f} ms "
            f"| {milliseconds(replies, 100):.0f} ms | {len(taught)} "
            f"| {milliseconds([*taught.values()]):.0f} ms | {most:.0f} MB | {at_rest[-1]:.0f} MB |",
            flush=True,
        )
    stored = {"/".join(x): n for x, n in Classifier.load(folder).photo_counts.items()}
    failed = sum(not is_answer(x) for x in answers) + sum(x.status != 200 for x in lessons.values())
    lost = [name for name in lessons if stored.get(name) != _LESSON_PHOTOS]
    growth = at_rest[-1] / at_rest[len(_CLIENTS) - 1]
    return {
        f"{failed} of {len(answers) + len(lessons)} requests failed": not failed,
        f"{len(lost)} of {len(lessons)} lessons were lost": not lost,
        f"memory at rest: {growth - 1:+.1%} since the first round": growth <= _MOST_GROWTH,
    }


def load(
    server: Server, photos: Sequence[bytes], clients: int, seconds: float, names: Iterator[str]
) -> tuple[list[Reply], dict[str, Reply], float]:
    """Return the answers, the lessons, each of a new class, and the most memory in megabytes.

    Each client asks again as soon as it is answered, until the last lesson has ended.
    """
    replies, lessons, most = [], {}, 0.0
    is_over, naming = threading.Event(), threading.Lock()
    threading.Timer(seconds, is_over.set).start()

    def ask() -> None:
        with server.connect() as connection:
            while not all(x.done() for x in teachers):
                replies.append(post(connection, "/predict", [random.choice(photos)]))

    def teach() -> None:
        with server.connect() as connection:
            while not is_over.is_set():
                with naming:
                    name = next(names)
                examples = [*map(retouched, random.sample(photos, _LESSON_PHOTOS))]
                lessons[name] = post(connection, "/teach", examples, label=name, force="true")
                is_over.wait(_LESSON_PAUSE)

    with ThreadPoolExecutor(clients + _TEACHERS) as pool:
        teachers = [pool.submit(teach) for _ in range(_TEACHERS)]
        work = teachers + [pool.submit(ask) for _ in range(clients)]
        while wait(work, timeout=0.1).not_done:
            most = max(most, server.megabytes())
    for each in work:
        each.result()
    return replies, lessons, most


def retouched(photo: bytes) -> bytes:
    """Make a new photo of it, since one that was taught before would only move."""
    image = Image.open(io.BytesIO(photo)).convert("RGB")
    image.paste(Image.frombytes("RGB", (8, 8), random.randbytes(192)))
    image.save(content := io.BytesIO(), "JPEG")
    return content.getvalue()


def resting_megabytes(server: Server, photos: Sequence[bytes]) -> float:
    """The server gives its free memory back after a change, so what is left is in use."""
    with server.connect() as connection:
        post(connection, "/teach", [retouched(photos[0])], label="Lessons")
    return server.megabytes()


def overloaded(server: Server, photos: Sequence[bytes]) -> dict[str, bool]:
    """Three times as many requests as it admits come at the same moment."""
    count = 3 * Limits().open_requests
    together = threading.Barrier(count)

    def ask(photo: bytes) -> Reply:
        with server.connect() as connection:
            together.wait()
            return post(connection, "/predict", [photo])

    with ThreadPoolExecutor(count) as pool:
        replies = list(pool.map(ask, random.choices(photos, k=count)))
    statuses = Counter(x.status for x in replies)
    print(f"\n{count} requests at once:")
    for status, number in sorted(statuses.items()):
        own = [x for x in replies if x.status == status]
        median, longest = milliseconds(own), milliseconds(own, 100)
        print(f"  {number} got {status}: median {median:.0f} ms, longest {longest:.0f} ms")
    print(f"  Memory afterwards: {server.megabytes():.0f} MB")
    with server.connect() as connection:
        recovers = is_answer(post(connection, "/predict", photos[:1]))
    return {"overload gets 503, and then passes": statuses.keys() == {200, 503} and recovers}


def post(
    connection: http.client.HTTPConnection, route: str, photos: Sequence[bytes], **fields: str
) -> Reply:
    """A bare client, since it shares the cores with the server."""
    parts = [(f'name="files"; filename="{i}.jpg"', x) for i, x in enumerate(photos)]
    parts += [(f'name="{name}"', value.encode()) for name, value in fields.items()]
    body = b"".join(
        f"--{_BOUNDARY}\r\nContent-Disposition: form-data; {head}\r\n\r\n".encode() + x + b"\r\n"
        for head, x in parts
    )
    headers = {"Content-Type": f"multipart/form-data; boundary={_BOUNDARY}"}
    start = time.perf_counter()
    try:
        connection.request("POST", route, body + f"--{_BOUNDARY}--\r\n".encode(), headers)
        response = connection.getresponse()
        status, content = response.status, response.read()
    except (OSError, http.client.HTTPException):
        connection.close()
        status, content = 0, b""
    return Reply(status, time.perf_counter() - start, content)


def is_answer(reply: Reply) -> bool:
    return reply.status == 200 and "label" in json.loads(reply.body)[0]


def milliseconds(replies: Sequence[Reply], percentile: float = 50) -> float:
    return 1000 * float(np.percentile([x.seconds for x in replies], percentile))


if __name__ == "__main__":
    sys.exit(main())
