import numpy as np
import pytest
from support import clustered_arrays, picture, write_photos

from knowe_jax import Classifier, InputError
from knowe_jax.classifier.answers import clustering

ARRAYS = clustered_arrays(dim=48, train=6, test=20)
POOL, TRUTH = ARRAYS["test_features"], ARRAYS["test_labels"]


@pytest.fixture(scope="module")
def model():
    taught = ARRAYS["train_labels"] < 6
    labels = [f"c{x % 3}/f{x}" for x in ARRAYS["train_labels"][taught]]
    return Classifier.new(ARRAYS["train_features"][taught], labels)


@pytest.mark.parametrize("at_once", [3000, 50])
def test_each_untaught_class_is_one_group_under_its_parent(model, monkeypatch, at_once):
    monkeypatch.setattr(clustering, "_AT_ONCE", at_once)
    found = model.discover(POOL)
    groups = {(*{*TRUTH[list(x.rows)].tolist()}, *x.parent) for x in found.groups}
    assert groups == {(6, "c0"), (7, "c1"), (8, "c2")} and len(found.groups) == 3
    assert len(found.known) > 100 and TRUTH[list(found.known)].max() < 6
    rows = [*found.known, *found.ungrouped, *(row for x in found.groups for row in x.rows)]
    assert sorted(rows) == list(range(len(POOL)))


def test_a_few_photos_each_of_known_classes_are_set_aside_and_make_no_group(model):
    known = np.concatenate([POOL[x == TRUTH][:3] for x in range(4)])
    found = model.discover(np.r_[known, POOL[TRUTH == 7][:10]])
    assert [sorted(x.rows) for x in found.groups] == [[*range(12, 22)]]
    assert found.known == (*range(12),)


def test_small_and_odd_piles(model, monkeypatch, tmp_path):
    assert [len(x.rows) for x in model.discover(POOL[TRUTH == 7][:8]).groups] == [8]
    assert model.discover(POOL[TRUTH == 7][:3]).ungrouped == (0, 1, 2)
    assert not model.discover(np.random.default_rng(0).normal(size=(8, 48))).groups
    monkeypatch.setattr(clustering, "_AT_ONCE", 50)
    copies = model.discover(np.tile(POOL[TRUTH == 7][0], (120, 1)))
    assert [len(x.rows) for x in copies.groups] == [120]
    with pytest.raises(InputError, match="no photos to save"):
        copies.save(tmp_path)


def test_renamed_groups_can_be_taught_and_the_originals_stay(knowe, tiny_encoder, tmp_path):
    write_photos(tmp_path / "known", ["juice/orange", "juice/plain"], count=5)
    pile = write_photos(tmp_path / "pile", ["juice/orange", "milk/plain"], count=7, seed=1)
    for number in range(6):
        picture(number, (20, 250, 20)).save(pile / f"{number}.png")
    (pile / "broken.jpg").write_text("no photo")
    before = {path: path.read_bytes() for path in pile.rglob("*.*")}
    knowe("new", "known", "--model=m", f"--encoder={tiny_encoder}")
    outcome = knowe("discover", "pile", "--model=m", "--out=next")
    assert outcome.status == 2 and "broken.jpg" in outcome.err and "Groups: 2" in outcome.out
    assert before == {path: path.read_bytes() for path in pile.rglob("*.*")}
    assert (tmp_path / "next/index.html").read_text().count("data:image/jpeg") >= 10
    knowe("discover", "pile", "--model=m", "--out=next").refused("is not empty")

    group = next((tmp_path / "next").rglob("group-01"))
    assert {path.read_bytes() for path in group.iterdir()} <= set(before.values())
    group.rename(group.with_name("new"))
    taught = knowe("teach", "next", "--model=m")
    assert "new from" in taught.out and "group" not in taught.out and "group-02" in taught.err
