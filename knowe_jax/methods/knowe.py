"""Knowe, and its ablations: Xiang et al., https://arxiv.org/abs/2111.14806."""

from dataclasses import replace

from knowe_jax.config.schema import Config, HeadConfig
from knowe_jax.errors import InputError
from knowe_jax.heads.gradient.descent import Descent
from knowe_jax.heads.gradient.head import GradientHead
from knowe_jax.heads.gradient.plasticity import Plasticity
from knowe_jax.heads.gradient.scores import Cosine, Dot, Score
from knowe_jax.methods.method import Method, tuned


def knowe(config: HeadConfig) -> GradientHead:
    """Cosine logits (equation 2), of which a session trains only the new columns (section 5.3).

    It minimises equation 3 of https://arxiv.org/abs/2111.14806, on a frozen encoder that was
    pretrained with equation 1.

    >>> head = knowe(HeadConfig())
    >>> head.score, head.plasticity.value
    (Cosine(temperature=0.5), 'new-only')
    """
    return gradient_head(config, Cosine(config.head.temperature), Plasticity.NEW_ONLY)


def gradient_head(config: HeadConfig, score: Score, plasticity: Plasticity) -> GradientHead:
    """A head with the paper's two descents (section 6.2): for session 0, and for later ones."""
    coarse, fine = config.coarse_head, config.head
    return GradientHead(
        score,
        plasticity,
        coarse_descent=Descent(**coarse.flat(), nesterov=True, anneal=True),
        fine_descent=Descent(fine.steps, fine.learning_rate, fine.momentum, fine.weight_decay),
    )


def no_contrast(method: Method, config: Config) -> Method:
    """Pretrain on the coarse cross-entropy alone, without equation 1 (section 6.3)."""
    return replace(method, recipe=replace(method.recipe, loss="none"))


def tune_encoder(method: Method, config: Config) -> Method:
    """Let each session train the encoder too (section 6.3)."""
    if method.tunes_encoder or method.rehearses:
        raise InputError("it tunes its encoder already, or keeps features that would go stale")
    return replace(method, learner=tuned(config, _trained_head(method)).learner)


def no_norm(method: Method, config: Config) -> Method:
    """Take plain dot products in place of equation 2 (section 6.3)."""
    return _with_head(method, replace(_trained_head(method), score=Dot()))


def no_freeze(method: Method, config: Config) -> Method:
    """Let each session train the old columns too (section 6.3)."""
    return _with_head(method, replace(_trained_head(method), plasticity=Plasticity.ALL_COLUMNS))


def _with_head(method: Method, head: GradientHead) -> Method:
    return replace(method, learner=replace(method.learner, head=head))


def _trained_head(method: Method) -> GradientHead:
    if not isinstance(method.head, GradientHead):
        raise InputError("its head is not trained by gradients")
    return method.head
