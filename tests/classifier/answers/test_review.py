import base64
import io
import json
import re

import numpy as np
import pytest
from PIL import Image
from support import clustered_arrays, write_photos

from knowe_jax import Classifier, InputError

ARRAYS = clustered_arrays(train=4, test=30, noise=1.5)
QUERIES = ARRAYS["test_features"]
TRUTH, TAUGHT = ([f"c{x % 3}/f{x}" for x in ARRAYS[f"{s}_labels"]] for s in ("test", "train"))


@pytest.fixture(scope="module")
def model():
    return Classifier.new(ARRAYS["train_features"], TAUGHT)


def test_the_figures_follow_from_the_predictions(model):
    result, found = model.evaluate(QUERIES, TRUTH), model.predict(QUERIES)
    right = np.array(["/".join(x.lineage) for x in found]) == TRUTH
    sure = np.array([x.confidence for x in found])
    worst_first = sorted(np.flatnonzero(~right), key=lambda row: -sure[row])
    assert [x.path for x in result.mistakes] == [f"image {row}" for row in worst_first] != []
    for score in result.classes:
        assert score.accuracy == pytest.approx(100 * right[np.array(TRUTH) == score.label].mean())
    least = result.thresholds[90].confidence
    assert right[sure >= least - 0.01].mean() < 0.9 <= right[sure >= least].mean()
    assert result.thresholds[90].coverage == pytest.approx(100 * np.mean(sure >= least))


@pytest.mark.parametrize("least", [0.6, 0.9, 1])
def test_an_answer_backs_off_to_the_deepest_branch_that_is_sure_enough(model, least):
    cautious = model.predict(QUERIES, min_confidence=least)
    for plain, answer in zip(model.predict(QUERIES, top=99), cautious, strict=True):
        family = sum(x.confidence for x in plain.top if x.coarse == plain.coarse)
        if plain.confidence >= least:
            assert (answer.lineage, answer.unsure) == (plain.lineage, False)
        elif round(family, 12) >= least:
            assert (answer.lineage, answer.unsure) == ((plain.coarse,), False)
            assert answer.top[0].confidence == answer.confidence == pytest.approx(family)
        else:
            assert (answer.lineage, answer.unsure) == (plain.lineage, True)
    assert least == 1 or len({(len(x.lineage), x.unsure) for x in cautious}) == 3
    with pytest.raises(InputError, match="from 0 to 1"):
        model.predict(QUERIES, min_confidence=80)


def test_the_page_stands_alone_and_shows_the_wrong_photos(knowe, tiny_encoder, tmp_path):
    write_photos(tmp_path / "train")
    test = write_photos(tmp_path / "test", seed=1)
    wrong = (test / "milk/oat/0.png").rename(test / "juice/orange/<b>&.png")
    knowe("new", "train", "--model=m", f"--encoder={tiny_encoder}")
    knowe("evaluate", "test", "--model=m", "--report=notes.txt").refused("report.html")
    out = knowe("evaluate", test, "--model=m", "--report=new/r.html", "--format=json").out
    assert [x["path"] for x in json.loads(out)["mistakes"]] == [str(wrong)]
    page = (tmp_path / "new/r.html").read_text()
    assert "&lt;b&gt;&amp;.png" in page and "<b>&" not in page and "<script" not in page
    assert str(tmp_path) not in page and tmp_path.name not in page
    assert re.findall("<h2>(.*)</h2>", page)[0] == "Worst confusions"
    first, *rest = sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(rest) == 3 and all(x.startswith("data:image/jpeg;base64,") for x in sources)
    shown = Image.open(io.BytesIO(base64.b64decode(first.split(",")[1])))
    assert np.abs(np.mean(shown, (0, 1)) - np.mean(Image.open(wrong), (0, 1))).max() < 3
