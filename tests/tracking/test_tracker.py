"""The tracker on drawn scenes, with a detector that goes by colour."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from tracking_support import SIZE, frames, passing, sprite

from knowe_jax.detection.boxes import box_iou
from knowe_jax.tracking.matching import colours_in
from knowe_jax.tracking.pace import Pace
from knowe_jax.tracking.templates import correlations, located
from knowe_jax.tracking.tracker import Look, Tracker

RED, BLUE = sprite((240, 30, 30)), sprite((30, 30, 240), seed=1)


def blobs_in(image):
    pixels = np.asarray(image, int)
    labels = [ndimage.label(pixels[..., x] - pixels[..., 1] > 90)[0] for x in (0, 2)]
    spans = [x for own in labels for x in ndimage.find_objects(own)]
    return np.reshape([(x.start, y.start, x.stop, y.stop) for y, x in spans], (-1, 4)).astype(float)


def tracked(images, rate=10, detect=blobs_in):
    """Return the paths of the confirmed tracks, and the number of looks."""
    pace, tracker, paths, looks, images = Pace(0.15), Tracker(), {}, 0, [*images]

    def note(tracks):
        for track in (x for x in tracks if x.is_confirmed):
            paths.setdefault(track, []).extend(track.take_path())

    for number, image in enumerate(images):
        pace.add(seconds := number / rate, grey := image.convert("L"))
        if pace.is_due(seconds) or image is images[-1]:
            if (stretch := pace.cut(seconds, grey)).has_changed:
                boxes, looks = detect(image), looks + 1
                look = Look(boxes, np.full(len(boxes), 1.5), colours_in(image, boxes))
            note(tracker.update(stretch.steps, look))
    note(tracker.finish())
    for path in paths.values():
        assert (np.diff([x.seconds for x in path]) > 0).all()
    return [*paths.values()], looks


def test_correlations_are_pearsons():
    random = np.random.default_rng(0)
    template, window = random.uniform(0, 255, (6, 6)), random.uniform(0, 255, (12, 12))
    views = np.lib.stride_tricks.sliding_window_view(window, (6, 6)).reshape(49, 36)
    expected = np.corrcoef(template.ravel(), views)[0, 1:].reshape(7, 7)
    np.testing.assert_allclose(correlations(template[None], window[None])[0], expected, atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_a_shift_is_found_within_a_pixel(seed):
    random = np.random.default_rng(seed)
    ground = Image.fromarray(random.integers(0, 255, (40, 40), "u1")).resize((240, 240))
    shift, box = (
        random.integers(-9, 10, 2),
        np.tile(random.integers(0, 150, 2), 2) + np.r_[0, 0, 50, 40],
    )
    before, after = (ground.crop((*x, *x + 200)) for x in (np.r_[20, 20], 20 - shift))
    guesses, _ = located([before], box[None], after, np.zeros((1, 2)))
    assert np.abs(guesses - shift).max() < 2  # It may have moved partly out of the frame.
    (found,), (fit,) = located([before], box[None], after, guesses)
    assert np.abs(found - shift).max() < 1 and fit > 0.8


@pytest.mark.parametrize(("speed", "rate"), [(30, 10), (80, 10), (250, 25), (40, 1)])
def test_things_that_pass_each_other_keep_their_tracks_in_every_frame(speed, rate):
    ways = passing(20, 0.5, speed), passing(52, 0.5, -speed)
    paths, looks = tracked(frames([(RED, ways[0]), (BLUE, ways[1])], 1 + 230 / speed, rate), rate)
    assert len(paths) == 2 and looks <= 9
    for path, way in zip(sorted(paths, key=lambda x: x[0].box[1]), ways, strict=True):
        boxes, truths = np.array([x.box for x in path]), [way(x.seconds) for x in path]
        truths = np.c_[truths, np.add(truths, 28)].clip(0, SIZE * 2)
        assert np.median(np.diag(box_iou(boxes.clip(0, SIZE * 2), truths))) > 0.8
        assert np.ptp(boxes[:, 0]) > 120


def test_like_things_in_a_row_are_each_counted():
    things = [(RED, passing(40, start / 2, 100)) for start in range(12)]
    paths, looks = tracked(frames(things, 8.5))
    assert len(paths) == 12 and looks < 16


def test_a_thing_keeps_its_track_behind_a_pillar():
    paths, _ = tracked(frames([(RED, passing(40, 0, 50))], 5, cover=(70, 0, 130, 128)))
    assert len(paths) == 1 and np.ptp([x.box[0] for x in paths[0]]) > 170


def test_a_thing_that_waits_keeps_its_track_and_costs_no_looks():
    def way(seconds):
        return -30 + 80 * (min(seconds, 1.5) + max(seconds - 31.5, 0)), 40

    paths, looks = tracked(frames([(RED, way)], 34))
    assert len(paths) == 1 and looks <= 7


def test_a_missed_look_keeps_the_track_and_a_false_find_makes_none():
    calls = iter(range(99))

    def detect(image):
        return np.array([[150.0, 90, 180, 120]]) if next(calls) == 3 else blobs_in(image)

    paths, looks = tracked(frames([(RED, passing(20, 0, 15))], 15), detect=detect)
    assert looks > 6 and len(paths) == 1 and np.ptp([x.box[0] for x in paths[0]]) > 170
