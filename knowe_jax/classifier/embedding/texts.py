"""From the names of classes to vectors, through the encoder's text tower."""

import re
from collections.abc import Mapping

import numpy as np

from knowe_jax.data.name_lists import common_name
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.siglip.text import embed_texts, logit_scale_and_bias
from knowe_jax.errors import InputError
from knowe_jax.numerics import host_unit
from knowe_jax.taxonomy import Label

READER = "siglip2-base"


def require_reader(encoder: Encoder | None) -> None:
    if encoder is None or not encoder.reads_text:
        raise InputError(
            f"The encoder, {encoder or 'none'}, cannot read names. Make a model with `knowe new "
            f"--encoder {READER}`, which can, or teach these classes from photos."
        )


def name_vectors(encoder: Encoder, described: Mapping[Label, str]) -> np.ndarray:
    """Return [n, dim + 1] for classes with their descriptions, as `Texts` keeps them."""
    if not described:
        return np.zeros((0, 0))
    scale, bias = logit_scale_and_bias(encoder)
    features = host_unit(embed_texts(encoder, [prompt(*x) for x in described.items()]))
    return np.c_[scale * features, np.full(len(features), bias)]


def prompt(label: Label, description: str = "") -> str:
    """Return the text that stands for a class.

    >>> prompt(Label("Fruit", "Apple", "PinkLady")), prompt(Label("Juices", "orange_juice"), "1 l")
    ('a photo of pink lady apple', 'a photo of orange juice, 1 l')
    """
    name, kind = spoken(label[-1]), spoken(label[-2]) if label.fine else ""
    text = name if kind.removesuffix("s") in name else f"{name} {kind}"
    return f"a photo of {text}" + f", {description}" * bool(description)


def spoken(name: str) -> str:
    name = common_name(name) or name
    # As in `001.Albatross` and `n01440764 tench`.
    name = re.sub(r"^(n?\d{3,}[._-]+|n\d{8} )(?=[^\W\d]{3})", "", name)
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name)
    return " ".join(re.sub(r"[-_]", " ", name).lower().split())
