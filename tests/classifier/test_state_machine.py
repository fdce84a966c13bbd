"""Any sequence of changes, beside a plain dictionary of photos."""

import functools
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from support import unit

from knowe_jax import Classifier, InputError
from knowe_jax.classifier.embedding import texts as reading
from knowe_jax.encoders.pretrained import open_encoder

DIM = 32  # That of the tiny SigLIP.
RANDOM = np.random.default_rng(0)
# Eleven photos never make two centroids, whose places would depend on the order of the lessons.
PHOTOS = (
    RANDOM.normal(size=(4, DIM))[np.arange(11) % 4] + RANDOM.normal(size=(11, DIM)) / 2
).astype("f")
QUERIES = PHOTOS + RANDOM.normal(size=PHOTOS.shape) / 4
PATHS = [("A",), ("B",), ("A", "c"), ("A", "d"), ("B", "c"), ("A", "c", "e"), ("F", "g")]

paths = st.sampled_from(PATHS)
lessons = st.dictionaries(st.integers(0, len(PHOTOS) - 1), paths, max_size=7)
# In a list of names, a class above another is only its heading.
lists = st.sets(paths, max_size=3).map(lambda listed: listed - headings(listed))


class Plain(NamedTuple):
    """`is_exact` until a class with photos is dropped, whose scatter cannot be taken out."""

    photos: dict
    listed: frozenset
    is_exact: bool = True

    @property
    def taught(self):
        return {*self.photos.values(), *self.listed}

    @property
    def counts(self):
        classes = {x[: n + 1] for x in self.taught for n in range(len(x))}
        return {x: list(self.photos.values()).count(x) for x in classes}


def headings(listed):
    return {x for x in listed for other in listed if other != x and is_within(other, x)}


def whole(path):
    return "/" + "/".join(path)


def is_within(path, branch):
    return path[: len(branch)] == branch


def arguments(photos, listed):
    given = (PHOTOS[list(photos)], [whole(x) for x in photos.values()]) if photos else ()
    return given, {"names": [whole(x) for x in sorted(listed)] or None, "force": True}


class Catalogue(RuleBasedStateMachine):
    def __init__(self, encoder, takes_photos):
        super().__init__()
        self.encoder, self.takes_photos = encoder, takes_photos
        self.scratch = tempfile.TemporaryDirectory()
        self.past, self.future = [], []

    def teardown(self):
        self.scratch.cleanup()

    def allowed(self, photos, listed):
        return photos if self.takes_photos else {}, frozenset(listed if self.encoder else ())

    def made(self, photos, listed):
        given, options = arguments(photos, listed)
        model = Classifier.new(*given, encoder=self.encoder, **options)
        for path in headings(listed):
            model = model.teach(names=[whole(path)], force=True)
        return model

    def change(self, call, plain):
        if not plain.taught:
            with pytest.raises(InputError, match="all that the model knows"):
                call()
            return
        model = call()
        if len(model.history) > len(self.model.history):
            self.past, self.future = [*self.past, (self.model, self.plain)], []
        else:
            assert plain[:2] == self.plain[:2]
        self.model, self.plain = model, plain

    @initialize(photos=lessons, listed=lists)
    def new(self, photos, listed):
        self.plain = Plain(*self.allowed({0: PATHS[2]} | photos, listed or {PATHS[1]}))
        self.model = self.made(*self.plain[:2])

    @rule(photos=lessons, listed=lists, add=st.sampled_from([True, True, True, False]))
    def teach(self, photos, listed, add):
        photos, listed = self.allowed(photos, listed)
        if photos or listed:
            old = self.plain.photos
            kept = {k: x for k, x in old.items() if add or k in photos or x not in photos.values()}
            plain = Plain(
                kept | photos, self.plain.listed | listed, self.plain.is_exact and kept == old
            )
            given, options = arguments(photos, listed)
            self.change(lambda: self.model.teach(*given, add=add, **options), plain)

    @rule(data=st.data(), new=paths)
    def move_or_merge(self, data, new):
        old = data.draw(st.sampled_from(sorted(self.plain.counts)))
        if is_within(new, old):
            return

        def renamed(x):
            return new + x[len(old) :] if is_within(x, old) else x

        photos = {k: renamed(x) for k, x in self.plain.photos.items()}
        plain = self.plain._replace(
            photos=photos, listed=frozenset(map(renamed, self.plain.listed))
        )
        merge = new in self.plain.counts
        self.change(lambda: self.model.move(whole(old), whole(new), merge, force=True), plain)

    @rule(data=st.data())
    def forget(self, data):
        gone = data.draw(st.sampled_from(sorted(self.plain.counts)))
        photos = {k: x for k, x in self.plain.photos.items() if not is_within(x, gone)}
        listed = frozenset(x for x in self.plain.listed if not is_within(x, gone))
        plain = Plain(photos, listed, self.plain.is_exact and photos == self.plain.photos)
        self.change(lambda: self.model.forget(whole(gone)), plain)

    @precondition(lambda self: self.plain.photos)
    @rule(data=st.data())
    def take_back(self, data):
        rows = data.draw(st.lists(st.sampled_from(sorted(self.plain.photos)), min_size=1))
        photos = {k: x for k, x in self.plain.photos.items() if k not in rows}
        self.change(
            lambda: self.model.forget_photos(PHOTOS[rows]), self.plain._replace(photos=photos)
        )

    @rule(photos=lessons, listed=lists, is_copy=st.booleans())
    def pool(self, photos, listed, is_copy):
        """The other model has other photos, or all of ours too."""
        ours = self.plain.photos
        photos = {k: x for k, x in photos.items() if k not in ours} | (ours if is_copy else {})
        photos, listed = self.allowed(photos, listed)
        if photos or listed:
            is_exact = self.plain.is_exact and not (is_copy and ours)
            plain = Plain(ours | photos, self.plain.listed | listed, is_exact)
            self.change(lambda: self.model.pooled(self.made(photos, listed), force=True), plain)

    @rule(is_undo=st.booleans())
    def undo_or_redo(self, is_undo):
        source, target = (self.past, self.future) if is_undo else (self.future, self.past)
        step = self.model.undo if is_undo else self.model.redo
        if not source:
            with pytest.raises(InputError, match="nothing to"):
                step()
            return
        target.append((self.model, self.plain))
        (expected, self.plain), self.model = source.pop(), step()
        assert self.model.predict(QUERIES) == expected.predict(QUERIES)

    @rule()
    def save_and_load(self):
        self.model.save(folder := Path(self.scratch.name), overwrite=True)
        before, self.model = self.model, Classifier.load(folder)
        assert self.model.predict(QUERIES) == before.predict(QUERIES)
        assert self.model.history == before.history

    @invariant()
    def it_counts_and_answers_as_if_taught_at_once(self):
        assert self.model.photo_counts == self.plain.counts
        answers = self.model.predict(QUERIES, top=99)
        assert all(sum(x.confidence for x in answer.top) == pytest.approx(1) for answer in answers)
        sums, columns = self.model._state.sums, self.model._state.columns
        assert len(sums.owners) == len(set(self.plain.photos.values()))
        for column, count, mean in zip(sums.owners, sums.counts, sums.means, strict=True):
            rows = [k for k, x in self.plain.photos.items() if x == columns[column]]
            expected = np.r_[len(rows), unit(PHOTOS[rows]).mean(0)]
            np.testing.assert_allclose(np.r_[count, mean], expected, atol=1e-4)
        if self.plain.is_exact:
            at_once = self.read_alike(self.made(*self.plain[:2])).predict(QUERIES, top=99)
            for ours, theirs in zip(answers, at_once, strict=True):
                chances = [{x.lineage: x.confidence for x in y.top} for y in (ours, theirs)]
                for path in self.plain.counts:
                    assert chances[0].get(path, 0) == pytest.approx(
                        chances[1].get(path, 0), abs=2e-3
                    )

    def read_alike(self, other):
        """A class that was moved keeps what its old name meant, so `other` is given that too."""
        if self.encoder:
            vectors = other._state.name_vectors
            for label, column in other._state.column_of.items():
                vectors[column] = self.model._state.name_vectors[self.model._state.column_of[label]]
        return other


@pytest.mark.parametrize(("names", "photos"), [(False, True), (True, False), (True, True)])
def test_a_model_follows_a_plain_dictionary(names, photos, tiny_siglip, monkeypatch):
    def embed_texts(_, texts):
        return np.stack([np.random.default_rng(list(x.encode())).normal(size=DIM) for x in texts])

    monkeypatch.setattr(reading, "embed_texts", embed_texts)
    encoder = open_encoder(str(tiny_siglip))
    monkeypatch.setattr("knowe_jax.classifier.lessons.first.open_encoder", lambda *_: encoder)
    # The stand-in for the text tower is as wide as the embeddings.
    monkeypatch.setattr(Classifier, "new", functools.partial(Classifier.new, texture=False))
    options = settings(
        max_examples=12,
        stateful_step_count=20,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],  # Shrinking a failure takes many minutes.
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(
        lambda: Catalogue(tiny_siglip if names else None, photos), settings=options
    )
