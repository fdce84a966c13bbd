"""The optimiser of pretraining: the paper's SGD, with Muon for the convolutions if asked."""

import jax
import optax

from knowe_jax.config.schema import PretrainSettings


def build_optimiser(
    settings: PretrainSettings, rate: optax.Schedule
) -> optax.GradientTransformation:
    """`rate` is SGD's. Muon's follows it in proportion."""
    sgd = optax.chain(
        optax.add_decayed_weights(settings.weight_decay), optax.sgd(rate, settings.momentum)
    )
    if not settings.muon_rate:
        return sgd
    as_matrix = optax.contrib.MuonDimensionNumbers(reduction_axis=(0, 1, 2), output_axis=3)
    muon = optax.chain(
        optax.contrib.scale_by_muon(
            ns_steps=settings.muon_steps,
            beta=settings.momentum,
            weight_dimension_numbers=lambda tree: jax.tree.map(lambda _: as_matrix, tree),
        ),
        optax.add_decayed_weights(settings.muon_decay),
        optax.scale(settings.muon_rate / settings.learning_rate),
        optax.scale_by_learning_rate(rate),
    )
    return optax.partition(
        {"sgd": sgd, "muon": muon},
        lambda params: jax.tree.map(lambda leaf: "muon" if leaf.ndim == 4 else "sgd", params),
    )
