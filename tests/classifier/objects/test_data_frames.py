"""A DataFrame as a manifest."""

import numpy as np
import pandas as pd
import pytest
from owlvit_support import assert_same_sums, scene
from PIL import Image
from support import write_photos

from knowe_jax import Classifier, InputError, Manifest
from knowe_jax.classifier.lessons.plan import planned


@pytest.fixture
def frame(tmp_path, monkeypatch):
    """Two photos of each of four classes. Its index does not count from 0."""
    monkeypatch.chdir(tmp_path)
    paths = [x.relative_to(tmp_path) for x in write_photos(tmp_path / "p", count=2).rglob("*.png")]
    rows = [{"path": x, "label": "/".join(x.parts[1:-1])} for x in sorted(paths)]
    return pd.DataFrame(rows, index=range(10, 18))


@pytest.fixture
def new(tiny_encoder):
    return lambda *x, **options: Classifier.new(*x, encoder=tiny_encoder, **options)


def taught(model):
    return model.photo_counts, {*model._state.ledger.photos}


def test_it_teaches_and_scores_as_its_csv_does(frame, new, caplog):
    frame["split"] = pd.Categorical(["train", "test"] * 4)
    frame.loc[10, "label"], frame.loc[12, "label"] = None, "'-18 frozen"
    frame.loc[99] = None
    frame.to_csv("frame.csv", index=False)
    model = new(frame)
    assert "no class (1): row 10 of the DataFrame" in caplog.text
    assert (
        taught(model) == taught(new("frame.csv")) == taught(new(frame.dropna().set_index("path")))
    )
    assert model.photo_counts["-18 frozen",] == 1 and len(model._state.ledger.photos) == 3
    assert model.evaluate(frame) == model.evaluate("frame.csv")
    assert model.predict(frame) == model.predict("frame.csv")
    assert taught(model.forget_photos(frame.loc[[12]])) == taught(model.forget("-18 frozen"))


def test_images_in_cells_teach_as_their_files_do(frame, new):
    kinds = [Image.open, lambda x: np.asarray(Image.open(x)), lambda x: x.read_bytes()]
    held = frame.assign(path=[kinds[n % 3](x) for n, x in enumerate(frame.path)])
    held, model = held.rename(columns={"path": "scan"}), new(frame)
    assert taught(new(held)) == taught(new([held[:4], held[4:]])) == taught(model)
    assert [str(x.lineage) for x in model.predict(held[::-1])] == [
        str(tuple(x.split("/"))) for x in frame.label[::-1]
    ]
    held.at[15, "scan"] = np.zeros((5, 5, 7), np.uint8)
    with pytest.raises(InputError, match="the image in row 15"):
        new(held[::-1])


def test_its_boxes_and_empty_photos_are_those_of_its_csv(trays, new, monkeypatch):
    path, rows = trays(count=1)
    monkeypatch.chdir(path.parent)
    scene([]).save("bare.png")
    frame = pd.read_csv(trays.manifest(path, [*rows, ("bare.png", *[""] * 5)]))
    images = {x: Image.open(x) for x in {*frame.path}}
    model = new(path)
    for ours in (new(frame), new(frame.assign(path=[images[x] for x in frame.path]))):
        assert ours.boxed_photos == 2 and taught(ours) == taught(model)
        assert_same_sums(ours, model)


def test_a_refusal_names_the_row_and_its_remedy_works(frame, new):
    with pytest.raises(InputError, match="the DataFrame, row 13, has no path"):
        new(frame.assign(path=frame.path.drop(13)))
    with pytest.raises(InputError, match=r"on position 0 and as other on position 8"):
        new(pd.concat([frame, frame.assign(label="other")]))
    with pytest.raises(InputError, match="DataFrame is empty"):
        new(frame[:0])
    with pytest.raises(InputError, match="one column"):
        new(names=frame)
    odd = frame.rename(columns={"label": "sort"})
    with pytest.raises(InputError, match="--columns path,sort"):
        new(odd)
    assert taught(new(Manifest(odd, columns="path,sort"))) == taught(new(frame))


def test_only_its_good_photos_are_normal(frame):
    frame["label"] = ["part/good"] * 3 + ["part/crack"] * 5
    samples = planned(None, frame, None, normal=True).samples
    assert [(x.path, x.label) for x in samples] == [(x, ("part",)) for x in frame.path[:3]]


def test_one_of_numbers_alone_is_still_embeddings():
    model = Classifier.new(rows := pd.DataFrame(np.eye(4)[:3]), pd.Series(["a", "b", "c"]))
    assert [x.label for x in model.predict(rows)] == ["a", "b", "c"]
