"""Two catalogues as one."""

import collections
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from knowe_jax.classifier.classes.catalogue import Catalogue
from knowe_jax.classifier.classes.columns import columns_of, parents_of
from knowe_jax.classifier.classes.labels import check_spelling, without_twins
from knowe_jax.classifier.classes.names import Names
from knowe_jax.classifier.lessons.ledger import places_in
from knowe_jax.classifier.lessons.notes import Note
from knowe_jax.data.photos.pictures.ranges import Range
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.errors import InputError, first_few
from knowe_jax.heads.tree.classes import Classes
from knowe_jax.taxonomy import Label


def pooled(
    ours: Catalogue, theirs: Catalogue, names: Names, force: bool
) -> tuple[Catalogue, list[Note]]:
    taught = theirs.taught_classes()
    spelled = without_twins({Label(*map(names.respelled, x)) for x in taught}, names)
    labels = [spelled[Label(*map(names.respelled, x))] for x in taught]
    if not force:
        check_spelling(labels, names)
    ours = ours.holding(labels)
    theirs, capacity = _in_columns_of(ours, theirs, taught, labels), len(ours.columns)
    _refuse_disagreement(ours, theirs)
    ours, theirs, older = _with_older_photos_once(ours, theirs, force)

    shared = theirs.ledger.take(np.isin(theirs.ledger.keys, ours.ledger.keys)).counts(capacity)
    alone = ours.photos - shared, theirs.photos - shared
    our_share, their_share = _shares(*alone, shared)
    mine, others = (
        x.ledger._replace(weights=x.ledger.weights * share[x.ledger.columns])
        for x, share in ((ours, our_share), (theirs, their_share))
    )
    sums = ours.sums.scaled(our_share).plus(theirs.sums.scaled(their_share))
    unlisted = ours.unlisted + theirs.unlisted
    notes = [Note.of("shared", count=count)] if (count := shared.sum() + older) else []
    if len(uneven := np.flatnonzero(shared * alone[0] * alone[1])):
        notes.append(Note.of("overlap", sorted(x for c in uneven if (x := ours.columns[c]))))
    return Catalogue(ours.columns, unlisted, mine.extended(others).merged(), sums).tidied(), notes


def shared_scale(ours: Scale | None, theirs: Scale | None, force: bool) -> Scale | None:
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


def _in_columns_of(
    ours: Catalogue, theirs: Catalogue, old: list[Label], new: list[Label]
) -> Catalogue:
    sources, targets = columns_of(old, theirs.columns), columns_of(new, ours.columns)
    target_of = np.zeros(len(theirs.columns), np.int32)
    target_of[sources] = targets
    return replace(
        ours,
        unlisted=np.bincount(targets, theirs.unlisted[sources], len(ours.columns)).astype(int),
        ledger=theirs.ledger._replace(columns=target_of[theirs.ledger.columns]).merged(),
        sums=theirs.sums.rearranged(sources, targets, parents_of(ours.columns)),
    )


def _with_older_photos_once(
    ours: Catalogue, theirs: Catalogue, force: bool
) -> tuple[Catalogue, Catalogue, int]:
    """Photos from before the ledger are known only by their class's mean. Where both sides have
    that very mean, one side gives the class up. Returns how many photos that spares, too."""
    here, there = (
        {mean.tobytes(): c for c, mean in enumerate(Classes.of(x.sums).means) if x.photos[c]}
        for x in (ours, theirs)
    )
    is_old = ours.unlisted + theirs.unlisted > 0
    pairs = [(c, there[x]) for x, c in here.items() if x in there and is_old[[c, there[x]]].any()]
    if renamed := [(one, other) for one, other in pairs if one != other]:
        raise _disagreement(ours, {pair: ours.photos[pair[0]] for pair in renamed})
    same = {c: x for c, _ in pairs if (x := ours.columns[c])}
    unsure = np.setdiff1d(np.flatnonzero(is_old * ours.photos * theirs.photos), [*same])
    if len(unsure) and not force:
        raise InputError(
            f"{first_few(ours.columns[c] for c in unsure)} got photos before the models kept a "
            "ledger, so those that both have cannot be told. Nothing was changed. Teach each model "
            "all its photos of these classes with --replace, and pool again. If the two share "
            "none of them, add --force instead."
        )
    is_ours_kept = ours.unlisted <= theirs.unlisted
    return (
        ours.emptied(x for c, x in same.items() if not is_ours_kept[c]),
        theirs.emptied(x for c, x in same.items() if is_ours_kept[c]),
        int(ours.photos[[*same]].sum()),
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


def _refuse_disagreement(ours: Catalogue, theirs: Catalogue) -> None:
    """A photo that the two have under different classes could be moved only with its features."""
    places = places_in(ours.ledger.photos, theirs.ledger.photos)
    rows = np.flatnonzero((places >= 0) & ~np.isin(theirs.ledger.keys, ours.ledger.keys))
    pairs = collections.Counter(
        zip(ours.ledger.columns[places[rows]], theirs.ledger.columns[rows], strict=True)
    )
    if pairs:
        raise _disagreement(ours, dict(pairs.most_common()))


def _disagreement(ours: Catalogue, counts: Mapping[tuple[int, int], int]) -> InputError:
    listed = first_few(
        f"{count} as {ours.columns[here]} here and as {ours.columns[there]} there"
        for (here, there), count in counts.items()
    )
    return InputError(
        f"The two models have the same photos under different classes: {listed}. Nothing was "
        "changed. In one of them, teach those photos as the other has them, or move or forget "
        "that class. Then pool again."
    )
