"""Which heads a study consists of, each set up as the study trains it."""

from dataclasses import replace

from knowe_jax.config.schema import Config
from knowe_jax.errors import InputError
from knowe_jax.heads.gradient.descent import Descent
from knowe_jax.heads.gradient.head import GradientHead
from knowe_jax.methods.catalogue import STUDY
from knowe_jax.methods.imported import find_method
from knowe_jax.methods.method import FrozenEncoder, Method


def study_methods(config: Config) -> dict[str, Method]:
    """Return the methods that `config.heads` names, with `all` expanded."""
    names = (name for asked in config.heads for name in (STUDY if asked == "all" else [asked]))
    return {name: _adapted(name, find_method(name, config), config) for name in names}


def _adapted(name: str, method: Method, config: Config) -> Method:
    head, settings = method.head, config.study
    if method.tunes_encoder or method.rehearses or method.recipe != config.pretrain:
        raise InputError(f"{name} is more than an output layer. Use `knowe run --methods {name}`.")
    if head.needs_coarse_session:
        raise InputError(f"{name} needs a coarse session first. Use `knowe run --methods {name}`.")
    if not isinstance(head, GradientHead):
        return method
    rate = settings.normalised_rate if head.score.is_normalised else settings.linear_rate
    descent = Descent(
        settings.epochs,
        rate,
        settings.momentum,
        weight_decay=0.0,
        batch_size=settings.batch_size,
        clip=settings.clip,
    )
    streamed = replace(head, coarse_descent=descent, fine_descent=descent, stream=descent)
    return replace(method, learner=FrozenEncoder(streamed))
