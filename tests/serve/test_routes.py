"""Each route does what the command of its name does."""

import base64
import dataclasses
import json

import pytest
from support import COLOURS

from knowe_jax import Classifier
from knowe_jax.encoders.siglip import text

GREEN, ORANGE, BLUE = (20, 220, 20), COLOURS["juice/orange"], COLOURS["milk/plain"]
BLACK = (20, 20, 20)
BROKEN = ("notes.jpg", b"not a photo")


def test_answers_are_the_lines_of_the_command(serve, shots, knowe, tmp_path):
    server = serve()
    photos = [*shots(ORANGE, 2, "a"), BROKEN, *shots(BLUE, 1, "b")]
    for name, content in photos:
        (tmp_path / name).write_bytes(content)
    printed = knowe("predict", *dict(photos), "--model=shop", "--format=jsonl", "--top=2").out

    def rounded(line):
        return json.loads(line, parse_float=lambda x: pytest.approx(float(x), rel=1e-3, abs=1e-4))

    answers = server.send("/predict", photos, top=2).json()
    assert answers == [rounded(line) for line in printed.splitlines()]
    assert [x.get("label") for x in answers] == ["orange", "orange", None, "plain"]
    assert server.send("/predict", [BROKEN]).json() == [answers[2]]
    assert server.send("/predict", photos[:1], within="milk").json()[0]["coarse"] == "milk"


def test_a_lesson_is_saved_answered_from_and_undone(serve, shots):
    server = serve()
    before = server.stored()
    outcome = server.send("/teach", shots(GREEN, 3), label="juice/lime").json()
    assert (outcome["change"]["classes"], outcome["change"]["photos"]) == (["juice/lime"], 3)
    assert server.stored() == before | {"juice/lime": 3}
    assert server.send("/predict", shots(GREEN, 4)[3:]).json()[0]["lineage"] == ["juice", "lime"]
    listed = server.client.get("/classes").json()
    assert {"/".join(x["lineage"]): x["photos"] for x in listed["classes"]} == server.stored()
    assert listed["revision"] == outcome["revision"]

    assert server.client.post("/undo").json()["change"] == outcome["change"]
    assert server.stored() == before
    assert "nothing to undo" in server.client.post("/undo").json()["detail"]
    assert server.client.get("/classes").json()["next_redo"] == outcome["change"]
    assert server.client.post("/redo", json={"revision": outcome["revision"]}).status_code == 409
    assert server.client.post("/redo").json()["change"] == outcome["change"]
    assert server.stored() == before | {"juice/lime": 3}
    kept = {path.name.partition("-")[0] for path in server.folder.iterdir()}
    assert kept - {".lock"} == {"classifier.safetensors", "encoder", "history"}


def test_photos_add_once_each_unless_they_are_to_replace(serve, shots):
    server = serve()
    revision = server.send("/teach", shots(ORANGE, 2), label="orange").json()["revision"]
    again = server.send("/teach", shots(ORANGE, 2), label="orange").json()
    assert (again["change"], again["revision"], again["notes"][0]["count"]) == (None, revision, 2)
    assert server.stored()["juice/orange"] == 6
    warnings = server.send("/teach", shots(ORANGE, 2), label="orange", add=False).json()["warnings"]
    assert server.stored()["juice/orange"] == 2
    assert warnings[0].startswith("Replaced the photos of juice/orange")


def test_an_upload_is_the_photo_that_the_command_line_taught(serve, shop_photos):
    server, photo = serve(), ("x.png", (shop_photos / "milk/oat/0.png").read_bytes())
    note = server.send("/teach", [photo], label="milk/plain").json()["notes"][0]
    assert note["kind"] == "moved" and note["classes"] == ["milk/oat", "milk/plain"]
    assert (server.stored()["milk/oat"], server.stored()["milk/plain"]) == (3, 5)


def test_warnings_name_the_uploads_and_leave_class_names_alone(serve, shots):
    server, [(_, content)] = serve(), shots(GREEN)
    photos = [BROKEN, ("first.png", content), ("again.png", content)]
    refused = server.send("/teach", photos, label="old image 1")
    assert (refused.status_code, refused.json()["retry_with"]) == (400, "skip_unreadable")
    assert "notes.jpg" in refused.json()["detail"]
    assert "old image 1" not in server.stored()
    warnings = server.send("/teach", photos, label="old image 1", skip_unreadable=True).json()
    skipped, copies = warnings["warnings"][:2]
    assert skipped.startswith("Skipped notes.jpg")
    assert copies.startswith("old image 1 has copies")
    assert copies.endswith("again.png of first.png.")


def test_the_remedy_for_a_mistyped_name_works(serve, shots, hold):
    server = serve()
    encoder = hold(server.live.served.batcher, "_features")  # It is refused before it gets there.
    refused = server.send("/teach", shots(GREEN), label="juice/ornage").json()
    assert "force=true" in refused["detail"]
    encoder.release()
    server.send("/teach", shots(GREEN), label="juice/ornage", **{refused["retry_with"]: True})
    assert server.stored()["juice/ornage"] == 1


def test_a_class_is_taught_by_name_only_when_that_is_asked_for(serve, reader):
    server = serve(reader)
    assert server.client.get("/classes").json()["reads_names"]
    assert "by_name=true" in server.send("/teach", label="tea").json()["detail"]
    server.send("/teach", label="tea", by_name=True)
    server.send("/teach", label="oat", under="milk", description="a carton")
    assert Classifier.load(server.folder).named >= {("tea",), ("milk", "oat")}


def test_classes_are_moved_merged_and_forgotten(serve):
    server = serve()
    post = server.client.post
    post("/move", json={"old": "oat", "new": ["milk", "1/2 fat"]})
    assert ("milk", "1/2 fat") in Classifier.load(server.folder).photo_counts
    merging = {"old": ["milk", "1/2 fat"], "new": "milk/plain"}
    assert post("/move", json=merging).json()["retry_with"] == "merge"
    revision = post("/move", json=merging | {"merge": True}).json()["revision"]
    post("/forget", json={"name": "juice"})
    assert post("/undo", json={"revision": revision}).status_code == 409
    assert server.stored() == {"milk": 0, "milk/plain": 8}


def test_groups_count_the_uploads_and_not_only_the_readable_ones(serve, shots):
    photos = [BROKEN, *shots(GREEN, 8, "green"), *shots(ORANGE, 2), *shots(BLACK, 6, "black")]
    server = serve()
    found = server.send("/discover", photos).json()
    assert sorted(sorted(x["rows"]) for x in found["groups"]) == [[*range(1, 9)], [*range(11, 17)]]
    assert all(x["paths"] == [photos[row][0] for row in x["rows"]] for x in found["groups"])
    assert found["known"] == [9, 10]
    assert [(x["row"], x["path"]) for x in found["unreadable"]] == [(0, "notes.jpg")]
    assert server.send("/discover", [BROKEN]).json()["groups"] == []


def test_bad_requests_get_a_reason_and_change_nothing(serve, shots):
    server, photo = serve(), shots(GREEN)
    post, before = server.client.post, server.stored()
    as_json = {"content-type": "application/json"}
    for response, status, words in [
        (post("/predict"), 422, "as `files`"),
        (server.send("/predict", photo, topp=1), 422, "topp"),
        (server.send("/predict", photo, top=0), 422, "top"),
        (server.send("/predict", photo, caution="nan"), 400, "caution"),
        (server.send("/predict", photo, within="mlik"), 400, "Did you mean 'milk'"),
        (server.send("/predict?top=1", photo), 400, "body"),
        (server.send("/predict", files=str(server.folder)), 415, "files"),  # A path is no photo.
        (server.send("/teach", photo), 422, "label"),
        (server.send("/teach", photo, label=" / "), 400, "empty"),
        (server.send("/teach", [BROKEN], label="x", skip_unreadable=True), 400, "notes.jpg"),
        (server.send("/teach", label="tea", by_name=True), 400, "cannot read names"),
        (post("/forget", json={"name": "plain"}), 400, "juice/plain, milk/plain"),
        (post("/forget", json={"name": []}), 400, "Unknown class"),
        (post("/forget", content=b"{", headers=as_json), 422, "JSON"),
        (post("/forget", content=rb'{"name": "a", "\ud800": 1}', headers=as_json), 422, "openapi"),
        (server.client.get("/forget"), 405, "Not Allowed"),
        (server.client.get("/page/..%2Fapp.py"), 404, "Not Found"),
    ]:
        assert (response.status_code, words in response.json()["detail"]) == (status, True), words
    assert server.stored() == before


@pytest.mark.parametrize("route", ["/predict", "/find", "/teach", "/discover", "/forget-photos"])
def test_a_photo_sent_another_way_gets_one_short_sentence(serve, shots, route):
    post = serve().client.post
    for size in ((40, 30), (400, 300)):  # Within the limit of JSON, and beyond it.
        [(_, photo)] = shots(ORANGE, size=size)
        coded = base64.b64encode(photo).decode()
        for body in [
            {"content": photo},
            {"content": photo, "headers": {"content-type": "image/png"}},
            {"content": coded, "headers": {"content-type": "application/x-www-form-urlencoded"}},
            {"json": {"image": coded}},
            {"files": {"file": photo}},
            {"files": {"files": (None, coded)}},
        ]:
            response = post(route, **body)
            assert response.status_code in (415, 422)
            assert "curl -F files=@" in response.text and len(response.text) < 130, body.keys()
    assert "application/json" in post("/forget", data={"name": "oat"}).json()["detail"]


def test_photos_are_taken_back(serve, shots):
    server, photos = serve(), shots(GREEN, 3)
    before = server.stored()
    server.send("/teach", photos, label="lime")
    outcome = server.send("/forget-photos", [photos[0], *shots(BLACK, 1, "black")]).json()
    assert (outcome["change"]["action"], outcome["change"]["photos"]) == ("take back", 1)
    assert outcome["notes"][0]["photos"] == ["black-0.png"]
    assert server.stored() == before | {"lime": 2}
    assert "None of these" in server.send("/forget-photos", photos[:1]).json()["detail"]
    server.send("/forget-photos", photos[1:])
    assert server.stored() == before


def test_the_estimate_is_the_models_own_and_follows_it(serve, shots, varied):
    server = serve(varied)
    assert server.client.get("/estimate").json()["unmeasured"] == []
    server.send("/teach", shots(GREEN), label="lime")
    own = dataclasses.asdict(Classifier.load(server.folder).estimate())
    assert server.client.get("/estimate").json() == json.loads(json.dumps(own))
    assert own["unmeasured"] == ("lime",)


def test_the_text_tower_is_loaded_once_for_all_lessons(serve, reader, monkeypatch):
    server = serve(reader)
    alone = Classifier.load(reader).teach(names=["tea"])._state.name_vectors
    monkeypatch.setattr(text, "_opened", None)
    assert server.send("/teach", label="tea", by_name=True).is_success
    assert (Classifier.load(server.folder)._state.name_vectors == alone).all()


def test_openapi_describes_every_route(serve):
    described = serve(token="a-token-for-the-tests").client.get("/openapi.json").json()
    routes = "/cancel /classes /count /discover /estimate /explain /find /forget /forget-photos"
    routes += " /health /labels /look /metrics /move /name /photos /predict /preview /redo /stills"
    routes += " /taught /teach /teach-boxes /undo"
    assert sorted(described["paths"]) == routes.split()
    teach = described["paths"]["/teach"]["post"]
    name = teach["requestBody"]["content"]["multipart/form-data"]["schema"]["$ref"].split("/")[-1]
    assert {"files", "label", "add"} <= described["components"]["schemas"][name][
        "properties"
    ].keys()
    assert teach["security"]
    assert "security" not in described["paths"]["/health"]["get"]
