"""Two models as one."""

import collections
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from knowe_jax.classifier.lessons.placing import check_spelling, without_twins
from knowe_jax.classifier.lessons.teaching import Outcome
from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.state.editing import relabelled, taught_classes, tidied, with_room_for
from knowe_jax.classifier.state.ledger import places_in
from knowe_jax.classifier.state.state import State
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.classifier.store.history import Change
from knowe_jax.classifier.store.migrations.unlisted_photos import counted_once, twins
from knowe_jax.data.photos.pictures.ranges import Range
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.encoders.encoder import give_same_features
from knowe_jax.errors import InputError, first_few
from knowe_jax.taxonomy import Label


def pooled(model: Contents, other: Contents, force: bool) -> Outcome:
    for own in (model, other):
        own.choice.require_tree("be pooled with another")
    if model.dim != other.dim or not give_same_features(model.encoder, other.encoder):
        one, another = (x.encoder or f"embeddings {x.dim} wide" for x in (model, other))
        textures = {x.encoder.settings.texture for x in (model, other) if x.encoder}
        raise InputError(
            f"The models have different encoders: {one}, and {another}. Only those of one encoder "
            "can be pooled. Teach the other model's photos instead."
            + " Or make the one with texture again, with --no-texture."
            * (len(textures) > 1)
        )
    before = model.state
    after, notes = _added_up(*_in_the_same_columns(before, other.state, force), force)
    gained_classes = after.column_of.keys() - before.column_of.keys()
    after = replace(after, redirects=before.redirects.without(gained_classes))
    known, counts = before.photo_counts(), after.photo_counts()
    changed = [x for x in sorted(taught_classes(after)) if counts[x] != known.get(x)]
    change = Change.now("pool", changed, int(after.photos.sum() - before.photos.sum()))
    return Outcome(model.followed_by(change, after), notes)


def _in_the_same_columns(ours: State, theirs: State, force: bool) -> tuple[State, State]:
    respelled = {x: Label(*map(ours.names.respelled, x)) for x in taught_classes(theirs)}
    spelled = without_twins({*respelled.values()}, ours.names)
    becomes = {label: spelled[x] for label, x in respelled.items()}
    if not force:
        check_spelling(becomes.values(), ours.names)
    ours = with_room_for(ours, becomes.values())
    return ours, relabelled(theirs, becomes, ours.columns)


def _added_up(ours: State, theirs: State, force: bool) -> tuple[State, list[Note]]:
    scale = _shared_scale(ours.scale, theirs.scale, force)
    _refuse_disagreement(ours, theirs)
    pairs = twins(ours, theirs)
    if renamed := {pair: ours.photos[pair[0]] for pair in pairs if pair[0] != pair[1]}:
        raise _disagreement(ours, renamed)
    same = [column for column, _ in pairs]
    older, (ours, theirs) = ours.photos[same].sum(), counted_once(ours, theirs, same, force)

    shared = theirs.ledger.take(np.isin(theirs.ledger.keys, ours.ledger.keys)).counts(
        len(ours.columns)
    )
    alone = ours.photos - shared, theirs.photos - shared
    our_share, their_share = _shares(*alone, shared)
    mine, others = (
        x.ledger._replace(weights=x.ledger.weights * share[x.ledger.columns])
        for x, share in ((ours, our_share), (theirs, their_share))
    )
    after = State(
        ours.sums.scaled(our_share).plus(theirs.sums.scaled(their_share)),
        ours.columns,
        mine.extended(others).merged(),
        ours.unlisted + theirs.unlisted,
        ours.scenes.pooled(theirs.scenes),
        scale=scale,
        normals=ours.normals.pooled(theirs.normals),
    )
    notes = [Note.of("shared", count=count)] if (count := shared.sum() + older) else []
    if len(uneven := np.flatnonzero(shared * alone[0] * alone[1])):
        notes.append(Note.of("overlap", sorted(ours.classes_at(uneven))))
    return tidied(after), notes


def _shared_scale(ours: Scale | None, theirs: Scale | None, force: bool) -> Scale | None:
    """Sums of deep pictures add up only if those were converted alike."""
    if ours is None or theirs is None or ours == theirs:
        return ours or theirs
    ranges = [x for x in (ours, theirs) if isinstance(x, Range)]
    if force and len(ranges) < 2:
        return ranges[0] if ranges else ours
    older = " If the older model was taught only 8-bit photos, add --force." * (len(ranges) < 2)
    raise InputError(
        f"The models scale 16-bit pictures differently: by {ours} here, and by {theirs} there. "
        f"Nothing was changed. Make one model from the photos of both.{older}"
    )


def _shares(ours: np.ndarray, theirs: np.ndarray, shared: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return what to scale each side's sums by [capacity], given how many photos only it has.

    A shared photo cannot be subtracted, since neither model has its features. These factors bring
    all photos' weights nearest to 1, by least squares. They give exactly 1 where the two sides
    share nothing, and where one has all the other's photos.

    >>> shares = _shares(*np.array([[3, 0, 2, 0], [4, 5, 2, 0], [0, 8, 8, 8]]))
    >>> np.array(shares, float).round(2).tolist()
    [[1.0, 0.0, 0.56, 1.0], [1.0, 1.0, 0.56, 0.0]]
    """
    total = np.maximum(ours * theirs + shared * (ours + theirs), 1)
    our_share, their_share = 1 - shared * theirs / total, 1 - shared * ours / total
    return our_share.astype(np.float32), (their_share * (theirs > 0)).astype(np.float32)


def _refuse_disagreement(ours: State, theirs: State) -> None:
    """A photo that the two have under different classes could be moved only with its features."""
    places = places_in(ours.ledger.photos, theirs.ledger.photos)
    rows = np.flatnonzero((places >= 0) & ~np.isin(theirs.ledger.keys, ours.ledger.keys))
    pairs = collections.Counter(
        zip(ours.ledger.columns[places[rows]], theirs.ledger.columns[rows], strict=True)
    )
    if pairs:
        raise _disagreement(ours, dict(pairs.most_common()))


def _disagreement(ours: State, counts: Mapping[tuple[int, int], int]) -> InputError:
    listed = first_few(
        f"{count} as {ours.columns[here]} here and as {ours.columns[there]} there"
        for (here, there), count in counts.items()
    )
    return InputError(
        f"The two models have the same photos under different classes: {listed}. Nothing was "
        "changed. In one of them, teach those photos as the other has them, or move or forget "
        "that class. Then pool again."
    )
