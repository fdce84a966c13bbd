"""A change that was decided on an old revision goes through only if nobody got in its way."""

import random

import pytest
from support import COLOURS

from knowe_jax import Classifier
from knowe_jax.serve.refusal import Stale
from knowe_jax.serve.revisions import Mark, Revisions
from knowe_jax.taxonomy import Label

GREEN, BLACK = (20, 220, 20), (20, 20, 20)


def revision(server):
    return server.client.get("/classes").json()["revision"]


def test_each_route_refuses_a_stale_change_and_lets_an_unrelated_one_pass(serve, shots):
    server, own = serve(), shots(COLOURS["milk/oat"], 2)
    server.send("/teach", own[:1], label="oat")
    seen, post = revision(server), server.client.post
    Classifier.update(server.folder, lambda x: x.teach([own[1][1]], ["oat"]))
    before = server.stored()
    for response in [
        post("/forget", json={"name": "oat", "revision": seen}),
        post("/forget", json={"name": "milk", "revision": seen}),
        post("/move", json={"old": "oat", "new": "soya", "revision": seen}),
        post("/move", json={"old": "orange", "new": "oat", "merge": True, "revision": seen}),
        server.send("/teach", shots(GREEN), label="oat", add=False, revision=seen),
        server.send("/teach", own[:1], label="orange", revision=seen),  # It would leave oat.
        server.send("/forget-photos", own[:1], revision=seen),
    ]:
        refusal = response.json()
        assert (response.status_code, refusal["changed"]) == (409, ["milk/oat"])
        assert "milk/oat went from 5 to 6 photos" in refusal["detail"]
    assert server.stored() == before and refusal["revision"] == revision(server)
    for response in [
        server.send("/teach", shots(GREEN), label="milk/lime", revision=seen),
        server.send("/teach", shots(BLACK), label="milk/plain", revision=seen),
        post("/move", json={"old": "orange", "new": "milk/", "revision": seen}),
        post("/forget", json={"name": "juice/plain", "revision": seen}),
        post("/forget", json={"name": "oat", "revision": refusal["revision"]}),
    ]:
        assert response.is_success, response.text


def test_a_class_that_has_gone_is_not_brought_back_unseen(serve, shots):
    server = serve()
    seen, post = revision(server), server.client.post
    post("/move", json={"old": "milk", "new": "dairy"})
    before = server.stored()
    for response in [
        post("/forget", json={"name": ["milk", "oat"], "revision": seen}),
        post("/move", json={"old": "orange", "new": ["milk", "orange"], "revision": seen}),
        server.send("/teach", shots(GREEN), label="/milk/oat", revision=seen),
        server.send("/teach", shots(GREEN), label="lime", under="/milk", revision=seen),
    ]:
        assert response.status_code == 409
        assert "was moved, renamed or forgotten" in response.json()["detail"]
    assert server.stored() == before
    post("/undo")
    assert post("/forget", json={"name": "oat", "revision": seen}).is_success


def test_other_photos_of_the_same_number_and_another_description_are_changes(serve, reader, shots):
    server = serve(reader)
    server.send("/teach", shots(GREEN), label="milk")
    seen = revision(server)
    server.send("/teach", shots(BLACK), label="milk", add=False)
    server.send("/teach", label="juice", description="in a bottle")
    for name, words in (("milk", "got other photos"), ("juice", "got another description")):
        assert words in server.client.post("/forget", json={"name": name, "revision": seen}).text


def test_a_revision_that_was_never_served_is_stale(serve):
    response = serve().client.post("/forget", json={"name": "oat", "revision": "from elsewhere"})
    assert (response.status_code, response.json()["changed"]) == (409, [])


def test_what_has_changed_is_what_two_whole_states_differ_in(monkeypatch):
    monkeypatch.setattr("knowe_jax.serve.revisions._MOST_REVISIONS", 40)
    draw, labels = random.Random(0), [Label(name) for name in "abcdef"]
    states, revisions = [{}], Revisions("0", {})
    for number in range(1, 60):
        state = states[-1] | {draw.choice(labels): Mark(draw.randrange(3), 0, 0)}
        states.append({label: mark for label, mark in state.items() if mark.photos})
        revisions = revisions.followed_by(str(number), states[-1])
    for number, then in [*enumerate(states)][-41:]:
        expected = {x: then.get(x) for x in labels if then.get(x) != states[-1].get(x)}
        assert revisions.since(str(number)).changed == expected
    with pytest.raises(Stale):
        revisions.since("18")
