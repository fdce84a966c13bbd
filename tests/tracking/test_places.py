"""Lines and zones, against supervision's."""

import collections

import numpy as np
import pytest
import supervision as sv

from knowe_jax.errors import InputError
from knowe_jax.tracking.following import Point
from knowe_jax.tracking.places import Journey, Places


def path(centres, side=20):
    return [Point(i / 10, np.r_[x - side / 2, x + side / 2]) for i, x in enumerate(centres)]


def passings(places, centres, **options):
    journey, points = Journey(places), path(np.array(centres, float), **options)
    found = [x for start in range(0, len(points), 7) for x in journey.go(points[start:][:7])]
    return [x.what for x in found + journey.end()], journey


@pytest.mark.parametrize("seed", range(8))
def test_crossings_are_those_of_supervision(seed):
    random = np.random.default_rng(seed)
    ends = random.integers(0, 400, (2, 2))
    places, ours = Places.of([ends], []), collections.Counter()
    theirs = sv.LineZone(*(sv.Point(*x) for x in ends), triggering_anchors=[sv.Position.CENTER])
    normal, along = places.lines[0].normal, ends[1] - ends[0]
    for number in range(20):  # A third go past its ends.
        middle = ends[0] + along * random.choice([-0.3, 0.3, 0.5, 0.6, 0.7, 1.3])
        way = (normal + 0.0005 * along * random.normal()) * random.choice([-1, 1])
        centres = middle + np.linspace(-60, 61, 16)[:, None] * way
        ours.update(passings(places, centres)[0])
        for point in path(centres):
            theirs.trigger(sv.Detections(point.box[None], tracker_id=np.array([number])))
    counts = [ours[x] for x in places.lines[0].directions]
    is_out_along_normal = along[0] * normal[1] > along[1] * normal[0]
    assert sum(counts) > 5
    assert counts == [theirs.in_count, theirs.out_count][:: 1 if is_out_along_normal else -1]


@pytest.mark.parametrize("seed", range(4))
def test_a_zone_holds_what_supervisions_does(seed):
    random = np.random.default_rng(seed)
    angles = np.sort(random.uniform(0, 2 * np.pi, 9))
    corners = (
        200 + random.uniform(30, 190, (9, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    ).round()
    points = random.integers(0, 400, (500, 2)).astype(float)
    distances = Places.of([], [corners]).zones[0].distances(points)
    zone = sv.PolygonZone(corners.astype(int), triggering_anchors=[sv.Position.CENTER])
    is_in = zone.trigger(sv.Detections(np.c_[points - 5, points + 5]))
    is_clear = (distances == 0) | (distances > 1)  # Its mask has the outline's pixels too.
    assert 20 < is_in.sum() < 480 and ((distances == 0) == is_in)[is_clear].all()


@pytest.mark.parametrize("line", ["0,100,200,100", "200,100,0,100"])
def test_jitter_counts_once_and_a_return_again(line):
    places, jitter = Places.of([line], []), [98, 103] * 9
    ways = {
        (60, *jitter, 140): ["down"],
        (60, *jitter, 60): [],
        (*jitter, *jitter): [],
        (140, 60, 140): ["up", "down"],
    }
    for heights, expected in ways.items():
        assert passings(places, [(50, y) for y in heights])[0] == expected
    assert passings(Places.of(["100,0,90,200"], []), [(150, 9), (9, 9)])[0] == ["left"]


def test_a_stay_is_timed_and_jitter_at_its_edge_is_one_visit():
    places = Places.of([], ["100,0,200,0,200,50,100,50"])
    found, journey = passings(places, [(x, 20) for x in range(5, 300, 10)])
    assert found == ["in", "out"] and journey.stays == {0: pytest.approx(1)}
    assert passings(places, [(x, 20) for x in [50, *[98, 102] * 9]])[0] == ["in", "out"]


@pytest.mark.parametrize(
    ("lines", "zones", "words"),
    [
        (["1,2,3"], [], "two ends"),
        (["a,b,c,d"], [], "two ends"),
        (["0,0,nan,9"], [], "two ends"),
        ([0, 50, 90, 50], [], "two ends"),
        (["5,5,5,5"], [], "no length"),
        ([], ["0,0,9,9"], "corners"),
        ([], ["0,0,5,5,9,9"], "no area"),
        (["0,0.5,1,0.5"], [], "within one pixel"),
        (["0,540,1920,540"], [], "200 wide and 100 high"),
    ],
)
def test_a_bad_place_is_named(lines, zones, words):
    with pytest.raises(InputError, match=words):
        Places.of(lines, zones).require_within((200, 100))
