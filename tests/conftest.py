import atexit
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from knowe_jax.runtime import determinism

# JAX reads these as it is imported, which is before pytest has parsed its options.
if "--accelerator" in sys.argv:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    determinism.request()
else:
    # Most tolerances are float32's, and child processes must not queue for one GPU.
    os.environ["JAX_PLATFORMS"] = "cpu"
    # Nearly all of the time is compilation. So it is kept short, and shared among processes.
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
    os.environ["JAX_TRACEBACK_IN_LOCATIONS_LIMIT"] = "0"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Some tests load ONNX Runtime themselves.
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp(prefix="knowe-tests-")
    atexit.register(shutil.rmtree, os.environ["JAX_COMPILATION_CACHE_DIR"], ignore_errors=True)
# The workers already fill the cores, and OpenBLAS's threads spin while they wait for one.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
if "XLA_FLAGS" not in os.environ:
    # XLA's older code generator compiles twice as fast, and small programs faster in one piece.
    # A release aborts on a flag that it lacks.
    quick = "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
    flags = {"XLA_FLAGS": quick}
    probe = [sys.executable, "-c", "import jax; jax.devices()"]
    is_known = subprocess.run(probe, env=os.environ | flags, capture_output=True).returncode == 0
    os.environ.update(flags if is_known else {"XLA_FLAGS": ""})

import jax
import numpy as np
from owlvit_support import BlobDetector, colour_patches
from siglip_support import write_siglip
from support import clustered_arrays

from knowe_jax.config.schema import EncoderSettings
from knowe_jax.encoders.catalogue import build_network
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.main import main
from knowe_jax.runtime.allocator import collect_garbage_rarely

collect_garbage_rarely()
# A shell's background job ignores Ctrl-C, and so would the processes that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    summary = "run only the tests marked `accelerator`, on JAX's default GPU or TPU"
    parser.addoption("--accelerator", action="store_true", help=summary)


def pytest_xdist_auto_num_workers():
    """Tests of pages, servers and processes spend much of their time waiting."""
    return (os.cpu_count() or 1) + 1


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    if config.getoption("accelerator"):
        if jax.default_backend() == "cpu":
            raise pytest.UsageError('JAX finds no GPU or TPU. Install ".[cuda13]" or ".[tpu]".')
        config.option.markexpr, config.option.numprocesses = "accelerator", 0
    return (yield)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def refused(self, *words):
        """Assert that this was bad input, told in one message that has all `words`."""
        assert self.status == 2, self.err
        assert "Traceback" not in self.err
        _, marker, message = ("\n" + self.err).rpartition("\nknowe: ")
        assert marker
        for word in words:
            assert word in message


@pytest.fixture
def knowe(capsys, tmp_path, monkeypatch, request):
    """Run the command line in this process, in an empty folder.

    Plots are built, but laying them out takes seconds, so only tests marked `draws` do that.
    """
    if not request.node.get_closest_marker("draws"):
        monkeypatch.setattr(
            "matplotlib.figure.Figure.savefig", lambda _, x, **__: x.write("<svg/>")
        )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KNOWE_CACHE", str(tmp_path / "cache"))

    def run(*arguments, **settings):
        sets = [f"--set={name.replace('__', '.')}={value}" for name, value in settings.items()]
        capsys.readouterr()
        status = main([*map(str, arguments), *sets])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def homeless(knowe, monkeypatch):
    """As in a container that runs under a bare user id: `~` stays as it is."""

    def no_entry(number):
        raise KeyError(number)

    monkeypatch.setattr("pwd.getpwuid", no_entry)
    for name in ("HOME", "XDG_CACHE_HOME", "KNOWE_CACHE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def run_embeddings(knowe, tmp_path):
    """Run three 3-way sessions on a small embeddings file, into `out`."""

    def run(*arguments, arrays=None, **settings):
        np.savez(tmp_path / "data.npz", **(arrays or clustered_arrays()))
        settings = {
            "sessions__ways": 3,
            "sessions__queries": 4,
            "seeds": 0,
            "methods": "knowe",
        } | settings
        return knowe("run", "embeddings", "--data=data.npz", "--out=out", *arguments, **settings)

    return run


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """A folder with a small random encoder, which is enough to tell colours apart."""
    folder, settings = tmp_path_factory.mktemp("encoder"), EncoderSettings("narrow", (24,))
    variables = jax.jit(build_network(settings).init)(jax.random.key(0), np.zeros((1, 16, 16, 3)))
    shape = Preprocessing(16, 16, (0.5,) * 3, (0.25,) * 3)
    Encoder(settings, shape, variables).save(folder / "encoder.safetensors")
    return folder


@pytest.fixture(scope="session")
def tiny_siglip(tmp_path_factory):
    """A folder with a small random SigLIP 2, whose texts' features differ but mean nothing."""
    return write_siglip(tmp_path_factory.mktemp("siglip"))


@pytest.fixture
def finder_alone(monkeypatch):
    """Have `find` search a taught photo too, where it would give the taught boxes."""
    nothing = SimpleNamespace(boxes=())
    monkeypatch.setattr("knowe_jax.classifier.answers.objects.finding.recalled", lambda *_: nothing)


@pytest.fixture(autouse=True)
def blobs(monkeypatch):
    """In place of OWL-ViT, which no test downloads, and of DINOv2, which is slow."""
    detector = BlobDetector()
    monkeypatch.setattr("knowe_jax.encoders.owlvit.detector.published", lambda: detector)
    monkeypatch.setattr("knowe_jax.encoders.patches.published", colour_patches)
    monkeypatch.setattr("knowe_jax.encoders.patches.for_flaws", colour_patches)
    return detector
