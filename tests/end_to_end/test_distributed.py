"""Two real processes with two devices each, on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
from object_store import BUCKET, serving_bucket
from support import ROOT, read_results

from knowe_jax.encoders.pair import load_encoder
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
RARELY = "--set=checkpoint_seconds=60"


def launch(program, folder, *arguments):
    """Start a Python `program` as both hosts."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        cluster = ["--distributed", f"--coordinator=127.0.0.1:{probe.getsockname()[1]}"]
    command = [sys.executable, *program, "run", *ARGUMENTS, *arguments, *cluster, "--processes=2"]
    return [
        subprocess.Popen(
            [*command, f"--process-index={index}"],
            cwd=folder,
            env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if "-m" in program else None,
            text=True,
        )
        for index in range(2)
    ]


def next_outcome(host):
    for line in host.stdout:  # Gloo prints there too.
        if line.startswith("Outcome:"):
            return json.loads(line.removeprefix("Outcome:"))
    pytest.fail("A host has ended.")


@pytest.fixture(scope="module")
def store():
    with pytest.MonkeyPatch.context() as patch, serving_bucket(patch) as store:
        yield store


@pytest.fixture(scope="module")
def on_both(store, tmp_path_factory):
    """Run with `shared` arguments on both hosts, and with its `own` as well on the second.

    Starting takes longer than most commands, so one pair of processes runs them all.
    """
    hosts = launch([ROOT / "tests" / "lasting_host.py"], tmp_path_factory.mktemp("hosts"))
    last = 0

    def run(status, *shared, own=()):
        nonlocal last
        for host, extra in zip(hosts, [(), own], strict=True):
            print(json.dumps([*shared, *extra]), file=host.stdin, flush=True)
        outcomes, last = list(pool.map(next_outcome, hosts, timeout=240)), status
        assert [outcome[0] for outcome in outcomes] == [status] * 2, outcomes
        return [outcome[1:] for outcome in outcomes]

    with ThreadPoolExecutor(2) as pool:
        try:
            yield run
            for host in hosts:
                host.stdin.close()
            assert [host.wait(60) for host in hosts] == [last] * 2
        finally:
            for host in hosts:
                host.kill()


def test_two_hosts_stop_resume_and_agree_with_one(store, on_both, knowe, tmp_path, request):
    hosts = launch(["-m", "knowe_jax"], tmp_path, "--out=two")
    for host in hosts:
        request.addfinalizer(host.kill)
    while not list(tmp_path.glob("two/encoders/*/checkpoints/[2-9]")):
        assert hosts[0].poll() is None, hosts[0].communicate()
        time.sleep(0.01)
    hosts[1].send_signal(signal.SIGTERM)  # One host's signal stops both.
    for host in hosts:
        assert "Stopped and saved" in host.communicate(timeout=240)[1] and host.returncode == 143
    saved = Checkpoints(next(tmp_path.glob("two/encoders/*/checkpoints")))
    step = saved.steps()[-1]
    assert step < 30
    shutil.copytree(tmp_path / "two", tmp_path / "moved")
    store.upload(tmp_path / "two", "up")

    for path in (saved.folder / str(step)).rglob("d/*"):
        path.write_bytes(b"")
    first, second = on_both(0, f"--out={tmp_path}/two", RARELY)
    assert "is damaged" in first[1] and "is damaged" not in second[1]
    assert f"Resuming pretraining at step {step - 1}" in first[1] and "Report:" in first[0]
    assert "Report:" not in second[0] and "retraining" not in second[1]
    assert read_results(tmp_path / "two")["devices"] == "4 × cpu on 2 hosts"
    assert f"at step {step}" in on_both(0, f"--out={BUCKET}/up", RARELY)[0][1]
    store.download("up", tmp_path / "bucket")
    assert f"at step {step}" in knowe("run", *ARGUMENTS, "--out=moved", RARELY).err
    assert knowe("run", *ARGUMENTS, "--out=one", RARELY).status == 0

    def figures(name):
        results, (path,) = read_results(tmp_path / name), tmp_path.glob(f"{name}/*/*/encoder.*")
        (encoder,) = results["encoders"].values()
        totals = [session["total"] for run in results["runs"] for session in run["sessions"]]
        return np.array(totals), [np.array(encoder["curves"]["loss"]), load_encoder(path).weights]

    expected = figures("one")
    for totals, trained in map(figures, ("two", "moved", "bucket")):
        np.testing.assert_allclose(totals, expected[0], atol=1.01)  # One query.
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-3), trained, expected[1])


@pytest.mark.parametrize(
    ("shared", "own", "message"),
    [
        (["--set=pretrain.batch_size=30"], [], "does not divide among 4 devices"),
        ([], ["--set=sessions.shots=1"], "sessions.shots is 5 and 1"),
        ([], ["--set=sessions.shot=1"], "Did you mean 'sessions.shots'"),
        ([], ["--out=elsewhere"], "does not see the --out folder"),
        ([f"--out={BUCKET}/a"], [f"--out={BUCKET}/b"], "does not see the --out folder"),
        (["--out=gs://absent/a"], [], "There is no bucket"),
    ],
    ids=["batch", "settings", "typo", "folder", "prefix", "bucket"],
)
def test_bad_input_is_told_on_every_host(on_both, shared, own, message):
    for _, errors in on_both(2, *shared, own=own):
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
    run_embeddings("--local-devices=0").refused("need --distributed")
    run_embeddings("--distributed", "--local-devices=gpu0").refused("as in 0 or 2,3")
    assert not calls
    run_embeddings("--distributed").refused("Cannot join a cluster", "--coordinator")
    run_embeddings("--distributed", "--local-devices=2,3").refused("Cannot join a cluster")
    assert calls == [{}, {"local_device_ids": [2, 3]}]
