"""Two real processes with two devices each, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import jax
import numpy as np
import pytest
from support import read_results

from knowe_jax.encoders.encoder import Encoder
from knowe_jax.storage.checkpoints import Checkpoints

# A low rate keeps rounding from growing, so that one host can be compared with two.
SHORT = {
    "encoder.widths": 8,
    "data.train_per_class": 16,
    "data.test_per_class": 10,
    "pretrain.epochs": 6,
    "pretrain.batch_size": 32,
    "pretrain.learning_rate": 0.01,
    "pretrain.queue_size": 16,
    "sessions.queries": 10,
    "checkpoint_seconds": 0,
    "methods": "knowe",
    "seeds": 0,
}
ARGUMENTS = [f"--set={name}={value}" for name, value in SHORT.items()]


@pytest.fixture
def start(tmp_path):
    """Start both hosts with `shared` arguments, and the second with its `own` as well."""
    started = []

    def run(*shared, own=()):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            cluster = ["--distributed", f"--coordinator=127.0.0.1:{probe.getsockname()[1]}"]
        for index, extra in enumerate([(), own]):
            command = ["run", *ARGUMENTS, *shared, *extra, *cluster, "--processes=2"]
            started.append(
                subprocess.Popen(
                    [sys.executable, "-m", "knowe_jax", *command, f"--process-index={index}"],
                    cwd=tmp_path,
                    env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"},
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    text=True,
                )
            )
        return started[-2:]

    yield run
    for host in started:
        host.kill()


def finished(hosts, status):
    outputs = [host.communicate(timeout=240) for host in hosts]
    assert [host.returncode for host in hosts] == [status] * 2, outputs
    return outputs


def test_two_hosts_stop_resume_and_agree_with_one(start, knowe, tmp_path):
    hosts = start("--out=two")
    while not list(tmp_path.glob("two/encoders/*/checkpoints/[2-9]")):
        assert hosts[0].poll() is None, hosts[0].communicate()
        time.sleep(0.01)
    hosts[1].send_signal(signal.SIGTERM)  # One host's signal stops both.
    assert all("Stopped and saved" in errors for _, errors in finished(hosts, 143))
    saved = Checkpoints(next(tmp_path.glob("two/encoders/*/checkpoints")))
    step = saved.steps()[-1]
    assert step < 30
    shutil.copytree(tmp_path / "two", tmp_path / "moved")

    for path in (saved.folder / str(step)).rglob("d/*"):
        path.write_bytes(b"")
    first, second = finished(start("--out=two"), 0)
    assert "is damaged" in first[1] and "is damaged" not in second[1]
    assert f"Resuming pretraining at step {step - 1}" in first[1] and "Report:" in first[0]
    assert "Report:" not in second[0] and "retraining" not in second[1]
    assert read_results(tmp_path / "two")["devices"] == "4 × cpu on 2 hosts"
    assert f"at step {step}" in knowe("run", *ARGUMENTS, "--out=moved").err
    assert knowe("run", *ARGUMENTS, "--out=one").status == 0

    def figures(name):
        results, (path,) = read_results(tmp_path / name), tmp_path.glob(f"{name}/*/*/encoder.*")
        (encoder,) = results["encoders"].values()
        totals = [session["total"] for run in results["runs"] for session in run["sessions"]]
        return np.array(totals), [np.array(encoder["curves"]["loss"]), Encoder.load(path).weights]

    expected = figures("one")
    for totals, trained in map(figures, ("two", "moved")):
        np.testing.assert_allclose(totals, expected[0], atol=1.01)  # One query.
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-3), trained, expected[1])


@pytest.mark.parametrize(
    ("shared", "own", "message"),
    [
        (["--set=pretrain.batch_size=30"], [], "does not divide among 4 devices"),
        ([], ["--set=sessions.shots=1"], "sessions.shots is 5 and 1"),
        ([], ["--set=sessions.shot=1"], "Did you mean 'sessions.shots'"),
        ([], ["--out=elsewhere"], "does not see the --out folder"),
    ],
    ids=["batch", "settings", "typo", "folder"],
)
def test_bad_input_is_told_on_every_host(start, shared, own, message):
    for _, errors in finished(start(*shared, own=own), 2):
        assert message in errors and "Traceback" not in errors


def test_without_the_flag_nothing_looks_for_a_cluster(run_embeddings, monkeypatch):
    calls = []

    def initialize(**given):
        calls.append(given)
        raise ValueError("coordinator_address should be defined.")

    monkeypatch.setattr(jax.distributed, "initialize", initialize)
    assert run_embeddings(sessions__limit=0).status == 0
    run_embeddings("--processes=2").refused("need --distributed")
    run_embeddings("--distributed", "--processes=2").refused("Give all of")
    named = ("--distributed", "--processes=2", "--process-index=2")
    run_embeddings(*named, "--coordinator=127.0.0.1").refused("HOST:PORT")
    run_embeddings(*named, "--coordinator=127.0.0.1:9").refused("from 0 to 1")
    run_embeddings("--out=gs://bucket/run").refused("not an address")
    assert not calls
    run_embeddings("--distributed").refused("Cannot join a cluster", "--coordinator")
    assert calls == [{}]
