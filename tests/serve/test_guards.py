"""Who is let in, and how much."""

import contextlib
import json
import select
import socket
import time

import pytest
from support import COLOURS

from knowe_jax.serve.limits import MB

TOKEN = "a-token-for-the-tests"
ORANGE = COLOURS["juice/orange"]
FORM = "multipart/form-data; boundary=x"
FILE = b'--x\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n'


@contextlib.contextmanager
def unfinished_upload(server, length, sent=0):
    """Send a request's head, and the start of its body. Yields the connection."""
    with socket.create_connection(("127.0.0.1", server.client.base_url.port), 60) as connection:
        head = f"Host: localhost\r\nContent-Type: {FORM}\r\nContent-Length: {length}"
        connection.sendall(f"POST /predict HTTP/1.1\r\n{head}\r\n\r\n".encode())
        connection.sendall(FILE + bytes(sent))
        yield connection


def status(connection):
    return int(connection.recv(12).split()[1])


def until_under_way(server, count):
    while server.client.get("/health").json()["requests"] != count:
        pass


def test_another_sites_page_can_neither_change_nor_read_the_model(serve, shots):
    server = serve()
    before, port = server.stored(), server.client.base_url.port
    for headers in [
        {"Origin": "https://shop.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Host": f"shop.example:{port}", "Origin": f"http://shop.example:{port}"},
        {"Host": "localhost.shop.example"},
        {"Host": "127.0.0.1.shop.example"},
    ]:
        assert server.send("/teach", shots(ORANGE), headers, label="x").status_code == 403
        assert server.client.get("/classes", headers=headers).status_code == 403
    assert server.stored() == before
    for host in (f"localhost:{port}", f"[::1]:{port}", "127.0.0.1"):
        own = {"Host": host, "Origin": f"http://{host}"}
        assert server.send("/predict", shots(ORANGE), own).status_code == 200
    assert "frame-ancestors 'none'" in server.client.get("/").headers["content-security-policy"]


def test_a_token_guards_all_but_the_page_and_the_health(serve, shots):
    server = serve(token=TOKEN)
    client, right = server.client, {"Authorization": f"Bearer {TOKEN}"}
    for wrong in (b"", b"Bearer", b"Bearer \xe9", f"Basic {TOKEN}", f"Bearer {TOKEN}x"):
        assert client.get("/classes", headers={"Authorization": wrong}).status_code == 401
    for route in ("/predict", "/discover", "/teach", "/move", "/forget", "/undo"):
        assert client.post(route).status_code == 401
    assert all(client.get(route).is_success for route in ("/", "/page/main.js", "/health"))
    proxied = right | {"Host": "shop.example", "Origin": "https://shop.example"}
    assert server.send("/predict", shots(ORANGE), proxied).status_code == 200
    foreign = right | {"Origin": "https://shop.example"}
    assert client.post("/forget", json={"name": "oat"}, headers=foreign).status_code == 403


def test_read_only_refuses_every_change(serve, shots):
    server = serve(read_only=True)
    before, post = server.stored(), server.client.post
    refused = [
        server.send("/teach", shots(ORANGE), label="x"),
        post("/move", json={"old": "oat", "new": "soya"}),
        post("/forget", json={"name": "oat"}),
        server.send("/forget-photos", shots(ORANGE)),
        post("/undo"),
        post("/redo"),
    ]
    assert all(x.status_code == 403 and "--read-only" in x.json()["detail"] for x in refused)
    assert post("/forget/", json={"name": "oat"}).status_code == 404
    assert server.stored() == before
    assert server.send("/predict", shots(ORANGE)).status_code == 200


def test_a_large_request_is_refused_before_its_body_comes(serve):
    server = serve(request_bytes=100_000, open_bytes=150_000)
    with unfinished_upload(server, 100_001) as connection:
        assert status(connection) == 413
    for _ in range(3):  # Each gives back what it held.
        chunks = iter([FILE, *[bytes(10_000)] * 11])
        response = server.client.post("/predict", content=chunks, headers={"content-type": FORM})
        assert response.status_code == 413
    assert (
        server.client.post("/forget", content=json.dumps({"name": "x" * 70_000})).status_code == 413
    )


def test_a_stalled_upload_loses_its_place(serve, shots):
    server = serve(silent_seconds=0.2, open_requests=1)
    with unfinished_upload(server, 1000) as connection:
        assert status(connection) == 408
        assert server.client.get("/health").json()["requests"] == 0


def test_a_quick_start_buys_no_trickle(serve):
    server = serve(silent_seconds=0.5, slowest_bytes=10_000)
    with unfinished_upload(server, 10**8, sent=10**7) as connection:
        deadline = time.monotonic() + 60
        while not select.select([connection], [], [], 0.05)[0]:
            assert time.monotonic() < deadline
            connection.sendall(b"0")  # It is never silent for long.
        assert status(connection) == 408


def test_a_slow_but_steady_upload_may_take_its_time(serve):
    server, end = serve(silent_seconds=1.5, slowest_bytes=100), b"\r\n--x--\r\n"
    with unfinished_upload(server, len(FILE + end) + 20_000) as connection:
        for _ in range(20):
            time.sleep(0.1)
            connection.sendall(bytes(1000))
        connection.sendall(end)
        assert status(connection) == 200


def test_bytes_that_are_only_announced_hold_no_room(serve, shots):
    server = serve()
    with unfinished_upload(server, 256 * MB), unfinished_upload(server, 256 * MB):
        until_under_way(server, 2)
        assert server.send("/predict", [*shots(ORANGE), ("large", bytes(20 * MB))]).is_success


def test_large_uploads_have_a_limit_together_and_leave_room_for_small_ones(serve, shots):
    server, sent = serve(open_bytes=MB), MB // 2 - len(FILE)
    with unfinished_upload(server, MB, sent), unfinished_upload(server, MB, sent):
        until_under_way(server, 2)
        while (refused := server.send("/predict", [("large", bytes(MB // 32))])).is_success:
            pass  # Their bytes are still on the way.
        assert refused.status_code == 503
        assert server.send("/predict", shots(ORANGE)).is_success
    until_under_way(server, 0)
    assert server.send("/predict", [("large", bytes(MB - 1000))]).is_success


def test_the_oldest_slow_upload_gives_its_place_to_a_new_request(serve, shots):
    server = serve(open_requests=2, quick_seconds=0)
    with unfinished_upload(server, 1000) as oldest:
        until_under_way(server, 1)
        with unfinished_upload(server, 1000):
            until_under_way(server, 2)
            assert server.send("/predict", shots(ORANGE)).is_success
            assert status(oldest) == 408
            until_under_way(server, 1)


@pytest.mark.parametrize("token", ["", TOKEN])
def test_a_proxy_may_drop_the_port_from_the_host(serve, shots, token):
    server = serve(token=token)
    headers = {"Host": "localhost", "Origin": "http://localhost:8080"}
    assert server.client.get("/page/main.js", headers=headers).is_success
    headers["Authorization"] = f"Bearer {token}".strip()
    own = headers | {"Sec-Fetch-Site": "same-origin"}
    assert server.send("/predict", shots(ORANGE), own).is_success
    assert server.send("/predict", shots(ORANGE), own | {"Host": "127.0.0.1"}).status_code == 403
    for unproven in (headers, headers | {"Sec-Fetch-Site": "same-site"}):
        response = server.send("/predict", shots(ORANGE), unproven)
        assert response.is_success if token else "lacks the page's port" in response.text


def test_a_large_photo_is_named_and_the_others_are_answered(serve, shots):
    server = serve(photo_bytes=50_000, photo_pixels=2000)
    photos = [("heavy.png", bytes(50_001)), *shots(ORANGE, size=(50, 41)), *shots(ORANGE)]
    heavy, wide, fitting = server.send("/predict", photos).json()
    assert "MB" in heavy["error"]
    assert "pixels" in wide["error"]
    assert fitting["label"] == "orange"


def test_the_stated_number_of_photos_is_the_limit(serve):
    server = serve()
    most = int(server.client.get("/classes").json()["limits"]["request_photos"])
    assert len(server.send("/predict", [("a", b"")] * most).json()) == most
    assert str(most) in server.send("/predict", [("a", b"")] * (most + 1)).json()["detail"]
