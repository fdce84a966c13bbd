"""Any sequence of changes to boxes, bursts and clips, beside a plain dictionary of them."""

import collections
import itertools
import tempfile
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from owlvit_support import assert_same_sums, scene
from PIL import Image
from support import picture, unit, write_video

from knowe_jax import Classifier
from knowe_jax.classifier.state.scenes import COMMON
from knowe_jax.data.photos.crops import cut_out
from knowe_jax.data.photos.videos.clips import frames_of
from knowe_jax.heads.tree.classes import Classes


class Item(NamedTuple):
    file: str
    seconds: int | str = ""
    box: tuple = ()

    @property
    def photo(self):
        return self._replace(box=())


PLACES = [(10, 10, 50, 60), (70, 20, 110, 70)]
BURST = [Item(f"shot-{number}.png") for number in range(3)]
FRAMES = [Item("clip.mp4", seconds) for seconds in range(4)]
BOXES = [Item(f"tray-{number}.png", "", box) for number in range(3) for box in PLACES]
ITEMS = [*BURST, *FRAMES, *BOXES]

labels = st.sampled_from("abc")
lessons = st.dictionaries(st.sampled_from(ITEMS), labels, min_size=1, max_size=5)


def write_files(root):
    """Return each item's picture."""
    colours = iter([*itertools.product((20, 235), repeat=3), (20, 128, 235), (128, 235, 20)])
    for seed, item in enumerate(BURST):
        picture(seed, (150, 60, 170)).save(root / item.file)
    write_video(root / "clip.mp4", [picture(0, next(colours)) for _ in FRAMES], rate=1)
    for number in range(3):
        scene([(box, next(colours)) for box in PLACES], seed=number).save(
            root / f"tray-{number}.png"
        )
    return [
        *(Image.open(root / item.file) for item in BURST),
        *(frame.image(None) for frame in frames_of(root / "clip.mp4", 1)),
        *(cut_out(Image.open(root / item.file), item.box) for item in BOXES),
    ]


class Workshop(RuleBasedStateMachine):
    """`plain` has each item's class. The finder is exact until a class of a mixed photo goes."""

    def __init__(self, root, first, features):
        super().__init__()
        self.root, self.first, self.features = root, first, features
        self.model, self.plain, self.is_exact, self.past = first, {}, True, []

    def manifest(self, lesson):
        rows = (
            ",".join(map(str, (x.file, y, x.seconds, *(x.box or [""] * 4))))
            for x, y in lesson.items()
        )
        (path := self.root / "lesson.csv").write_text(
            "\n".join(["path,label,seconds,left,top,right,bottom", *rows])
        )
        return path

    def change(self, model, plain, has_forgotten=False):
        if len(model.history) > len(self.model.history):
            self.past.append((self.plain, self.is_exact))
        else:
            assert plain == self.plain
        if has_forgotten:
            self.is_exact &= (COMMON, "patches") not in self.model._state.scenes.sums
        self.model, self.plain = model, plain

    @rule(lesson=lessons, add=st.sampled_from([True, True, True, False]))
    def teach(self, lesson, add):
        kept = {x: y for x, y in self.plain.items() if add or y not in lesson.values()}
        model = self.model.teach(self.manifest(lesson), add=add, restore={*lesson.values()})
        self.change(model, kept | lesson, not add)

    @rule(label=labels)
    def teach_the_whole_clip(self, label):
        self.change(
            self.model.teach(self.root / "clip.mp4", [label]),
            self.plain | dict.fromkeys(FRAMES, label),
        )

    @precondition(lambda self: self.plain)
    @rule(data=st.data())
    def take_back(self, data):
        photos = {
            x.photo for x in data.draw(st.lists(st.sampled_from(sorted(self.plain)), min_size=1))
        }
        model = self.model.forget_photos(self.manifest(dict.fromkeys(photos, "any")))
        self.change(model, {x: y for x, y in self.plain.items() if x.photo not in photos})

    @precondition(lambda self: self.plain)
    @rule(data=st.data())
    def forget(self, data):
        gone = data.draw(st.sampled_from(sorted({*self.plain.values()})))
        self.change(
            self.model.forget(gone), {x: y for x, y in self.plain.items() if y != gone}, True
        )

    @precondition(lambda self: self.plain and {*self.plain.values()} != {*"abc"})
    @rule(data=st.data())
    def rename(self, data):
        old, new = (
            data.draw(st.sampled_from(sorted({*self.plain.values()}))),
            min({*"abc"} - {*self.plain.values()}),
        )
        self.change(
            self.model.move(old, new), {x: new if y == old else y for x, y in self.plain.items()}
        )

    @precondition(lambda self: self.past)
    @rule()
    def undo(self):
        self.model, (self.plain, self.is_exact) = self.model.undo(), self.past.pop()

    @rule()
    def save_and_load(self):
        self.model.save(folder := tempfile.mkdtemp(dir=self.root))
        before, self.model = self.model, Classifier.load(folder)
        assert self.model._contents.revision == before._contents.revision

    @invariant()
    def the_sums_hold_each_item_once_with_its_weight(self):
        state, counts = self.model._state, collections.Counter(self.plain.values())
        assert (
            self.model.photo_counts
            == {(x,): y for x, y in counts.items()} | self.first.photo_counts
        )
        weights, classes = (
            dict(zip(state.ledger.photos, state.ledger.weights, strict=True)),
            Classes.of(state.sums),
        )
        for label in counts:
            own = {x: weights[self.features[x][0]] for x, y in self.plain.items() if y == label}
            total, column = (
                sum(y * self.features[x][1] for x, y in own.items()),
                state.column_of[label,],
            )
            assert classes.counts[column] == pytest.approx(sum(own.values()), abs=1e-4)
            np.testing.assert_allclose(
                classes.counts[column] * classes.means[column], total, atol=1e-4
            )
            frames = [weight for item, weight in own.items() if item in FRAMES]
            assert frames == pytest.approx([1 / max(len(frames), 1)] * len(frames), abs=0.05)

    @invariant()
    def the_finder_has_just_these_boxes(self):
        boxes, scenes = {x: y for x, y in self.plain.items() if x.box}, self.model._state.scenes
        stored = [(x.corners, *x.label) for own in scenes.photos.values() for x in own.boxes]
        assert sorted(stored) == sorted((x.box, y) for x, y in boxes.items())
        assert self.model.boxed_photos == len({x.file for x in boxes})
        if boxes and self.is_exact:
            assert_same_sums(self.model, self.first.teach(self.manifest(boxes)))


def test_boxes_bursts_and_clips_follow_a_plain_dictionary(tiny_encoder, tmp_path):
    pictures, first = (
        write_files(tmp_path),
        Classifier.new([scene([])], ["ground"], encoder=tiny_encoder),
    )
    digests = first.teach(pictures, ["all"] * len(ITEMS))._state.ledger.photos[1:]
    features = dict(zip(ITEMS, zip(digests, unit(first.embed(pictures)), strict=True), strict=True))
    options = settings(
        max_examples=15,
        stateful_step_count=15,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],  # Shrinking a failure takes many minutes.
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Workshop(tmp_path, first, features), settings=options)
