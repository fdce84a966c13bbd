"""The output layers of Lesort, George and Rish: https://arxiv.org/abs/2106.01834.

Features are z, and the column of class i is Aᵢ. The first five take either mask as `plasticity`.
"""

from dataclasses import replace

from knowe_jax.config.schema import HeadConfig
from knowe_jax.heads.class_means import NearestMean, StreamingLDA
from knowe_jax.heads.examples import NearestMedian, NearestNeighbours
from knowe_jax.heads.gradient.head import GradientHead
from knowe_jax.heads.gradient.plasticity import Plasticity
from knowe_jax.heads.gradient.scores import Cosine, Dot, Linear, Score, WeightNorm
from knowe_jax.methods.knowe import gradient_head


def linear(config: HeadConfig, plasticity: Plasticity) -> GradientHead:
    """Aᵢ·z + bᵢ."""
    return _layer(config, Linear(), plasticity)


def linear_no_bias(config: HeadConfig, plasticity: Plasticity) -> GradientHead:
    """Aᵢ·z."""
    return _layer(config, Dot(), plasticity)


def weight_norm(config: HeadConfig, plasticity: Plasticity) -> GradientHead:
    """Aᵢ·z / ‖Aᵢ‖."""
    return _layer(config, WeightNorm(), plasticity)


def original_weight_norm(config: HeadConfig, plasticity: Plasticity) -> GradientHead:
    """gᵢ Aᵢ·z / ‖Aᵢ‖, with gᵢ learned: Salimans and Kingma, https://arxiv.org/abs/1602.07868."""
    return _layer(config, WeightNorm(gain=True), plasticity)


def cosine(config: HeadConfig, plasticity: Plasticity) -> GradientHead:
    """cos(z, Aᵢ), with no temperature."""
    return _layer(config, Cosine(temperature=1.0), plasticity)


def nearest_mean(config: HeadConfig) -> NearestMean:
    """−‖z − the mean of class i‖."""
    return NearestMean()


def nearest_median(config: HeadConfig) -> NearestMedian:
    """−‖z − the median of class i‖, by coordinate."""
    return NearestMedian()


def knn(config: HeadConfig) -> NearestNeighbours:
    """The votes of the five nearest examples, each weighted by 1 / distance."""
    return NearestNeighbours()


def slda(config: HeadConfig) -> StreamingLDA:
    """μᵢᵀΣ⁻¹z − μᵢᵀΣ⁻¹μᵢ / 2: Hayes and Kanan, https://arxiv.org/abs/1909.01520."""
    return StreamingLDA()


def _layer(config: HeadConfig, score: Score, plasticity: Plasticity) -> GradientHead:
    """Weight decay would move the columns that a mask is there to keep."""
    head = gradient_head(config, score, plasticity)
    return replace(head, fine_descent=replace(head.fine_descent, weight_decay=0.0))
