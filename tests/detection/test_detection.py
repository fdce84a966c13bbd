"""The mathematics of finding, beside plain versions and other libraries."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from knowe_jax.detection import held_out, sums
from knowe_jax.detection.anchors import Anchors
from knowe_jax.detection.boxes import Detections, box_iou, boxes_around
from knowe_jax.detection.detector import Recipe
from knowe_jax.detection.pooling import pooled
from knowe_jax.detection.tiles import Proposals

NONE = np.zeros((0, 4))


@pytest.mark.parametrize("seed", range(3))
def test_rings_are_the_means_of_a_finely_drawn_picture(seed):
    random, grid, fine = np.random.default_rng(seed), 8, 40
    maps = random.normal(3, 1, (grid, grid, 2)).astype(np.float32)
    centre, sides = random.integers(4, 12, 2) / 2, random.integers(2, 6, 2)
    pixels = maps.repeat(fine, 0).repeat(fine, 1)
    places = (np.stack(np.meshgrid(*[np.arange(grid * fine)] * 2), -1) + 0.5) / fine
    core, whole, wide = (
        (abs(places - centre) < x / 2).all(2) for x in (sides / 2, sides, 1.3 * sides + 1)
    )
    found = pooled(maps, boxes_around(centre[None], sides[None]) / grid)
    for ring, mask in zip(found, (core, whole & ~core, wide & ~whole), strict=True):
        np.testing.assert_allclose(ring[0], pixels[mask].mean(0), rtol=0.02)


def test_anchors_cover_the_taught_shapes_and_score_as_any_box_does():
    random = np.random.default_rng(0)
    taught = boxes_around(np.full((3, 2), 0.5), np.array([[0.1, 0.1], [0.6, 0.15], [0.05, 0.3]]))
    anchors, maps = Anchors(taught, 24), random.normal(size=(24, 24, 3)).astype(np.float32)
    moved = np.repeat(taught, 20, 0) + np.tile(random.uniform(-0.2, 0.2, (60, 2)), 2)
    assert box_iou(moved, anchors.boxes).max(1).min() > 0.6
    inside = ((anchors.boxes > 0) & (anchors.boxes < 1)).all(1)
    expected = sum(x[:, ring] for ring, x in enumerate(pooled(maps, anchors.boxes[inside])))
    np.testing.assert_allclose(anchors.scores(maps)[inside], expected, atol=1e-3)


def test_the_sums_of_photos_give_the_ridge_of_scikit_learn():
    random, seen = np.random.default_rng(0), []
    marks = sums.Marks(np.array([[0.3, 0.3, 0.7, 0.7]]), NONE)
    for _ in range(3):
        boxes = marks.objects + random.normal(0, 0.05, (30, 4))
        seen.append(Proposals(None, boxes, random.normal(size=(30, 5)), None, None))
    weights = sums.solved(sum(sums.proposal_sums(x, marks) for x in seen), 0.3)[:, 0]
    rows = np.c_[np.concatenate([x.vectors for x in seen]), np.ones(90)]
    ious = box_iou(np.concatenate([x.boxes for x in seen]), marks.objects)[:, 0]
    peer = Ridge(0.3, fit_intercept=False).fit(rows, ((ious - 0.4) / 0.3).clip(0, 1))
    np.testing.assert_allclose(weights, peer.coef_, atol=1e-5)


def test_proposals_are_loosened_as_the_taught_boxes_are():
    centres = np.stack(np.meshgrid(*[np.arange(0.1, 1, 0.2)] * 2), -1).reshape(-1, 2)
    tight, loose = (boxes_around(centres, np.full((25, 2), x)) for x in (0.1, 0.15))
    own = sums.side_sums(Proposals(None, tight, None, None, None), sums.Marks(loose, NONE))
    assert np.diag(box_iou(sums.corrected(tight, sums.solved(own, 1)), loose)).min() > 0.9


def tally(right, wrong, boxes=100):
    """Of true and false detections at these scores."""
    objects = np.arange(boxes)[:, None] * 2 + np.array([0, 0, 1, 1])
    found = np.r_[objects[: len(right)], -objects[: len(wrong)] - 5]
    return held_out.tally(Detections(found, np.r_[right, wrong], 0), objects)


@pytest.mark.parametrize(
    ("found", "recipe"),
    [
        ((90, 90, 90, 90), (1, False)),
        ((60, 88, 90, 91), (2, False)),
        ((60, 90, 70, 93), (1, True)),
        ((60, 70, 70, 93), (2, True)),
    ],
)
def test_the_cheapest_recipe_that_is_about_as_good_is_kept(found, recipe):
    tallies = np.array([tally([0.8] * count, [0.2] * 50) for count in found])
    assert held_out.chosen(2, tallies, 100, True).recipe == Recipe(*recipe)


@pytest.mark.parametrize(("true", "false"), [(0.35, 0.15), (0.9, 0.65)])
def test_the_threshold_lies_between_the_true_and_the_false(true, false):
    choice = held_out.chosen(2, np.array([tally([true] * 80, [false] * 90)] * 4), 100, True)
    assert false < choice.threshold < true and (choice.right, choice.wrong) == (80, 0)


@pytest.mark.parametrize(
    ("share", "pixels", "zoom"),
    [(0.3, 4000, 2), (0.03, 4000, 4), (0.005, 4000, 8), (0.005, 640, 2)],
)
def test_it_zooms_until_objects_can_be_seen_if_the_photos_have_the_pixels(share, pixels, zoom):
    assert held_out.zoom_for(np.array([[0, 0, share, share]]), pixels, 24) == zoom
