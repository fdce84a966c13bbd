"""Folders and files follow a class that was moved or forgotten. A stated label does not."""

import collections
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from knowe_jax.classifier.embedding import digests
from knowe_jax.classifier.lessons.placing import Written
from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.names import Name, Names
from knowe_jax.classifier.state.redirects import Redirect
from knowe_jax.classifier.state.state import State
from knowe_jax.taxonomy import Label


def redirects_for(
    paths: Mapping[Written, Label],
    samples: Sequence[Sample],
    state: State,
    restore: Collection[Name] = (),
    may_end: bool = True,
) -> dict[Written, Redirect]:
    """Return what became of those labels' `paths` that are former classes, or lie below one.

    With `may_end`, a path that matches no class may be the ending of a former one.
    """
    former, known, found = state.redirects, state.column_of, {}
    endings = [Names(()).place(x) for x in ([restore] if isinstance(restore, str) else restore)]
    for written, path in paths.items() if former.targets else ():
        is_restored = any(x[-len(y) :] == y for x in path.from_the_top() for y in endings)
        if written[1] and not is_restored:
            as_ending = may_end and path[:1] not in known
            if redirect := former.of(path, known) or (as_ending and former.of(path, known, True)):
                found[written] = redirect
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


def _any_is_taught_within(branch: Label, samples: Sequence[Sample], state: State) -> bool:
    files, scenes = digests.of_files(samples, state.scale), state.scenes
    boxed = (scenes.photos[scenes.by_file[x]] for x in files.tolist() if x in scenes.by_file)
    classes = state.classes_at(np.unique(state.ledger.columns[np.isin(state.ledger.files, files)]))
    return any(x.is_within(branch) for x in (*classes, *(y for own in boxed for y in own.labels)))
