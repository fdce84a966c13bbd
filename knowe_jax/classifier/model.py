"""`Classifier`: fit it on coarse classes, teach it fine ones, and ask it."""

import functools
import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, final

import numpy as np

from knowe_jax.classifier import snapshot
from knowe_jax.classifier.answers import Evaluation, Prediction, evaluation, prediction
from knowe_jax.classifier.folder import (
    Contents,
    holds_model,
    read_model,
    require_model,
    write_model,
)
from knowe_jax.classifier.head_choice import HeadChoice
from knowe_jax.classifier.inputs import (
    Images,
    Labels,
    child_counts,
    gather,
    gather_labelled,
    labelled_features,
)
from knowe_jax.classifier.snapshot import Change, Snapshot
from knowe_jax.encoders.pretrained import open_encoder
from knowe_jax.encoders.view import View
from knowe_jax.errors import InputError, UnreadablePhoto, all_readable, first_few
from knowe_jax.heads import teaching
from knowe_jax.heads.head import Head
from knowe_jax.numerics import PyTree
from knowe_jax.report.results import encoder_folder_of_run
from knowe_jax.runtime.progress import log
from knowe_jax.storage.files import locked
from knowe_jax.storage.paths import user_path
from knowe_jax.taxonomy import Label

DEFAULT_ENCODER = "dinov2-small"
DEFAULT_HEAD = "parent-first"
UNDO_DEPTH = 10

_ROWS_AT_ONCE = 64


@final
@dataclass(frozen=True, eq=False, repr=False)
class Classifier:
    """An immutable classifier: `teach`, `forget` and `undo` return a new one.

    Make one with `fit` or `load`. `images` may be a file, a folder, a CSV manifest, a PIL image,
    an array of pixels or a list of these; or embeddings, as floats [n, dim]. Without `labels`,
    they come from the folder's layout or the manifest. A label is a coarse name or a
    (coarse, fine) pair. Bad input raises `InputError`.

    >>> shop = Classifier.fit(np.eye(4)[[0, 1, 2, 3] * 3], ["juice", "juice", "milk", "milk"] * 3)
    >>> shop = shop.teach(np.eye(4)[[0, 0]], [("juice", "orange")] * 2)
    >>> [answer.label for answer in shop.predict(np.eye(4))]
    ['orange', 'juice', 'milk', 'milk']
    """

    _contents: Contents
    _revisions: frozenset[str]  # The revisions that this one may replace on the disk.

    @classmethod
    def fit(
        cls,
        images: Images,
        labels: Labels | None = None,
        *,
        encoder: str | os.PathLike[str] | None = None,
        head: str | Head = DEFAULT_HEAD,
        image_size: int | None = None,
        mirror: bool = False,
        children: Mapping[str, int] | None = None,
        skip_unreadable: bool = False,
    ) -> Self:
        """Learn the coarse classes. Which fine class a photo is in is not used.

        Args:
            encoder: a published encoder's name, a folder of weights, or the output folder of
                `knowe run`. By default `dinov2-small` for photos, and none for embeddings.
            head: the classifier on top of the encoder: a name, `FILE.py:NAME` or a `Head`.
            image_size: the side that the encoder sees. By default 308 for photos under
                `dinov2-small`, and otherwise the encoder's own.
            mirror: average each photo's features with its mirror image's, at twice the cost.
            children: for `parent-first-closed`, how many children each parent has in all. By
                default they are counted from the fine labels.
            skip_unreadable: warn of photos that cannot be read, instead of raising.
        """
        choice = HeadChoice.given(head)
        inputs, given = gather_labelled(images, labels, need_fine=False)
        if encoder is None and not inputs.are_embeddings:
            encoder = DEFAULT_ENCODER
        opened = None
        if encoder is not None:
            name = os.fspath(encoder)
            view = View.of_model(name, image_size, mirror, of_photos=not inputs.are_embeddings)
            opened = open_encoder(name, encoder_folder_of_run).with_view(view)
        totals = child_counts(given, children) if choice.head.reads_child_counts else {}
        dim = opened.dim if opened and inputs.are_embeddings else None
        coarse = [Label(label.coarse) for label in given]
        features, coarse = labelled_features(inputs, coarse, opened, dim, skip_unreadable)
        first = snapshot.fitted(choice.head, features, coarse, totals)
        contents = Contents(choice, features.shape[1], opened, (first,))
        return cls(contents, frozenset([first.revision]))

    def teach(
        self, images: Images, labels: Labels | None = None, *, skip_unreadable: bool = False
    ) -> Self:
        """Add fine classes, from any number of photos each. A known class is replaced."""
        head, state = self._contents.choice.head, self._state
        features, kept = self._examples(images, labels, True, skip_unreadable)
        after = snapshot.taught(head, state, self._now, features, kept)
        if replaced := sorted(set(kept) & self._now.column_of.keys()):
            log.warning("Replacing %s: only the new photos count.", first_few(replaced, 20))
        return self._with((*self._contents.snapshots[-UNDO_DEPTH:], after))

    def forget(self, name: str | tuple[str, str]) -> Self:
        """Remove one fine class, named as `FINE`, `COARSE/FINE` or a pair."""
        label = self._now.find_fine(name)
        after = snapshot.without(self._contents.choice.head, self._state, self._now, label)
        return self._with((*self._contents.snapshots[-UNDO_DEPTH:], after))

    def undo(self) -> Self:
        """Return the classifier as it was before the last `teach` or `forget`."""
        if len(self._contents.snapshots) == 1:
            cause = "it is as fitted" if len(self.history) == 1 else f"it keeps {UNDO_DEPTH} steps"
            raise InputError(f"The model has nothing to undo: {cause}.")
        return self._with(self._contents.snapshots[:-1])

    def predict(self, images: Images, *, top: int = 3, caution: float = 0.0) -> list[Prediction]:
        """Return a prediction for each image, with its `top` likeliest classes.

        `caution` is added to the log odds of "kind unknown": above zero the parent is the answer
        more often, and below zero a fine guess.
        """
        return all_readable(self.predict_each(images, top=top, caution=caution))

    def predict_each(
        self, images: Images, *, top: int = 3, caution: float = 0.0
    ) -> Iterator[Prediction | UnreadablePhoto]:
        """Like `predict`, but yields answers as they come, and yields errors without raising."""
        if top < 1:
            raise InputError(f"top must be at least 1, not {top}.")
        head, inputs = self._contents.choice.with_caution(caution), gather(images)
        features = inputs.features(self._contents.encoder, self._contents.dim)
        return self._answers(head, zip(features, inputs.paths(), strict=True), top)

    def evaluate(
        self,
        images: Images,
        labels: Labels | None = None,
        *,
        caution: float = 0.0,
        skip_unreadable: bool = False,
    ) -> Evaluation:
        """Score each photo against its fine label if that is taught, and else its coarse one."""
        self._contents.choice.with_caution(caution)
        features, kept = self._examples(images, labels, False, skip_unreadable)
        answers = [Label(x.coarse, x.fine) for x in self.predict(features, top=1, caution=caution)]
        return evaluation(kept, answers, self._now.column_of)

    def embed(self, images: Images) -> np.ndarray:
        """Return the embeddings [n, dim] of images, which every method takes in their place."""
        features = gather(images).features(self._contents.encoder, self._contents.dim)
        return np.stack(all_readable(features))

    @property
    def classes(self) -> dict[str, tuple[str, ...]]:
        """Each coarse class with its taught children."""
        children: dict[str, list[str]] = {}
        for label in self._now.column_of:
            children.setdefault(label.coarse, []).extend([label.fine] if label.fine else [])
        return {name: tuple(sorted(children[name])) for name in sorted(children)}

    @property
    def history(self) -> tuple[Change, ...]:
        return self._now.history

    @property
    def head(self) -> str:
        return self._contents.choice.name

    @property
    def encoder(self) -> str | None:
        """A description of the encoder, or `None` for a model of embeddings."""
        return None if self._contents.encoder is None else str(self._contents.encoder)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model, atomically.

        A model in `folder` is replaced only if this one was derived from it, or with `overwrite`.
        So what someone else taught or forgot meanwhile is never lost unnoticed.
        """
        path = user_path(folder)
        with locked(path, wait=True):
            may_replace = overwrite or not holds_model(path)
            if not may_replace and read_model(path).snapshots[-1].revision not in self._revisions:
                raise InputError(
                    f"{path} holds another model, or was changed after this one was loaded. "
                    "Save to another folder, or overwrite it."
                )
            write_model(path, self._contents)

    @classmethod
    def load(cls, folder: str | os.PathLike[str], *, head: str | Head | None = None) -> Self:
        """Open a model. That runs no code of yours, so a head of your own must be named again."""
        contents = read_model(user_path(folder))
        contents = replace(contents, choice=contents.choice.confirmed_by(head))
        return cls(contents, frozenset([contents.snapshots[-1].revision]))

    @classmethod
    def update(
        cls,
        folder: str | os.PathLike[str],
        change: Callable[[Self], Self],
        *,
        head: str | Head | None = None,
    ) -> Self:
        """Load, `change` and save a model while other writers wait. Returns the new model."""
        path = user_path(folder)
        require_model(path)
        with locked(path, wait=True):
            changed = change(cls.load(path, head=head))
            write_model(path, changed._contents)
        return changed

    def __repr__(self) -> str:
        coarse, fine = len(self.classes), sum(map(len, self.classes.values()))
        return f"<Classifier: {coarse} coarse and {fine} fine classes, {self.head}, {self.encoder}>"

    @property
    def _now(self) -> Snapshot:
        return self._contents.snapshots[-1]

    def _with(self, snapshots: tuple[Snapshot, ...]) -> Self:
        contents = replace(self._contents, snapshots=snapshots)
        return type(self)(contents, self._revisions | {snapshots[-1].revision})

    @functools.cached_property
    def _state(self) -> PyTree:
        return self._contents.choice.state_of(self._now.leaves, self._contents.dim)

    def _examples(
        self, images: Images, labels: Labels | None, need_fine: bool, skip_unreadable: bool
    ) -> tuple[np.ndarray, list[Label]]:
        inputs, given = gather_labelled(images, labels, need_fine=need_fine)
        self._now.check_parents(given)
        encoder, dim = self._contents.encoder, self._contents.dim
        return labelled_features(inputs, given, encoder, dim, skip_unreadable)

    def _answers(
        self,
        head: Head,
        outcomes: Iterator[tuple[np.ndarray | UnreadablePhoto, Path | None]],
        top: int,
    ) -> Iterator[Prediction | UnreadablePhoto]:
        state, blank = self._state, np.zeros(self._contents.dim, np.float32)
        logits_of = functools.partial(teaching.logits_in_batches, head, state, size=_ROWS_AT_ONCE)
        with ThreadPoolExecutor(1) as pool:  # The head compiles while the first photo is embedded.
            pool.submit(list, logits_of(blank[None]))
            first = list(itertools.islice(outcomes, 1))
        outcomes = itertools.chain(first, outcomes)
        while batch := list(itertools.islice(outcomes, _ROWS_AT_ONCE)):
            features = np.stack([x if isinstance(x, np.ndarray) else blank for x, _ in batch])
            logits = next(logits_of(features)).astype(float)
            for (outcome, path), row in zip(batch, logits, strict=True):
                if isinstance(outcome, UnreadablePhoto):
                    yield outcome
                else:
                    yield prediction(row, self._now.columns, top, path)
