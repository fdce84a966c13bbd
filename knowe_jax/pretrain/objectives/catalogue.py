"""The objectives, by their name in `pretrain.loss`."""

from collections.abc import Callable

from knowe_jax.config.schema import PretrainSettings
from knowe_jax.pretrain.objectives.ancor import Ancor
from knowe_jax.pretrain.objectives.linear import LinearClassifier
from knowe_jax.pretrain.objectives.objective import NoContrast, Objective
from knowe_jax.pretrain.objectives.soft import SoftTargets

OBJECTIVES: dict[str, Callable[[PretrainSettings], Objective]] = {
    "ancor": lambda x: Ancor(x.temperature, x.angular),
    "soft": lambda x: SoftTargets(x.temperature, x.target_temperature, x.soft_weight),
    "maskcon": lambda x: SoftTargets(x.temperature, x.target_temperature, x.soft_weight, True),
    "none": lambda _: NoContrast(),
    "linear": lambda x: LinearClassifier(x.smoothing),
}


def build_objective(settings: PretrainSettings) -> Objective:
    return OBJECTIVES[settings.loss](settings)
