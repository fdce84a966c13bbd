"""The evidence for an answer, in photos whose class one small mark decides."""

import numpy as np
import pytest
from owlvit_support import scene
from PIL import Image

from knowe_jax import Classifier, InputError
from knowe_jax.classifier.answers.explaining import margin_of
from knowe_jax.taxonomy import Label

MARKS = {"red": (220, 40, 40), "blue": (40, 40, 220)}


def marked(name, left, top, seed=0, size=(64, 64)):
    return scene([((left, top, left + 16, top + 16), MARKS[name])], size, seed)


def taught(encoder):
    places = [(0, 0), (48, 0), (0, 48), (48, 48), (16, 32), (32, 16)]
    photos = [marked(name, *x, seed) for name in MARKS for seed, x in enumerate(places)]
    return Classifier.new(photos, np.repeat([*MARKS], len(places)), encoder=encoder)


@pytest.fixture(scope="module")
def model(tiny_encoder):
    return taught(tiny_encoder)


@pytest.mark.parametrize("size", [(64, 64), (96, 64)])
@pytest.mark.parametrize("corner", [(0, 48), (48, 0)])
def test_the_hottest_place_is_the_mark_also_in_a_cropped_photo(model, corner, size):
    left, top = corner[0] + (size[0] - 64) // 2, corner[1]
    (why,) = model.explain(photo := marked("blue", left, top, 9, size))
    assert (why.lineage, why.rival) == (("blue",), ("red",))
    assert why.prediction == model.predict(photo)[0]
    row, column = np.unravel_index(why.evidence.argmax(), why.evidence.shape)
    x, y = np.array([column, row]) / len(why.evidence) * size
    assert left - 4 < x < left + 20 and top - 4 < y < top + 20


@pytest.mark.parametrize("joined", [False, True])
def test_blanking_the_hottest_place_costs_a_transformer_most(tiny_siglip, tiny_encoder, joined):
    model = taught(f"{tiny_siglip}+{tiny_encoder}" if joined else tiny_siglip)
    (why,) = model.explain(photo := marked("red", 48, 0, 9))
    margin, quarters, falls = (
        margin_of(model._contents, Label(*why.lineage), Label(*why.rival)),
        [],
        [],
    )
    for top, left in np.ndindex(2, 2):
        quarters.append(why.evidence[28 * top :, 28 * left :][:28, :28].sum())
        (blanked := photo.copy()).paste(scene([], (32, 32)), (32 * left, 32 * top))
        falls.append(why.margin - margin(model.embed(blanked)[0])[0])
    assert np.argmax(quarters) == np.argmax(falls) == 1


def test_the_rival_is_a_class_with_evidence_and_not_a_bare_parent(model):
    model = model.move("red", "mark/").move("blue", "mark/")
    # The green mark makes it doubt.
    photo = scene([((0, 0, 16, 16), MARKS["red"]), ((48, 48, 64, 64), (40, 220, 40))], (64, 64))
    (why,) = model.explain(photo)
    assert why.prediction.top[1].lineage == ("mark",)
    assert why.rival == ("mark", "blue") and 0 < why.margin < 100


def test_the_command_draws_each_answer_and_the_report_each_mistake(knowe, model, tmp_path):
    model.save("m")
    (folder := tmp_path / "test/red").mkdir(parents=True)
    marked("blue", 48, 0, 9).save(folder / "a.png")
    marked("red", 0, 0, 9).save(folder / "b.png")
    arguments = "predict", folder, "--model=m", "--format=csv"
    assert knowe(*arguments, "--explain=why").out == knowe(*arguments).out
    assert sorted(x.name for x in (tmp_path / "why").iterdir()) == ["a-why.jpg", "b-why.jpg"]
    red, _, blue = np.asarray(Image.open("why/a-why.jpg"), int)[225, 1885]  # On the blue mark.
    assert red > blue + 60
    knowe("evaluate", "test", "--model=m", "--report=r.html")
    assert (tmp_path / "r.html").read_text().count('alt="The evidence"') == 1
    knowe(*arguments, "--explain=why", "--within=red").refused("only one class")
    with pytest.raises(InputError, match="not in embeddings"):
        model.explain(np.ones((1, 24), "f"))
