import contextlib
import io
import shutil
import threading
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import pytest
from support import COLOURS, picture, write_photos

from knowe_jax import Classifier
from knowe_jax.serve.access import Access
from knowe_jax.serve.app import make_app
from knowe_jax.serve.limits import Limits
from knowe_jax.serve.listening import address_of, listen
from knowe_jax.serve.live import LiveModel
from knowe_jax.serve.running import server_of


@dataclass
class Running:
    """A real server on loopback, and a client of it."""

    address: str
    folder: Path
    live: LiveModel
    client: httpx.Client
    has_token: bool

    def send(self, route, photos=(), headers=None, **fields):
        files = [("files", photo) for photo in photos]
        return self.client.post(route, files=files, data=fields, headers=headers)

    def stored(self):
        """The classes on the disk, with their numbers of photos."""
        counts = Classifier.load(self.folder).photo_counts
        return {"/".join(lineage): count for lineage, count in counts.items()}


@pytest.fixture(scope="session")
def shots():
    """Make `count` uploads of one colour, each as its name and its bytes."""

    def make(colour, count=1, name="photo", size=(40, 30)):
        files = [io.BytesIO() for _ in range(count)]
        for number, file in enumerate(files):
            picture([7, number], colour, size).save(file, "PNG")
        return [(f"{name}-{number}.png", file.getvalue()) for number, file in enumerate(files)]

    return make


@pytest.fixture(scope="session")
def shop_photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"), count=4)


@pytest.fixture(scope="session")
def shop(tmp_path_factory, shop_photos, tiny_encoder):
    folder = tmp_path_factory.mktemp("model")
    Classifier.new(shop_photos, encoder=tiny_encoder).save(folder)
    return folder


@pytest.fixture(scope="session")
def varied(tmp_path_factory, tiny_encoder):
    """A model of photos that differ enough to be measured. Its two `plain` classes look alike."""
    folder, rng = tmp_path_factory.mktemp("varied"), np.random.default_rng(0)
    colours = COLOURS | dict.fromkeys(["juice/plain", "milk/plain"], (130, 80, 150))
    labels = [*colours] * 8
    shades = (np.array([colours[x] for x in labels]) + rng.normal(0, 30, (32, 3))).clip(0, 255)
    photos = [picture(row, shade) for row, shade in enumerate(shades)]
    Classifier.new(photos, labels, encoder=tiny_encoder).save(folder)
    return folder


@pytest.fixture(scope="session")
def reader(tmp_path_factory, tiny_siglip):
    """A model that reads names."""
    folder = tmp_path_factory.mktemp("reader")
    Classifier.new(names=["milk", "juice"], encoder=tiny_siglip).save(folder)
    return folder


@pytest.fixture
def serve(shop, tmp_path):
    """Start a server on a copy of a model. Other keywords are limits."""
    with contextlib.ExitStack() as stack:

        def start(model=shop, token="", read_only=False, **limits):
            access = Access(token, read_only)
            live = LiveModel(shutil.copytree(model, tmp_path / "shop"), read_only=read_only)
            server = server_of(make_app(live, access, Limits(**limits)))
            listener = stack.enter_context(listen("127.0.0.1", 0, access))
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            stack.callback(thread.join, 30)
            stack.callback(setattr, server, "should_exit", True)
            address = address_of(listener)
            client = httpx.Client(base_url=address, timeout=60, trust_env=False, verify=False)
            return Running(address, live.folder, live, stack.enter_context(client), bool(token))

        yield start


class Hold:
    """Stops the callers of a function until `release`, and notes their arguments."""

    def __init__(self, function):
        self.calls, self._function = [], function
        self._reached, self._released = threading.Semaphore(0), threading.Event()

    def call(self, *arguments, **options):
        self.calls.append(arguments)
        self._reached.release()
        assert self._released.wait(60)
        return self._function(*arguments, **options)

    def wait_for_a_caller(self):
        assert self._reached.acquire(timeout=60)

    def release(self):
        self._released.set()


@pytest.fixture
def hold(monkeypatch, serve):
    """It needs `serve` only so that it lets go before the server stops."""
    holds = []

    def start(owner, name):
        holds.append(held := Hold(getattr(owner, name)))
        monkeypatch.setattr(owner, name, lambda *x, **options: held.call(*x, **options))
        return held

    yield start
    for held in holds:
        held.release()
