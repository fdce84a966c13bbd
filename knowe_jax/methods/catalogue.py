"""The one place where a name becomes a method. The contract tests cover every head in it."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace

from knowe_jax.config.schema import Config, HeadConfig
from knowe_jax.errors import InputError, unknown
from knowe_jax.heads.gradient.plasticity import Plasticity
from knowe_jax.heads.head import Head
from knowe_jax.methods import baselines, knowe, ours, output_layers
from knowe_jax.methods.method import Method, frozen

FLOOR = "coarse-only"

Builder = Callable[[Config], Method]
HeadBuilder = Callable[[HeadConfig], Head]

# Each undoes one of the paper's four factors. Any of them may follow a name, in any order.
ABLATIONS = {
    "-no-contrast": knowe.no_contrast,
    "-tune-encoder": knowe.tune_encoder,
    "-no-norm": knowe.no_norm,
    "-no-freeze": knowe.no_freeze,
}
_OUR_HEADS: dict[str, HeadBuilder] = {
    "tree": ours.tree,
    "parent-first": ours.parent_first,
    "parent-first-closed": ours.parent_first_closed,
}
_LAYERS = {
    "linear": output_layers.linear,
    "linear-no-bias": output_layers.linear_no_bias,
    "weight-norm": output_layers.weight_norm,
    "original-weight-norm": output_layers.original_weight_norm,
    "cosine": output_layers.cosine,
}
_MASKS = {
    "": Plasticity.ALL_COLUMNS,
    "single-mask": Plasticity.SINGLE_MASK,
    "group-mask": Plasticity.GROUP_MASK,
}
_MASKED = {
    f"{layer}+{mask}" if mask else layer: (layer, mask) for layer in _LAYERS for mask in _MASKS
}
_STUDY_HEADS: dict[str, HeadBuilder] = {
    **{
        name: functools.partial(_LAYERS[layer], plasticity=_MASKS[mask])
        for name, (layer, mask) in _MASKED.items()
    },
    "nearest-mean": output_layers.nearest_mean,
    "nearest-median": output_layers.nearest_median,
    "knn": output_layers.knn,
    "slda": output_layers.slda,
}


def _of_head(build: HeadBuilder) -> Builder:
    return lambda config: frozen(config, build(config.head_config))


def _of_study(name: str, config: Config) -> Method:
    layer, mask = _MASKED.get(name, ("", ""))
    method = _of_head(_STUDY_HEADS[name])(config)
    return replace(method, is_papers=False, variant_of=layer, variant=mask)


def _ablated(name: str, ablation: str, config: Config) -> Method:
    method = build_method(name, config)
    try:
        changed = ABLATIONS[ablation](method, config)
    except InputError as error:
        raise InputError(f"{ablation} cannot follow {name}: {error}.") from error
    variant = (method.variant + ablation).removeprefix("-")
    return replace(changed, variant_of=method.variant_of or name, variant=variant)


PAPER: dict[str, Builder] = {
    "knowe": _of_head(knowe.knowe),
    **{f"knowe{end}": functools.partial(_ablated, "knowe", end) for end in ABLATIONS},
    "finetune": baselines.finetune,
    "lwf": baselines.lwf,
    "scail": baselines.scail,
    "weight-align": baselines.weight_align,
    "subspace": baselines.subspace,
    "joint": baselines.joint,
}
OURS = {name: _of_head(build) for name, build in (_OUR_HEADS | {FLOOR: ours.coarse_only}).items()}
STUDY: dict[str, Builder] = {name: functools.partial(_of_study, name) for name in _STUDY_HEADS}
CATALOGUE = PAPER | OURS | STUDY

# With the paper's own rows, these complete the 2 × 2 × 2 grid that its claims are about.
FOR_CLAIMS = (
    "knowe-no-norm-no-freeze",
    "knowe-tune-encoder-no-norm",
    "knowe-tune-encoder-no-freeze",
)
FROZEN_IN_CLAIMS = ("knowe", "knowe-no-norm", "knowe-no-freeze", "knowe-no-norm-no-freeze")

# The heads of photo models: a frozen encoder, no per-image features, one lesson at a time.
TEACHABLE = {
    name: build
    for name, build in (_OUR_HEADS | {"knowe": knowe.knowe} | _STUDY_HEADS).items()
    if not build(HeadConfig()).keeps_features
}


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
