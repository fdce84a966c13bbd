"""The head: P(label) = P(parent) × P(a taught child, or an untaught one | parent)."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, final

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from knowe_jax.config.schema import ParentFirstSettings
from knowe_jax.heads.head import Head, Lesson
from knowe_jax.heads.parent_first.children import Children, Gate, no_children
from knowe_jax.heads.parent_first.families import (
    ParentSpreads,
    empty_families,
    fit_families,
    fit_whitening,
)
from knowe_jax.heads.parent_first.neighbourhoods import (
    RANK,
    Neighbourhoods,
    empty_neighbourhoods,
    fit_neighbourhoods,
)
from knowe_jax.heads.parent_first.parents import ParentClassifier, empty_classifier, fit_classifier
from knowe_jax.heads.parent_first.untaught import Untaught, estimated, told
from knowe_jax.numerics import MASKED, Array, host_unit, pad_rows, segment_logsumexp, unit

_SHARPENING = 4.0  # For one shot. It falls with the root of their number.
_AT_THE_MEAN = 0.02  # Shots whose mean offset is shorter than this are the whole parent.
_GUEST_MARGIN = 6.0  # Log odds, over all shots, by which another parent must claim a child.


class Seen(NamedTuple):
    """What session 0 alone makes of n features.

    Attributes:
        whitened, of_parents: [n, dim], and the logits [n, parents].
        places: [n, parents, rank], if there are `Neighbourhoods`.
    """

    whitened: jax.Array
    of_parents: jax.Array
    places: jax.Array | None


@struct.dataclass
class ParentFirstState:
    """Only `children` changes after session 0. `totals` [parents] is zero unless it is told."""

    gate: Gate
    whitening: Array
    classifier: ParentClassifier
    families: ParentSpreads
    totals: Array
    children: Children
    neighbourhoods: Neighbourhoods | None = None

    def see(self, features: Array) -> Seen:
        with jax.default_matmul_precision("highest"):  # Distances come from differences of squares.
            whitened, near = unit(features) @ self.whitening, self.neighbourhoods
            places = near.places(self.families.coordinates(whitened)) if near else None
            return Seen(whitened, self.classifier.logits(whitened), places)

    def projections(self, seen: Seen) -> jax.Array:
        """Return [n, capacity]: how far each feature lies towards each child."""
        children = self.children
        with jax.default_matmul_precision("highest"):
            along = self.families.projections(seen.whitened, children.host, children.direction)
        if self.neighbourhoods is None or seen.places is None:
            return along
        return self.neighbourhoods.blended(along, seen.places, children)


@final
@dataclass(frozen=True)
class ParentFirst(Head[ParentFirstState]):
    """With `closed`, it reads from session 0 how many children each parent has."""

    settings: ParentFirstSettings
    closed: bool = False
    gate: Gate = Gate()

    @property
    def needs_coarse_session(self) -> bool:
        return True

    @property
    def reads_child_counts(self) -> bool:
        return self.closed

    def init(self, key: jax.Array, dim: int, capacity: int) -> ParentFirstState:
        axes, clusters = self.settings.axes, self.settings.neighbourhoods
        return ParentFirstState(
            gate=jax.tree.map(np.float32, self.gate),
            whitening=np.eye(dim, dtype=np.float32),
            classifier=empty_classifier(dim, capacity, self.settings.subclusters),
            families=empty_families(dim, capacity, axes),
            totals=np.zeros(capacity, np.float32),
            children=no_children(dim, capacity, RANK if clusters else 0),
            neighbourhoods=empty_neighbourhoods(capacity, axes, clusters) if clusters else None,
        )

    def learn(self, state: ParentFirstState, lesson: Lesson, key: jax.Array) -> ParentFirstState:
        if not lesson.is_base:
            with jax.default_matmul_precision("highest"):
                return replace(state, children=_taught(state, lesson))
        settings, parents, rows = self.settings, len(lesson.new), np.asarray(lesson.mask)
        features, labels = (
            host_unit(np.asarray(lesson.features)[rows]),
            np.asarray(lesson.labels)[rows],
        )
        whitening = fit_whitening(features, labels) if settings.whiten else state.whitening
        features = features @ np.asarray(whitening)
        fitted = replace(
            state,
            whitening=whitening,
            classifier=fit_classifier(features, labels, parents, settings.subclusters),
            families=fit_families(features, labels, parents, settings.axes),
            totals=np.asarray(lesson.children, np.float32),
        )
        if clusters := settings.neighbourhoods:
            found = fit_neighbourhoods(features, labels, fitted.families, clusters)
            fitted = replace(fitted, neighbourhoods=found)
        return jax.device_put(fitted)

    @functools.partial(jax.jit, static_argnums=0)
    def logits(self, state: ParentFirstState, features: Array) -> jax.Array:
        """Return log probabilities [n, capacity]."""
        seen = state.see(features)
        return self.combine(state, seen.of_parents, state.projections(seen))

    def combine(
        self,
        state: ParentFirstState,
        parent_logits: jax.Array,
        projections: jax.Array,
        left: Untaught | None = None,
    ) -> jax.Array:
        """Join the evidence for parents [n, parents] and for children [n, capacity]."""
        gate, children, parents = state.gate, state.children, parent_logits.shape[1]
        is_child, host = children.shots > 0, children.host
        hosted = jax.ops.segment_sum(is_child.astype(jnp.float32), host, parents)
        chance, log_count = left or self.untaught(state)
        chance = jnp.where(hosted > 0, chance, 1)

        scores = jnp.where(is_child, children.scores(projections, gate), MASKED)
        any_child = segment_logsumexp(scores, host, parents)
        any_kind = jnp.logaddexp(any_child, log_count)
        # A mixture of two cases: with `chance`, untaught siblings compete; else there are none.
        unknown = _log(chance) + log_count - any_kind
        known = jnp.logaddexp(_log(chance) + any_child - any_kind, _log(1 - chance))
        unknown += self.settings.caution
        unknown, known = jax.nn.log_softmax(jnp.stack([unknown, known]), axis=0)

        rivals = chance * jnp.exp(log_count)
        evidence = jnp.logaddexp(any_child, _log(rivals)) - _log(hosted + rivals)
        feedback = gate.feedback * self.settings.feedback
        parent = jax.nn.log_softmax(parent_logits + feedback * evidence)

        of_children = (parent + known)[:, host] + (scores - any_child[:, host])
        spare = [(0, 0), (0, len(host) - parents)]
        of_parents = jnp.pad(parent + unknown, spare, constant_values=MASKED)
        return jnp.maximum(jnp.where(is_child, of_children, of_parents), MASKED)

    def forget(self, state: ParentFirstState, column: int) -> ParentFirstState:
        def cleared(rows: Array) -> jax.Array:
            return jnp.asarray(rows).at[column].set(np.zeros((), rows.dtype))

        return replace(state, children=jax.tree.map(cleared, state.children))

    def grow(self, state: ParentFirstState, capacity: int) -> ParentFirstState:
        def padded(rows: Array) -> np.ndarray:
            return pad_rows(np.asarray(rows), capacity)

        return replace(state, children=jax.device_put(jax.tree.map(padded, state.children)))

    def base_head(self) -> Head[ParentFirstState]:
        later = {"caution": 0.0, "estimate_untaught": True, "feedback": True}
        return replace(self, settings=self.settings.updated(later))

    def untaught(self, state: ParentFirstState) -> Untaught:
        parents = len(state.totals)
        if self.closed:
            return told(state.children, state.totals)
        if self.settings.estimate_untaught:
            return estimated(state.children, parents, state.gate)
        return Untaught(jnp.ones(parents), jnp.ones(parents))


@jax.jit
def _taught(state: ParentFirstState, lesson: Lesson) -> Children:
    """Add a lesson's classes. It works row by row, so the cost follows the lesson's size."""
    rows, seen = len(lesson.labels), state.see(lesson.features)
    columns = jnp.where(lesson.mask, lesson.labels, len(lesson.new))  # Padding is dropped.
    classes = jnp.unique(columns, return_inverse=True, size=rows)[1]

    def class_sum(values: jax.Array) -> jax.Array:
        return jax.ops.segment_sum(values, classes, rows)[classes]

    # A child unlike anything in session 0 may be taken for another parent's. It is then looked
    # for there, or it would never be found.
    own = lesson.parents[lesson.labels]
    votes = class_sum(jax.nn.log_softmax(seen.of_parents))
    host = jnp.argmax(votes + _GUEST_MARGIN * jax.nn.one_hot(own, votes.shape[1]), axis=1)

    offsets, shots = state.families.offsets(seen.whitened, host), class_sum(jnp.ones(rows))

    def mean_product(vectors: jax.Array) -> jax.Array:
        products = jnp.sum(class_sum(vectors) ** 2, 1) - class_sum(jnp.sum(vectors**2, 1))
        return jnp.where(shots > 1, products / jnp.maximum(shots * (shots - 1), 1), 0)

    def by_row(function: Callable[..., jax.Array], *arrays: jax.Array) -> jax.Array:
        # In batches, since each row takes a copy of its host's axes.
        return jax.lax.map(lambda row: function(*row), arrays, batch_size=64)

    gain, mean = _SHARPENING / jnp.sqrt(shots), class_sum(offsets) / shots[:, None]
    mean *= jnp.linalg.norm(mean, axis=1, keepdims=True) > _AT_THE_MEAN
    added = Children(
        shots=shots,
        host=host,
        is_guest=host != own,
        direction=by_row(state.families.sharpened, mean, host, gain),
        coherence=mean_product(offsets),
        alignment=mean_product(by_row(state.families.along_axes, offsets, host)),
        place=None if seen.places is None else unit(class_sum(seen.places[jnp.arange(rows), host])),
    )
    return jax.tree.map(
        lambda old, new: old.at[columns].set(new, mode="drop"), state.children, added
    )


def _log(value: jax.Array) -> jax.Array:
    return jnp.log(jnp.maximum(value, 1e-30))
