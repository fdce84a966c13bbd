"""The metrics and the log of a real server."""

import json
import logging
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support import COLOURS

from knowe_jax import Classifier

TOKEN = "a-token-for-the-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def samples(server, name):
    """From the values of each sample's labels, in the order of their names, to its own value."""
    families = text_string_to_metric_families(server.client.get("/metrics", headers=BEARER).text)
    named = (x for family in families for x in family.samples if x.name == name)
    return {tuple(x.labels[key] for key in sorted(x.labels)): x.value for x in named}


def test_metrics_count_by_route_and_need_the_token(serve, shots, monkeypatch):
    server, photos = serve(token=TOKEN), shots(COLOURS["milk/oat"])
    assert server.client.get("/metrics").status_code == 401
    for name in ("a", "b/c"):
        server.send("/predict", photos, BEARER)
        server.client.get(f"/page/{name}")
        server.client.request("PURGE", f"/{name}", headers=BEARER)
    server.client.get("/openapi.json")
    monkeypatch.setattr(Classifier, "estimate", lambda _: 1 / 0)
    server.client.get("/estimate", headers=BEARER | {"Connection": "close"})
    assert samples(server, "knowe_requests_total") == {
        ("GET", "/metrics", "401"): 1,
        ("POST", "/predict", "200"): 2,
        ("GET", "/page/{name}", "404"): 2,
        ("other", "other", "404"): 2,
        ("GET", "/openapi.json", "200"): 1,
        ("GET", "/estimate", "500"): 1,
    }
    assert samples(server, "knowe_request_seconds_count")["/predict",] == 2
    assert 0 < samples(server, "knowe_request_seconds_sum")["/predict",] < 60
    assert samples(server, "knowe_model_classes") == {(): len(server.stored())}
    assert samples(server, "knowe_model_stale") == {(): 0}
    (server.folder / "classifier.safetensors").write_text("?")
    assert samples(server, "knowe_model_stale") == {(): 1}


def test_each_request_is_one_line_without_secrets(serve, caplog):
    server = serve(token=TOKEN)
    caplog.set_level(logging.INFO, "knowe_jax")
    caplog.clear()
    server.client.get("/classes?key=secret", headers=BEARER)
    server.client.get(f"/{'x' * 190}{TOKEN}{'y' * 999}")
    server.client.get('/a%0A{"status": 200}%1B[31m%E2%80%A8%25s')
    deadline = time.monotonic() + 30
    while len(caplog.messages) < 3 and time.monotonic() < deadline:  # A line follows its answer.
        time.sleep(0.01)
    assert all(x.isascii() and x.isprintable() and "secret" not in x for x in caplog.messages)
    first, *others = map(json.loads, caplog.messages)
    assert first.pop("time").endswith("+00:00") and first.pop("seconds") == pytest.approx(0, abs=30)
    assert first == {"client": "127.0.0.1", "method": "GET", "path": "/classes", "status": 200}
    assert [(x["path"], x["status"]) for x in others] == [
        (f"/{'x' * 190}[token]yy", 401),
        ('/a\n{"status": 200}\x1b[31m\u2028%s', 401),
    ]
