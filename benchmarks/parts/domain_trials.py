"""The measures of `domains.py`. Each is of one draw, in percent unless it says otherwise."""

import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from ablation import mean_scores
from parts.domain_photos import Domain, Photos, as_array
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, normalize

from knowe_jax import Classifier, load_config
from knowe_jax.data.sources.catalogue import load_dataset
from knowe_jax.experiments.sessions.loop import learn_base_session
from knowe_jax.methods.catalogue import build_method

Random = np.random.Generator
LESSONS = ("1", "2", "5", "16", "1 or 16", "5 of two classes")


class Answers(NamedTuple):
    """Each is [n]. `is_named` unless the answer is a class above another."""

    is_right: np.ndarray
    confidence: np.ndarray
    is_marked: np.ndarray
    is_named: np.ndarray

    @classmethod
    def of(cls, model: Classifier, photos: Photos) -> Self:
        found, parents = model.predict(photos.features, top=1), {x[:-1] for x in model.photo_counts}
        rows = [
            (x.lineage == truth, x.confidence, x.unfamiliar, x.lineage not in parents)
            for x, truth in zip(found, photos.labels, strict=True)
        ]
        return cls(*map(np.array, zip(*rows, strict=True)))

    @property
    def accuracy(self) -> float:
        return 100 * self.is_right.mean()


def lesson_of(domain: Domain, kind: str, random: Random) -> tuple[Photos, Photos]:
    """Return the photos to teach, and those to ask about."""
    classes = domain.classes
    if kind == "5 of two classes":  # Neighbours in the tree, which are mostly siblings.
        two = classes[random.integers(len(classes) - 1) :][:2]
        return domain.train.of_classes(two).drawn(5, random)[0], domain.test.of_classes(two)
    uneven = random.permutation(np.resize([1, 16], len(classes)))
    return domain.train.drawn(uneven if kind == "1 or 16" else int(kind), random)[0], domain.test


def baselines(lesson: Photos, asked: Photos) -> np.ndarray:
    """Accuracies of the nearest mean, and of logistic regression: standardised, and raw."""
    x, queries = lesson.features, asked.features
    y, truth = (np.array(list(map(str, photos.labels))) for photos in (lesson, asked))
    names = np.unique(y)
    means = normalize([normalize(x)[y == name].mean(0) for name in names])
    answers = [names[(queries @ means.T).argmax(1)]]
    for scale in (StandardScaler().fit(x).transform, np.asarray):
        with warnings.catch_warnings(action="ignore"):  # It doubts classes of one photo.
            model = LogisticRegression(max_iter=1000).fit(scale(x), y)
        answers.append(model.predict(scale(queries)))
    return 100 * np.mean(np.array(answers) == truth, axis=1)


def untaught(domain: Domain, depth: int, random: Random) -> tuple[float, float]:
    """Leave out a third of the classes at this depth. How many of their photos are marked
    unfamiliar, and how many get a taught class's name at 0.9 or more?"""
    branches = sorted({label[:depth] for label in domain.classes})
    gone = {branches[i] for i in random.permutation(len(branches))[: round(len(branches) / 3)]}
    lesson = domain.train.of_classes(x for x in domain.classes if x[:depth] not in gone)
    asked = domain.test.of_classes(x for x in domain.classes if x[:depth] in gone)
    found = Answers.of(domain.taught(lesson.drawn(5, random)[0]), asked)
    return 100 * found.is_marked.mean(), 100 * np.mean(found.is_named & (found.confidence >= 0.9))


def lone_class(domain: Domain, random: Random) -> tuple[float, float]:
    """One class has one photo, the others 16. How many of theirs does it take, and of its own?"""
    place = random.integers(len(domain.classes))
    counts = np.where(np.arange(len(domain.classes)) == place, 1, 16)
    answers = domain.taught(domain.train.drawn(counts, random)[0]).predict(domain.test.features)
    is_taken = np.array([answer.lineage == domain.classes[place] for answer in answers])
    own = domain.test.rows_by_class[domain.classes[place]]
    return 100 * np.delete(is_taken, own).mean(), 100 * is_taken[own].mean()


def own_estimate(domain: Domain, random: Random) -> tuple[float, float, float]:
    """At five photos: the estimate, and the accuracy on other training photos and test ones."""
    lesson, rest = domain.train.drawn(5, random)
    model, even = domain.taught(lesson), rest.drawn(9, random)[0]
    return model.estimate().accuracy, *(Answers.of(model, x).accuracy for x in (even, domain.test))


def half_by_name(domain: Domain, count: int, random: Random) -> tuple[float, float]:
    """The accuracy on the half that has `count` photos, and on the half that has only names."""
    order = [domain.classes[i] for i in random.permutation(len(domain.classes))]
    lesson = domain.train.of_classes(order[::2]).drawn(count, random)[0]
    model = domain.taught(lesson, order[1::2])
    one, other = (Answers.of(model, domain.test.of_classes(order[i::2])) for i in (0, 1))
    return one.accuracy, other.accuracy


def code_among_names(domain: Domain, random: Random) -> tuple[float]:
    """A quarter of the classes are called by codes. The accuracy on those, at five photos."""
    coded = [domain.classes[i] for i in random.permutation(len(domain.classes))][::4]
    codes = dict(zip(domain.classes, domain.without_names().classes, strict=True))
    lesson, asked = (
        Photos(x.features, as_array([codes[y] if y in coded else y for y in x.labels]))
        for x in (domain.train.drawn(5, random)[0], domain.test.of_classes(coded))
    )
    return (Answers.of(domain.taught(lesson), asked).accuracy,)


def kind_unknown(domain: Domain, random: Random) -> tuple[float, float]:
    """Parents learn from photos of all their kinds, and half of those from five others. Returns
    the accuracy on that half, and how often a photo of the rest gets its parent for an answer."""
    order = [domain.classes[i] for i in random.permutation(len(domain.classes))]
    lesson, rest = domain.train.drawn(5, random)
    model = domain.taught(lesson.of_classes(order[::2]).plus(rest.by_parent()))
    asked = domain.test.of_classes(order[::2]), domain.test.of_classes(order[1::2]).by_parent()
    return Answers.of(model, asked[0]).accuracy, Answers.of(model, asked[1]).accuracy


def coarse_first(domain: Domain, random: Random) -> tuple[float, float, float]:
    """Parents learn from photos of all their kinds, and then each kind from five others. Returns
    the accuracy of those five alone, that of both, and how often the answer is then a parent."""
    lesson, rest = domain.train.drawn(5, random)
    model = domain.taught(rest.by_parent()).teach(lesson.features, list(lesson.labels), force=True)
    alone, found = (Answers.of(x, domain.test) for x in (domain.taught(lesson), model))
    return alone.accuracy, found.accuracy, 100 * np.mean(~found.is_named)


def forgetting(domain: Domain, random: Random) -> tuple[float, float, float]:
    """Teach 20 photos of a third of the classes as one, and forget it. Returns how many answers for
    the others are not as before, by name or by mark, and how many were and are marked."""
    order = [domain.classes[i] for i in random.permutation(len(domain.classes))]
    mixed, others = domain.train.of_classes(order[::3]), [x for x in order if x not in order[::3]]
    before = domain.taught(domain.train.of_classes(others).drawn(5, random)[0])
    rows = random.permutation(mixed.features)[:20]
    after = before.teach(rows, ["misc"] * len(rows), force=True).forget("misc")
    asked = domain.test.of_classes(others).features
    old, new = ([(x.lineage, x.unfamiliar) for x in y.predict(asked)] for y in (before, after))
    changed = np.mean([x != y for x, y in zip(old, new, strict=True)])
    return 100 * changed, *(100 * np.mean([marked for _, marked in x]) for x in (old, new))


def few_classes(domain: Domain, count: int, far: Photos, random: Random) -> tuple[float, ...]:
    """Teach neighbouring classes from eight photos. How many of their own photos are marked, of
    the domain's other classes, and of the `far` ones of other domains?"""
    few = domain.classes[random.integers(len(domain.classes) - count + 1) :][:count]
    model = domain.taught(domain.train.of_classes(few).drawn(8, random)[0])
    others = domain.test.of_classes(x for x in domain.classes if x not in few)
    asked = domain.test.of_classes(few), others, far
    return tuple(100 * Answers.of(model, x).is_marked.mean() for x in asked)


def discovery(domain: Domain, random: Random) -> list[float]:
    """Teach half of the classes. Returns the purity of the first ten groups and of all, and how
    many photos of a pile of the others are in no group; then, in a pile of all that was not
    taught, the first ten's purity and the known and untaught photos that are set aside."""
    order = [domain.classes[i] for i in random.permutation(len(domain.classes))]
    lesson, rest = domain.train.of_classes(order[::2]).drawn(5, random)
    model, known = domain.taught(lesson), rest.plus(domain.test.of_classes(order[::2]))
    new = domain.train.plus(domain.test).of_classes(order[1::2])

    def purities(pile: Photos, groups: tuple) -> list[float]:
        counts = [np.unique(pile.labels[list(x.rows)], return_counts=True)[1] for x in groups]
        return [x.max() / x.sum() for x in counts] or [np.nan]

    alone, mixed = model.discover(new.features), model.discover(new.plus(known).features)
    pure, is_aside = purities(new, alone.groups), np.zeros(len(new.labels) + len(known.labels))
    is_aside[list(mixed.known)] = 1
    return [
        100 * x
        for x in (
            np.mean(pure[:10]),
            np.mean(pure),
            len(alone.ungrouped) / len(new.labels),
            np.mean(purities(new.plus(known), mixed.groups)[:10]),
            is_aside[len(new.labels) :].mean(),
            is_aside[: len(new.labels)].mean(),
        )
    ]


def few_known(domain: Domain, random: Random) -> tuple[float, float]:
    """Teach half of the classes. A pile has ten photos each of three others, and two to four each
    of three known ones. Returns how many of the known and of the new photos are set aside."""
    order = [domain.classes[i] for i in random.permutation(len(domain.classes))]
    model = domain.taught(domain.train.of_classes(order[::2]).drawn(5, random)[0])
    new = domain.train.of_classes(order[1:7:2]).drawn(10, random)[0]
    known = domain.test.of_classes(order[:6:2]).drawn(random.integers(2, 5, 3), random)[0]
    is_aside = np.isin(
        np.arange(len(new.labels) + len(known.labels)),
        model.discover(new.plus(known).features).known,
    )
    return 100 * is_aside[len(new.labels) :].mean(), 100 * is_aside[: len(new.labels)].mean()


def unrelated(domain: Domain, count: int, far: Photos, random: Random) -> tuple[float, float]:
    """Each class has `count` photos. How many of the `far` ones are marked, and of its own?"""
    model = domain.taught(domain.train.drawn(count, random)[0])
    one, other = (100 * Answers.of(model, x).is_marked.mean() for x in (far, domain.test))
    return one, other


def sessions(domain: Domain, method: str) -> list[float]:
    """The paper's sessions, as the config `photos` has them: the average accuracy and the last."""
    config, classes, arrays = load_config("photos"), domain.classes, {}
    for split, photos in (("train", domain.train), ("test", domain.test)):
        arrays[f"{split}_features"] = photos.features
        arrays[f"{split}_labels"] = [classes.index(label) for label in photos.labels]
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "features.npz"), parent=[x[0] for x in classes], **arrays)
        dataset = load_dataset(replace(config.data, source="embeddings", path=str(path)))
    head = build_method(method, config).head
    scores = mean_scores(head, learn_base_session(head, dataset, 0), dataset, config)
    return [scores["average"], scores["last"]]
