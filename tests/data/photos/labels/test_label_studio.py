"""Label Studio's projects, which may have several controls."""

import json

import pytest
from support import touch

from knowe_jax import Manifest
from knowe_jax.data.photos.labels.finding import Purpose, labelled

PLACE = {"x": 10, "y": 10, "width": 20, "height": 30}
BALL = "label", PLACE | {"rectanglelabels": ["ball"]}
NOSE = "label", {"x": 5, "y": 5, "width": 0.3, "keypointlabels": ["nose"]}
CAT = "kind", {"choices": ["cat"]}


def read(folder, *tasks, whole=False):
    """Each task is its annotations, or the controls and values of its only one."""
    records = []
    for number, own in enumerate(tasks):
        results = [{"from_name": x[0], "value": x[1]} for x in own if isinstance(x, tuple)]
        annotations = [{"id": 1, "result": results}] if results else own
        records.append({"data": {"image": f"{number}.jpg"}, "annotations": annotations})
    touch(folder, [f"{x}.jpg" for x in range(len(tasks))])
    (folder / "a.json").write_text(json.dumps(records))
    (found,) = labelled(Manifest(folder, whole=whole), Purpose(takes_boxes=True))
    skipped = {x.things.split()[0]: len(y) for x, y in found.files.account.skipped.items()}
    return [(x.path.stem, str(x.label), bool(x.box)) for x in found.rows], skipped


def test_a_photos_choice_is_its_class_unless_there_are_boxes(tmp_path):
    assert read(tmp_path, [NOSE, CAT]) == ([("0", "cat", False)], {"points": 1})
    assert read(tmp_path, [("label", PLACE), CAT])[0] == [("0", "cat", False)]
    assert read(tmp_path, [BALL, CAT], [CAT]) == ([("0", "ball", True)], {"attributes": 2})
    assert read(tmp_path, [BALL, NOSE, CAT], whole=True)[0] == [("0", "cat", False)]


def test_a_plain_rectangle_has_the_class_of_its_first_choice(tmp_path):
    choices = [(x, PLACE | {"choices": [x]}) for x in ("ball", "new")]
    assert read(tmp_path, [("box", PLACE), *choices]) == ([("0", "ball", True)], {"attributes": 2})


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        ([], "rows"),
        ([{"id": 2, "result": [], "was_cancelled": True}], "rows"),
        ([("box", PLACE)], "rows"),
        ([("label", {"vertices": [], "vectorlabels": ["ball"]})], "shapes"),
        ([("label", BALL[1] | {"width": 0})], "shapes"),
    ],
)
def test_only_a_task_that_was_submitted_without_shapes_is_empty(tmp_path, task, reason):
    rows, skipped = read(tmp_path, [BALL], [{"id": 3, "result": []}], task)
    assert rows == [("1", "", True), ("0", "ball", True)] and skipped == {reason: 1}
