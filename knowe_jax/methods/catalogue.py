"""The one place where a name becomes a composition of parts."""

import functools
from collections.abc import Callable, Iterable

from knowe_jax.config import Config
from knowe_jax.errors import unknown
from knowe_jax.heads.coarse_only import CoarseOnly
from knowe_jax.heads.gradient import GradientHead
from knowe_jax.heads.parent_first.head import ParentFirst
from knowe_jax.heads.plasticity import Plasticity
from knowe_jax.heads.scores import Cosine, Dot, Score
from knowe_jax.heads.trainer import Descent
from knowe_jax.methods.method import Method

FLOOR = "coarse-only"


def gradient_head(
    config: Config, score: Score, plasticity: Plasticity = Plasticity.NEW_ONLY
) -> GradientHead:
    coarse, fine = config.coarse_head, config.head
    return GradientHead(
        score,
        plasticity,
        coarse_descent=Descent(**coarse.flat(), nesterov=True, anneal=True),
        fine_descent=Descent(fine.steps, fine.learning_rate, fine.momentum, fine.weight_decay),
    )


def _knowe(config: Config) -> Method:
    return Method(config.pretrain, gradient_head(config, Cosine(config.head.temperature)))


def _parent_first(config: Config, closed: bool = False) -> Method:
    return Method(config.pretrain, ParentFirst(config.parent_first, closed))


def _coarse_only(config: Config) -> Method:
    return Method(config.pretrain, CoarseOnly(gradient_head(config, Dot())))


CATALOGUE: dict[str, Callable[[Config], Method]] = {
    "knowe": _knowe,
    "parent-first": _parent_first,
    "parent-first-closed": functools.partial(_parent_first, closed=True),
    FLOOR: _coarse_only,
}

# The heads of `knowe fit`: a frozen encoder, no per-image features, one lesson at a time.
TEACHABLE = ("parent-first", "parent-first-closed", "knowe")


def build_method(name: str, config: Config) -> Method:
    if name not in CATALOGUE:
        raise unknown("method", name, [*CATALOGUE, "all"])
    return CATALOGUE[name](config)


def method_names(requested: Iterable[str]) -> tuple[str, ...]:
    """Expand `all`, drop repeats, and end with the floor."""
    names = [name for asked in requested for name in (CATALOGUE if asked == "all" else [asked])]
    return (*dict.fromkeys(name for name in names if name != FLOOR), FLOOR)
