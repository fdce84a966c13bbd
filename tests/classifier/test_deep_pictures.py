"""A model's one range, from its first lesson of deep pictures to every later use."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image
from support import frame, picture, png

from knowe_jax import Classifier, InputError

DARK = [frame(seed, 100, 1000) for seed in range(3)]
BRIGHT = [4 * x for x in DARK]  # Each by its own depth, they would be the same.
LABELS = ["dark"] * 3 + ["bright"] * 3
OTHER = frame(9, 100, 1000)


def shifted(frames, bits=4):
    return [(x >> bits).astype(np.uint8) for x in frames]


def assert_sees(model, bits):
    np.testing.assert_array_equal(model.embed(png(OTHER)), model.embed(shifted([OTHER], bits)))


@pytest.fixture(scope="module")
def new(tiny_encoder):
    return lambda images, labels: Classifier.new(images, labels, encoder=tiny_encoder)


@pytest.fixture(scope="module")
def cells(new):
    return new([*map(png, DARK + BRIGHT)], LABELS)


@pytest.fixture(scope="module")
def plain(new):
    return new([picture(0, (250, 0, 0))], ["red"])


def test_dark_and_bright_frames_stay_apart(cells, new, knowe, tmp_path):
    cells.save(tmp_path / "cells")
    model = Classifier.load(tmp_path / "cells")
    expected = new(shifted(DARK + BRIGHT), LABELS)._state.sums.means
    np.testing.assert_array_equal(model._state.sums.means, expected)
    assert [model.predict(x)[0].lineage for x in (OTHER, 4 * OTHER)] == [("dark",), ("bright",)]
    assert "Range of deep pictures: 0 to 4095" in knowe("info", "--model=cells").out


def test_later_lessons_and_taking_back_use_the_range(cells):
    more = cells.teach([OTHER], ["dim"])
    expected = cells.teach(shifted([OTHER]), ["dim"])
    np.testing.assert_array_equal(more._state.sums.means, expected._state.sums.means)
    assert more.forget_photos(png(OTHER)).photo_counts == cells.photo_counts
    assert cells.teach(np.stack(DARK)[..., None], LABELS[:3]).history == cells.history
    assert_sees(more.move("dim", "faint").forget("bright"), 4)


def test_evaluate_and_its_thumbnails_use_the_range(cells, tmp_path):
    result = cells.evaluate([OTHER, DARK[0]], ["bright", "dark"], report=tmp_path / "a.html")
    assert result.taught_photos == 1 and result.mistakes[0].predicted == "dark"
    shown = re.search(r"image/jpeg;base64,([\w+/=]+)", (tmp_path / "a.html").read_text())[1]
    assert np.mean(Image.open(io.BytesIO(base64.b64decode(shown)))) == pytest.approx(34, abs=2)


def test_a_later_lesson_decides_and_undo_takes_the_range_back(plain, tmp_path):
    plain.teach(DARK + BRIGHT, LABELS).save(tmp_path)
    assert_sees(Classifier.load(tmp_path), 4)
    Classifier.update(tmp_path, Classifier.undo)
    assert_sees(undone := Classifier.load(tmp_path), 2)
    assert_sees(undone.redo(), 4)
    assert_sees(undone.teach([16 * BRIGHT[0]], ["glaring"]).undo().teach(BRIGHT, LABELS[3:]), 4)


def test_without_a_range_embed_and_discover_keep_their_pictures_apart(plain):
    given = [png(OTHER), png(4 * OTHER)]
    np.testing.assert_array_equal(plain.embed(given), plain.embed(shifted([OTHER, 4 * OTHER])))
    found = plain.discover(given)
    assert np.mean(found._samples[0].decoded(found._scale).image) == pytest.approx(34, abs=2)


def test_an_8_bit_photo_in_a_wider_type_is_the_same_photo_and_decides_nothing(plain):
    again = plain.teach(np.asarray(picture(0, (250, 0, 0)), int), ["red"])
    assert again.history == plain.history and again.notes[0].kind == "already"


def test_after_a_dark_first_lesson_brighter_frames_are_taught_and_taken_back(new):
    dark, glaring = new(DARK, LABELS[:3]), [16 * x for x in BRIGHT]
    model = dark.teach(BRIGHT, LABELS[3:]).teach(glaring, ["glaring"] * 3)
    assert (model.notes[0].kind, model.notes[0].count) == ("beyond-range", 3)
    answers = model.predict([OTHER, 4 * OTHER, 64 * OTHER])
    assert [x.label for x in answers] == ["dark", "bright", "glaring"]
    assert_sees(model, 2)
    back = model.forget_photos([*BRIGHT, *glaring])
    np.testing.assert_allclose(back._state.sums.scatter, dark._state.sums.scatter, atol=1e-6)


def test_pooling_needs_one_range(cells, plain, new):
    for model in (plain.pooled(cells), cells.pooled(plain), cells.pooled(new(BRIGHT, LABELS[3:]))):
        assert_sees(model, 4)
    with pytest.raises(InputError, match="0 to 4095 here, and by 0 to 1023 there"):
        cells.pooled(new([OTHER], ["dim"]), force=True)
