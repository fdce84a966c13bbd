"""Folders and files follow a class that was moved or forgotten. A stated label does not."""

import collections
from collections.abc import Collection, Container, Mapping, Sequence

import numpy as np

from knowe_jax.classifier.embedding import digests
from knowe_jax.classifier.lessons.placing import Written
from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.names import Name, Names
from knowe_jax.classifier.state.redirects import Redirect
from knowe_jax.classifier.state.state import State
from knowe_jax.errors import unknown
from knowe_jax.taxonomy import Label


def redirects_for(
    paths: Mapping[Written, Label],
    endings: Container[Written],
    samples: Sequence[Sample],
    state: State,
    restore: Collection[Name] = (),
) -> dict[Written, Redirect]:
    """Return what became of those `paths` that are former classes, or lie below one.

    Those of `endings` may lack their upper levels.
    """
    former, known, found = state.redirects, state.column_of, dict[Written, Redirect]()
    restored = _restored({*paths.values()}, [restore] if isinstance(restore, str) else restore)
    for written, path in paths.items() if former.targets else ():
        if written[1] and path not in restored:
            redirect = former.of(path, known) or (
                written in endings and former.of(path, known, True)
            )
            found |= {written: redirect} if redirect else {}
    # A move may have given the path to another class. The folder's photos then tell which is meant.
    for branch in {x.branch for x in found.values() if x.branch in known}:
        inside = [x for x in samples if any(paths[y, x.origin].is_within(branch) for y in x.labels)]
        if _any_is_taught_within(branch, inside, state):
            found = {x: redirect for x, redirect in found.items() if redirect.branch != branch}
    return found


def redirect_notes(followed: Mapping[Written, Redirect], samples: Sequence[Sample]) -> list[Note]:
    given = collections.Counter(
        (x, y.origin) for y in (samples if followed else ()) for x in y.labels
    )
    counts = collections.Counter[tuple[Label, ...]]()
    for written, (branch, target, _) in followed.items():
        counts[(branch, target) if target else (branch,)] += given[written]
    return [
        Note.of("redirected" if len(classes) == 2 else "forgotten", classes, count=count)
        for classes, count in sorted(counts.items())
    ]


def _restored(paths: set[Label], names: Collection[Name]) -> set[Label]:
    """Return those that lie within the branches whose endings are `names`."""
    found: set[Label] = set()
    for ending in map(Names(()).place, names):
        own = {x for x in paths if any(y[-len(ending) :] == ending for y in x.from_the_top())}
        if not own:
            raise unknown("class to restore", str(ending), (x for path in paths for x in path))
        found |= own
    return found


def _any_is_taught_within(branch: Label, samples: Sequence[Sample], state: State) -> bool:
    files, scenes = digests.of_files(samples, state.scale), state.scenes
    boxed = (scenes.photos[scenes.by_file[x]] for x in files.tolist() if x in scenes.by_file)
    classes = state.classes_at(np.unique(state.ledger.columns[np.isin(state.ledger.files, files)]))
    return any(x.is_within(branch) for x in (*classes, *(y for own in boxed for y in own.labels)))
