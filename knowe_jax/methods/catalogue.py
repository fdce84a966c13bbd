"""The one place where a name becomes a composition of parts."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from knowe_jax.config import Config
from knowe_jax.errors import InputError, unknown
from knowe_jax.heads.class_means import NearestMean, StreamingLDA
from knowe_jax.heads.coarse_only import CoarseOnly
from knowe_jax.heads.corrections import ScaIL, WeightAligning
from knowe_jax.heads.examples import NearestMedian, NearestNeighbours
from knowe_jax.heads.gradient import GradientHead
from knowe_jax.heads.head import Head
from knowe_jax.heads.parent_first.head import ParentFirst
from knowe_jax.heads.penalties import Subspace
from knowe_jax.heads.plasticity import Plasticity
from knowe_jax.heads.scores import Cosine, Dot, Linear, Score, WeightNorm
from knowe_jax.heads.trainer import Descent
from knowe_jax.methods.finetune import Distillation, FineTune
from knowe_jax.methods.method import FrozenEncoder, Method

FLOOR = "coarse-only"

Builder = Callable[[Config], Method]


def gradient_head(
    config: Config, score: Score, plasticity: Plasticity = Plasticity.NEW_ONLY, **parts: Any
) -> GradientHead:
    coarse, fine = config.coarse_head, config.head
    return GradientHead(
        score,
        plasticity,
        coarse_descent=Descent(**coarse.flat(), nesterov=True, anneal=True),
        fine_descent=Descent(fine.steps, fine.learning_rate, fine.momentum, fine.weight_decay),
        **parts,
    )


def frozen(config: Config, head: Head, rehearses: bool = False) -> Method:
    return Method(config.pretrain, FrozenEncoder(head, rehearses))


def _tuned(config: Config, head: GradientHead, distillation: Distillation | None = None) -> Method:
    descent = replace(head.fine_descent, epochs=config.tuning.steps or config.head.steps)
    learner = FineTune(
        replace(head, fine_descent=descent), config.tuning.learning_rate, distillation
    )
    return Method(config.pretrain, learner)


def _knowe_head(config: Config) -> GradientHead:
    return gradient_head(config, Cosine(config.head.temperature))


def _open_linear(config: Config, **parts: Any) -> GradientHead:
    return gradient_head(config, Dot(), Plasticity.ALL_COLUMNS, **parts)


def _subspace(config: Config) -> Method:
    return frozen(config, gradient_head(config, Dot(), penalty=Subspace(**config.subspace.flat())))


def _output_layer(score: Score, plasticity: Plasticity, config: Config) -> Method:
    """Weight decay would move the columns that a mask is there to keep."""
    head = gradient_head(config, score, plasticity)
    head = replace(head, fine_descent=replace(head.fine_descent, weight_decay=0.0))
    return replace(frozen(config, head), is_papers=False)


def _without_contrast(method: Method, config: Config) -> Method:
    return replace(method, recipe=replace(method.recipe, loss="none"))


def _with_tuning(method: Method, config: Config) -> Method:
    if method.tunes_encoder or method.rehearses:
        raise InputError("it tunes its encoder already, or keeps features that would go stale")
    return replace(method, learner=_tuned(config, _trained_head(method)).learner)


def _with_head_parts(method: Method, config: Config, **parts: Any) -> Method:
    head = replace(_trained_head(method), **parts)
    return replace(method, learner=replace(method.learner, head=head))


def _trained_head(method: Method) -> GradientHead:
    if not isinstance(method.head, GradientHead):
        raise InputError("its head is not trained by gradients")
    return method.head


# Each undoes one of the paper's four factors. Any of them may follow a name, in any order.
ABLATIONS: dict[str, Callable[[Method, Config], Method]] = {
    "-no-contrast": _without_contrast,
    "-tune-encoder": _with_tuning,
    "-no-norm": functools.partial(_with_head_parts, score=Dot()),
    "-no-freeze": functools.partial(_with_head_parts, plasticity=Plasticity.ALL_COLUMNS),
}


def _ablated(name: str, ablation: str, config: Config) -> Method:
    method = build_method(name, config)
    try:
        return ABLATIONS[ablation](method, config)
    except InputError as error:
        raise InputError(f"{ablation} cannot follow {name}: {error}.") from error


PAPER: dict[str, Builder] = {
    "knowe": lambda config: frozen(config, _knowe_head(config)),
    **{f"knowe{end}": functools.partial(_ablated, "knowe", end) for end in ABLATIONS},
    "finetune": lambda config: _tuned(config, _open_linear(config)),
    "lwf": lambda config: _tuned(config, _open_linear(config), Distillation(**config.lwf.flat())),
    "scail": lambda config: _tuned(config, _open_linear(config, correction=ScaIL())),
    "weight-align": lambda config: frozen(
        config, gradient_head(config, Dot(), correction=WeightAligning())
    ),
    "subspace": _subspace,
    "joint": lambda config: frozen(config, _knowe_head(config), rehearses=True),
}
OURS: dict[str, Builder] = {
    "parent-first": lambda config: frozen(config, ParentFirst(config.parent_first, False)),
    "parent-first-closed": lambda config: frozen(config, ParentFirst(config.parent_first, True)),
    FLOOR: lambda config: frozen(config, CoarseOnly(gradient_head(config, Dot()))),
}
_LAYERS = {
    "linear": Linear(),
    "linear-no-bias": Dot(),
    "weight-norm": WeightNorm(),
    "original-weight-norm": WeightNorm(gain=True),
    "cosine": Cosine(temperature=1.0),
}
_MASKS = {
    "": Plasticity.ALL_COLUMNS,
    "+single-mask": Plasticity.SINGLE_MASK,
    "+group-mask": Plasticity.GROUP_MASK,
}
STUDY: dict[str, Builder] = {
    **{
        layer + mask: functools.partial(_output_layer, score, plasticity)
        for layer, score in _LAYERS.items()
        for mask, plasticity in _MASKS.items()
    },
    "nearest-mean": lambda config: frozen(config, NearestMean()),
    "nearest-median": lambda config: frozen(config, NearestMedian()),
    "knn": lambda config: frozen(config, NearestNeighbours()),
    "slda": lambda config: frozen(config, StreamingLDA()),
}
CATALOGUE = PAPER | OURS | STUDY

# With the paper's own rows, these complete the 2 × 2 × 2 grid that its claims are about.
FOR_CLAIMS = (
    "knowe-no-norm-no-freeze",
    "knowe-tune-encoder-no-norm",
    "knowe-tune-encoder-no-freeze",
)
FROZEN_IN_CLAIMS = ("knowe", "knowe-no-norm", "knowe-no-freeze", "knowe-no-norm-no-freeze")

# The heads of `knowe fit`: a frozen encoder, no per-image features, one lesson at a time.
TEACHABLE = (
    "parent-first",
    "parent-first-closed",
    "knowe",
    *(name for name, build in STUDY.items() if not build(Config()).head.keeps_features),
)


def build_method(name: str, config: Config) -> Method:
    if name in CATALOGUE:
        return CATALOGUE[name](config)
    for ablation in ABLATIONS:
        if name.endswith(ablation):
            return _ablated(name.removesuffix(ablation), ablation, config)
    raise unknown("method", name, [*CATALOGUE, "all"])


def method_names(requested: Iterable[str]) -> tuple[str, ...]:
    """Expand `all`, drop repeats, and end with the floor."""
    names = [name for asked in requested for name in (PAPER | OURS if asked == "all" else [asked])]
    return (*dict.fromkeys(name for name in names if name != FLOOR), FLOOR)
