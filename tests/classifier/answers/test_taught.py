"""A taught photo is answered as it was taught, and the photos to label next."""

import json

import numpy as np
import pytest
from owlvit_support import scene
from PIL import Image
from support import COLOURS, picture, write_photos

from knowe_jax import Classifier
from knowe_jax.classifier.answers.suggesting import covering

ORANGE = COLOURS["juice/orange"]


@pytest.fixture
def shop(knowe, tmp_path, tiny_encoder):
    knowe(
        "new", write_photos(tmp_path / "photos", count=5), "--model=m", f"--encoder={tiny_encoder}"
    )
    return lambda *arguments: knowe(*arguments, "--model=m")


def test_predict_gives_the_taught_class_and_evaluate_the_heads(shop, tmp_path):
    (folder := tmp_path / "more/milk/oat").mkdir(parents=True)
    picture(99, ORANGE).save(folder / "a.png")
    Image.open(folder / "a.png").save("copy.bmp")
    shop("teach", "more")
    answer = json.loads(shop("predict", "copy.bmp", "--format=jsonl", "--min-confidence=0.9").out)
    assert (answer["label"], answer["taught"], answer["unsure"]) == ("oat", True, False)
    assert [x["label"] for x in answer["top"][:2]] == ["oat", "orange"]
    assert " taught " in shop("predict", "copy.bmp").out
    answer = json.loads(shop("predict", "copy.bmp", "--format=jsonl", "--within=juice").out)
    assert (answer["label"], answer["taught"]) == ("orange", False)
    assert json.loads(shop("evaluate", "more", "--format=json").out)["taught_accuracy"] == 0


def test_find_gives_the_taught_boxes_and_what_they_leave_open(shop):
    places = [[20, 20, 60, 70], [110, 30, 150, 80], [20, 90, 60, 140]]
    photo = scene([(box, ORANGE) for box in places])
    model = Classifier.load("m").teach(photo, ["can", None], boxes=places[:2])
    taught, *rest = model.find(photo, min_objectness=0.01)
    assert (taught.label, taught.taught, [*taught.box]) == ("can", True, places[0])
    assert not any(x.taught or np.allclose(x.box, places[1], atol=4) for x in rest)
    assert not any(x.taught for x in model.find(photo, words="thing"))
    model = model.teach(photo, ["can"], boxes=places[2:], replace_boxes=True)
    assert [[*x.box] for x in model.find(photo) if x.taught] == places[2:]
    assert model.photo_counts["can",] == 1


def test_an_object_that_was_taught_with_a_loose_box_is_found_once(shop):
    tight, loose = [40, 40, 80, 90], [25, 25, 100, 110]
    photo = scene([(tight, ORANGE)])
    model = Classifier.load("m").teach(scene([(tight, ORANGE)], seed=1), ["can"], boxes=[tight])
    assert np.allclose(model.find(photo)[0].box, tight, atol=6)
    model = model.teach(photo, ["can"], boxes=[loose])
    assert [[*x.box] for x in model.find(photo)] == [loose]


def test_people_see_no_doubled_slash_and_a_move_goes_by_its_kind(shop, tmp_path):
    assert "Renamed milk/oat to milk › Milk 1/2 l" in shop("move", "oat", "Milk 1//2 l").out
    shop("move", "orange", "milk/Milk 1//2 l").refused("Milk 1/2 l exists")
    assert "Merged juice/orange into" in shop("move", "orange", "Milk 1//2 l", "--merge").out
    assert "Moved" in shop("move", "juice/plain", "tea/").out
    write_photos(tmp_path / "test", ["milk/oat"], seed=1)
    scored = shop("evaluate", "test", "--report=r.html")
    shown, page = shop("info").out + shop("evaluate").out, (tmp_path / "r.html").read_text()
    assert "rename" in shown and "merge" in shown and "//" not in shown + scored.out
    assert "Milk 1/2 l" in page and "1//2" not in page.replace("<wbr>", "")


def test_the_next_photos_are_one_of_each_new_thing(shop, tmp_path):
    for name, colour in {"green": (20, 220, 20), "black": (20, 20, 20), "known": ORANGE}.items():
        (tmp_path / "pile").mkdir(exist_ok=True)
        for number in range(4):
            picture([5, number], colour).save(tmp_path / f"pile/{name}-{number}.png")
    chosen = shop("discover", "pile", "photos", "--next=2").out.split()
    assert sorted(x[5:10] for x in chosen) == ["black", "green"]
    assert len(shop("discover", "pile", "photos", "--next=99").out.split()) == 12
    shop("discover", "photos", "--next=1").refused("taught already")
    shop("discover", "pile", "--next=0").refused("1 to 1,000")


@pytest.mark.parametrize("seed", range(3))
def test_each_choice_is_the_one_that_brute_force_makes(seed):
    points = np.random.default_rng(seed).normal(size=(30, 5))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    centres, rows = [0.8 * points[0]], covering(points, 0.8 * points[:1], 6)

    def cost(own):
        return sum(min(np.sum((x - y) ** 2) for y in own) for x in points)

    for row in rows:
        best = min(cost([*centres, x]) for x in points)
        centres.append(points[row])
        assert cost(centres) == pytest.approx(best)
