import importlib.util
import json
import os
import signal
import socket
import subprocess
import sys

import httpx
import numpy as np
import pytest
from support import COLOURS

from knowe_jax import Classifier


def test_it_says_where_it_is_ready_and_stops_on_ctrl_c(shop, shots):
    token = "a-token-for-the-tests"
    with subprocess.Popen(
        [sys.executable, "-m", "knowe_jax", "serve", f"--model={shop}", "--port=0", "--read-only"],
        env=os.environ | {"KNOWE_TOKEN": token},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            address = process.stdout.readline().split()[-1]
            assert address.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                assert client.get("/classes").status_code == 401
                client.headers["Authorization"] = f"Bearer {token}"
                files = {"files": shots(COLOURS["milk/oat"])[0]}
                assert client.post("/predict", files=files).json()[0]["label"] == "oat"
                assert client.post("/undo").status_code == 403
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
            errors = process.stderr.read()
            assert "Traceback" not in errors
            logged = [json.loads(line) for line in errors.splitlines() if line.startswith("{")]
            assert [x["status"] for x in logged] == [401, 200, 403]
        finally:
            process.kill()


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "shop.example"])
def test_an_open_address_needs_a_token(knowe, monkeypatch, host):
    monkeypatch.delenv("KNOWE_TOKEN", raising=False)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It would listen."))
    knowe("serve", "--model=shop", f"--host={host}").refused("KNOWE_TOKEN")


def test_what_cannot_be_served_is_explained(knowe, monkeypatch):
    knowe("serve", "--model=none", "--port=0").refused("no model", "knowe new")
    Classifier.new(np.eye(2), ["a", "b"]).save("vectors")
    knowe("serve", "--model=vectors", "--port=0").refused("no encoder")
    knowe("serve", "--model=none", "--port=70000").refused("65535")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        knowe("serve", "--model=none", f"--port={taken.getsockname()[1]}").refused("use", "--port")
    monkeypatch.setenv("KNOWE_TOKEN", "two words")
    knowe("serve", "--model=none", "--port=0").refused("without spaces")


def test_a_missing_extra_is_named(knowe, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda x: None if x == "uvicorn" else find(x))
    outcome = knowe("serve", "--model=shop")
    assert outcome.status == 1
    assert "needs uvicorn" in outcome.err
    assert 'pip install ".[serve]"' in outcome.err
