"""The lists that `predict` and `find` return."""

import base64
import gc
import io
import pickle
import re
import sys
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import supervision as sv
from owlvit_support import scene
from PIL import Image
from support import COLOURS

from knowe_jax import Classifier, InputError, KnoweError

BOX = (30, 40, 90, 100)


@pytest.fixture
def model(shop):
    return Classifier.load("m")


def arrays():
    """One shows nothing, and the others a thing each."""
    things = [[(BOX, COLOURS["milk/oat"])], [], [(BOX, COLOURS["juice/orange"])]]
    return [np.array(scene(x)) for x in things]


def pictures_in(html):
    found = re.findall(r'src="data:image/jpeg;base64,(.*?)"', html)
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(x))), int) for x in found]


def test_a_data_frame_has_what_the_csv_has_and_teaches_once_corrected(shop, model):
    for command in ("predict", "find"):
        ours = getattr(model, command)("test").to_pandas()
        theirs = pd.read_csv(io.StringIO(shop(command, "test", "--format=csv").out))
        assert ours.pop("error").isna().all() and theirs.pop("error").isna().all()
        pd.testing.assert_frame_equal(ours, theirs, atol=1e-4)
    ours.loc[0, "label"] = "soya"
    assert model.teach(ours).photo_counts["soya",] == 1
    assert [*model.find("test")[:0].to_pandas().drop(columns="error")] == [*ours]


def test_each_object_says_which_array_it_is_from_and_supervision_draws_it(model):
    found = model.find(images := arrays())
    assert [(x.image_number, x.label) for x in found] == [(0, "oat"), (2, "orange")]
    assert found.to_pandas().image_number.tolist() == [0, 2]
    oat, nothing, orange = found.to_supervision()
    assert nothing.is_empty() and len(sv.Detections.merge([oat, nothing, orange])) == 2
    assert oat.xyxy.tolist() == [[*found[0].box]] and oat.confidence == found[0].objectness
    assert [*orange["class_name"]] == [found.classes[orange.class_id[0]]] == ["juice/orange"]
    assert model.find(images[0]).to_supervision()[0].class_id == oat.class_id != orange.class_id
    for annotator in (sv.BoxAnnotator(), sv.LabelAnnotator()):
        assert (annotator.annotate(images[0].copy(), oat) != images[0]).any()
    assert [*map(len, found[1:].to_supervision())] == [0, 0, 1]

    assert found == [*found] == pickle.loads(pickle.dumps(found)) and isinstance(found, list)
    found += model.find(images[2][10:])
    assert len(found.to_pandas()) == 3 and found._repr_html_() is None
    with pytest.raises(InputError, match="another call"):
        found.to_supervision()


def test_a_notebook_shows_the_first_photos_as_they_were_without_keeping_them(model):
    model, images = model.move("oat", "<img src=x onerror=a()>"), arrays() * 5
    found, named = model.find(images[:3]), model.predict(images)
    alive = weakref.ref(images[0])
    images[0][:] = 0
    del images
    gc.collect()
    assert alive() is None
    for html in (found._repr_html_(), named._repr_html_()):
        assert "&lt;img src=x" in html and "<img src=x" not in html
    assert len(pictures_in(html)) == 12 and "first 12 of 15" in html
    assert abs(pictures_in(html)[0][70, 60] - COLOURS["milk/oat"]).max() < 45
    boxed, bare = (pictures_in(x._repr_html_())[0][:, :500] for x in (found, found[:0]))
    down, across = np.nonzero(abs(boxed - bare).max(2) > 60)
    drawn = np.array([across.min(), down.min(), across.max(), down.max()])
    assert abs(drawn / 2.5 - found[0].box).max() <= 1

    files = model.predict(["test/0.png"] * 12 + ["test/1.png"])
    assert len(pictures_in(last := files[12:]._repr_html_())) == 1 and "test/1.png" in last
    Path("test/0.png").unlink()
    assert "test/0.png" in (html := files._repr_html_()) and not pictures_in(html)


def test_a_missing_package_is_named_with_its_remedy(monkeypatch):
    answers = Classifier.new(np.eye(4)[:2], ["a", "b"]).predict(np.eye(4)[:2])
    assert answers.to_pandas().label.tolist() == ["a", "b"] and "image 1" in answers._repr_html_()
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(KnoweError, match="pip install pandas"):
        answers.to_pandas()
