import numpy as np
from support import frame, png

from knowe_jax import Classifier
from knowe_jax.serve.routes import lessons

DARK, BRIGHT = frame(0, 100, 1000), frame(1, 400, 4000)


def uploads(*frames):
    return [(f"{number}.png", png(values)) for number, values in enumerate(frames)]


def test_uploads_decide_the_range_and_then_keep_to_it(serve):
    server = serve()
    expected = Classifier.load(server.folder).teach([BRIGHT, DARK], ["mixed"] * 2)
    assert server.send("/teach", uploads(BRIGHT, DARK), label="mixed").status_code == 200
    stored = Classifier.load(server.folder)
    np.testing.assert_allclose(*(x._state.sums.means for x in (stored, expected)), atol=1e-5)
    assert server.send("/teach", uploads(DARK), label="dark").status_code == 200
    assert (server.stored()["mixed"], server.stored()["dark"]) == (1, 1)
    notes = server.send("/teach", uploads(8 * BRIGHT), label="glaring").json()["notes"]
    assert notes[0]["kind"] == "beyond-range"
    answers = server.send("/predict", uploads(DARK[::-1], 8 * BRIGHT[::-1])).json()
    assert [x["label"] for x in answers] == ["dark", "glaring"]


def test_a_lesson_is_refused_if_another_decided_the_range_meanwhile(serve, monkeypatch):
    server = serve()

    def meanwhile(*_):
        Classifier.update(server.folder, lambda x: x.teach([BRIGHT], ["bright"]))

    monkeypatch.setattr(lessons, "check_photos", meanwhile)
    assert server.send("/teach", uploads(DARK), label="dark").status_code == 409
    assert "dark" not in server.stored()
