"""Requests, lessons and commands at the same time. Nothing here is timed: work is held instead."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import jax
import pytest
from support import COLOURS, flip_a_bit

from knowe_jax import Classifier

GREEN, ORANGE = (20, 220, 20), COLOURS["juice/orange"]


@pytest.fixture
def clients():
    with ThreadPoolExecutor(16) as pool:
        yield pool


def until(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def health(server, job=""):
    return server.client.get("/health", params={"job": job}).json()


def test_waiting_photos_share_a_batch_and_each_gets_its_own_answer(serve, shots, hold, clients):
    server = serve()
    batcher, classes = server.live.served.batcher, [*COLOURS] * 2
    encoder, answers = hold(batcher, "_features"), []
    for name in classes:
        answers.append(clients.submit(server.send, "/predict", shots(COLOURS[name])))
        if len(answers) <= 2:  # These take the two lanes.
            encoder.wait_for_a_caller()
    until(lambda: batcher._waiting.qsize() == 6)
    encoder.release()
    assert ["/".join(x.result().json()[0]["lineage"]) for x in answers] == classes
    sizes = [len(pixels) for (pixels,) in encoder.calls]
    assert sum(sizes) == 8
    assert len(sizes) <= 4


def test_a_ready_server_has_nothing_left_to_compile(serve, shots, caplog):
    jax.clear_caches()
    server = serve()
    jax.config.update("jax_log_compiles", True)
    try:
        for count in (1, 3, 70):
            assert server.send("/predict", shots(ORANGE, count)).is_success
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1)
        assert "Compiling" in caplog.text
    finally:
        jax.config.update("jax_log_compiles", False)


def test_predictions_go_on_during_a_lesson(serve, shots, hold, clients):
    server = serve()
    learning = hold(Classifier, "teach")
    lesson = clients.submit(server.send, "/teach", shots(GREEN, 3), label="lime")
    learning.wait_for_a_caller()
    assert server.send("/predict", shots(ORANGE)).json()[0]["label"] == "orange"
    logging.getLogger("knowe_jax").warning("This is none of the lesson's business.")
    learning.release()
    assert "business" not in lesson.result().text
    assert server.send("/predict", shots(GREEN)).json()[0]["label"] == "lime"


def test_no_lesson_is_lost_among_others_and_the_command_lines(serve, shots, clients):
    server, photos = serve(), shots(GREEN, 11)

    def teach_outside(photo):
        Classifier.update(server.folder, lambda x: x.teach([photo[1]], ["lime"]))

    work = [clients.submit(teach_outside, photo) for photo in photos[:3]]
    work += [clients.submit(server.send, "/teach", [x], label="lime") for x in photos[3:]]
    assert all(x.result() is None or x.result().is_success for x in work)
    assert server.stored()["lime"] == 11
    listed = server.client.get("/classes").json()["classes"]
    assert {
        "lineage": ["lime"],
        "photos": 11,
        "named": False,
        "normal": 0,
        "boxed": False,
    } in listed


def test_the_command_lines_changes_are_picked_up(serve, shots, knowe, shop_photos, tiny_encoder):
    server = serve()
    batcher = server.live.served.batcher
    knowe("move", "orange", "mandarin", "--model=shop")
    assert server.send("/predict", shots(ORANGE)).json()[0]["label"] == "mandarin"
    assert server.live.served.batcher is batcher
    options = f"--encoder={tiny_encoder}", "--mirror", "--overwrite"
    knowe("new", shop_photos, "--model=shop", *options)
    assert server.send("/predict", shots(ORANGE)).json()[0]["label"] == "orange"
    assert server.live.served.batcher.encoder.preprocessing.mirror


def test_a_lesson_is_not_learned_through_another_encoder(
    serve, shots, hold, clients, shop_photos, tiny_encoder
):
    server = serve()
    encoder = hold(server.live.served.batcher, "_features")
    lesson = clients.submit(server.send, "/teach", shots(GREEN), label="lime")
    encoder.wait_for_a_caller()
    other = Classifier.new(shop_photos, encoder=tiny_encoder, mirror=True)
    other.save(server.folder, overwrite=True)
    encoder.release()
    assert lesson.result().status_code == 409
    assert "lime" not in server.stored()


def test_a_damaged_file_leaves_the_last_model_answering(serve, shots):
    server = serve()
    path = server.folder / "classifier.safetensors"
    good = path.read_bytes()
    flip_a_bit(path)
    assert server.send("/predict", shots(ORANGE)).json()[0]["label"] == "orange"
    assert health(server)["status"] == "stale"
    assert "Restore" in server.client.get("/classes").json()["problem"]
    assert "Restore" in server.client.post("/forget", json={"name": "oat"}).json()["detail"]
    path.write_bytes(good)
    assert health(server)["status"] == "ready"


@pytest.mark.parametrize("limit", ["open_requests", "open_photos"])
def test_overload_is_refused_and_passes(serve, shots, hold, clients, limit):
    server, photo = serve(**{limit: 3}), shots(ORANGE)
    encoder = hold(server.live.served.batcher, "_features")
    admitted = [clients.submit(server.send, "/predict", photo) for _ in range(3)]
    until(lambda: health(server)["photos"] == 3)
    refused = server.send("/predict", photo)
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    encoder.release()
    assert all(x.result().is_success for x in admitted)
    until(lambda: not health(server)["requests"])
    assert server.send("/predict", photo).is_success


def test_large_piles_leave_room_for_one_photo(serve, shots, hold, clients):
    server = serve(open_photos=64)
    encoder = hold(server.live.served.batcher, "_features")
    work = [clients.submit(server.send, "/predict", shots(ORANGE, 32)) for _ in range(2)]
    until(lambda: health(server)["photos"] == 64)
    assert server.send("/predict", shots(ORANGE, 2)).status_code == 503
    work.append(clients.submit(server.send, "/predict", shots(ORANGE)))
    until(lambda: health(server)["photos"] == 65)
    encoder.release()
    assert all(x.result().is_success for x in work)


@pytest.mark.parametrize("moment", ["teach", "_write"])
def test_a_cancellation_wins_or_says_that_it_is_too_late(serve, shots, hold, clients, moment):
    server, held = serve(), hold(Classifier, moment)
    lesson = clients.submit(server.send, "/teach", shots(GREEN), {"X-Job": "a"}, label="lime")
    held.wait_for_a_caller()
    is_cancelled = server.client.post("/cancel", json={"job": "a"}).json()["cancelled"]
    held.release()
    assert is_cancelled == (moment == "teach")
    assert lesson.result().is_success == ("lime" in server.stored()) == (not is_cancelled)


def test_a_cancellation_may_overtake_its_change(serve):
    server = serve()
    server.client.post("/cancel", json={"job": "a"})
    refused = server.client.post("/forget", json={"name": "oat"}, headers={"X-Job": "a"})
    assert "cancelled" in refused.json()["detail"] and "milk/oat" in server.stored()


def test_an_answers_revision_is_of_its_own_change_alone(serve, monkeypatch):
    server, update = serve(), Classifier.update

    def followed_at_once(folder, change, head):
        after = update(folder, change, head=head)
        update(folder, lambda model: model.forget("juice"))
        return after

    with monkeypatch.context() as patch:
        patch.setattr(Classifier, "update", followed_at_once)
        revision = server.client.post("/forget", json={"name": "oat"}).json()["revision"]
    assert server.client.post("/undo", json={"revision": revision}).status_code == 409


def test_progress_is_told_to_the_sender(serve, shots, hold, clients):
    server = serve()
    encoder = hold(server.live.served.batcher, "_features")
    photos = [("broken", b""), *shots(GREEN, 2)]
    pile = clients.submit(server.send, "/predict", photos, {"X-Job": "mine"})
    until(lambda: health(server, "mine")["progress"] == {"done": 1, "total": 3})
    assert health(server, "other")["progress"] is None
    encoder.release()
    pile.result()
    assert health(server, "mine")["progress"] is None


def test_a_lesson_whose_sender_left_is_dropped(serve, shots, hold):
    server = serve()
    batcher = server.live.served.batcher
    batcher.window, encoder = 1, hold(batcher, "_features")
    files = [("files", photo) for photo in shots(GREEN, 5)]
    with pytest.raises(httpx.ReadTimeout):
        timeout = httpx.Timeout(60, read=0.2)
        server.client.post("/teach", files=files, data={"label": "lime"}, timeout=timeout)
    encoder.wait_for_a_caller()
    assert health(server)["requests"] == 1
    encoder.release()
    until(lambda: not health(server)["requests"])
    assert len(encoder.calls) == 1
    assert "lime" not in server.stored()


def test_a_failing_encoder_fails_only_its_request(serve, shots, monkeypatch):
    server = serve()
    with monkeypatch.context() as patch:
        patch.setattr(server.live.served.batcher, "_features", lambda _: 1 / 0)
        response = server.send("/predict", shots(ORANGE, 3), {"Connection": "close"})
    assert (response.status_code, "standard error" in response.json()["detail"]) == (500, True)
    assert server.send("/predict", shots(ORANGE)).is_success
