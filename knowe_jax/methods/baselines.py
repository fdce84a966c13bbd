"""What the Knowe paper compares with in its Tables 3 to 5: https://arxiv.org/abs/2111.14806."""

from dataclasses import replace

from knowe_jax.config.schema import Config
from knowe_jax.heads.gradient.corrections import ScaIL, WeightAligning
from knowe_jax.heads.gradient.head import GradientHead
from knowe_jax.heads.gradient.penalties import Subspace
from knowe_jax.heads.gradient.plasticity import Plasticity
from knowe_jax.heads.gradient.scores import Dot
from knowe_jax.methods.finetune import Distillation
from knowe_jax.methods.knowe import gradient_head, knowe
from knowe_jax.methods.method import Method, frozen, tuned


def finetune(config: Config) -> Method:
    """Train the encoder and all linear columns on each session's cross-entropy (equation 3).

    The paper's tables call it ANCOR, after its pretraining: https://arxiv.org/abs/2012.03515.
    """
    return tuned(config, _linear(config, Plasticity.ALL_COLUMNS))


def lwf(config: Config) -> Method:
    """`finetune`, with the loss (1 − w) × cross-entropy + w × distillation of the old outputs.

    Li and Hoiem, Learning without Forgetting: https://arxiv.org/abs/1606.09282.
    """
    return tuned(config, _linear(config, Plasticity.ALL_COLUMNS), Distillation(**config.lwf.flat()))


def scail(config: Config) -> Method:
    """`finetune`, after which an old weight of rank r is its first value × μ_now[r] / μ_then[r].

    Belouadah and Popescu, ScaIL: https://arxiv.org/abs/2001.05755.
    """
    return tuned(config, replace(_linear(config, Plasticity.ALL_COLUMNS), correction=ScaIL()))


def weight_align(config: Config) -> Method:
    """Frozen linear columns, and new ones × mean old norm / mean new norm.

    Zhao et al., Weight Aligning: https://arxiv.org/abs/1911.07053.
    """
    head = _linear(config, Plasticity.NEW_ONLY)
    return frozen(config, replace(head, correction=WeightAligning()))


def subspace(config: Config) -> Method:
    """Frozen linear columns, and the penalty α‖W_new‖ + β Σ distance(column, coarse span).

    Akyürek et al., Subspace Regularizers: https://arxiv.org/abs/2110.07059.
    """
    penalty = Subspace(**config.subspace.flat())
    return frozen(config, replace(_linear(config, Plasticity.NEW_ONLY), penalty=penalty))


def joint(config: Config) -> Method:
    """Knowe's equation 3 on all support sets so far: the paper's upper bound (section 6.4)."""
    return frozen(config, knowe(config.head_config), rehearses=True)


def _linear(config: Config, plasticity: Plasticity) -> GradientHead:
    return gradient_head(config.head_config, Dot(), plasticity)
