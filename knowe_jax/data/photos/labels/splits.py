"""Training, validation and test splits: their names, and which of them a job takes."""

import re
from collections.abc import Collection

from knowe_jax.errors import InputError, first_few

TRAINING, VALIDATION, TEST = "training", "validation", "test"

# Hugging Face's keywords, and a few more.
_KINDS = {
    **dict.fromkeys(("train", "training", "trainval", "trainset"), TRAINING),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev", "valset"), VALIDATION),
    **dict.fromkeys(("test", "testing", "eval", "evaluation", "testset", "holdout"), TEST),
}


def words_of(name: str) -> list[str]:
    """Split `PetImages_v2` into `pet`, `images`, `v` and `2`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"\d+|[^\W\d_]+", spaced.casefold())


def split_in(name: str) -> tuple[str | None, tuple[str, ...]]:
    """Return the split that a name mentions, and its other words, without numbers.

    >>> split_in("seg_train2017"), split_in("Trainers")
    (('training', ('seg',)), (None, ('trainers',)))
    """
    words = [word for word in words_of(name) if not word.isdigit()]
    kind = next((_KINDS[word] for word in words if word in _KINDS), None)
    return kind, tuple(word for word in words if word not in _KINDS)


def chosen_split(source: object, present: Collection[str], for_testing: bool) -> str:
    """Never learn from photos that were held out, if there are others."""
    for kind in (TEST, VALIDATION, TRAINING) if for_testing else (TRAINING,):
        if kind in present:
            return kind
    if len(present) > 1:
        raise InputError(
            f"{source} has no training split, only {first_few(sorted(present))}. Give the photos "
            "of one of them alone."
        )
    return next(iter(present))
