"""What the benchmark needs to know about a method."""

from dataclasses import dataclass, field, replace
from typing import final

from knowe_jax.config.schema import Config, PretrainSettings
from knowe_jax.heads.gradient.head import GradientHead
from knowe_jax.heads.gradient.plasticity import Plasticity
from knowe_jax.heads.head import Head
from knowe_jax.methods.finetune import Distillation, FineTune
from knowe_jax.pretrain.objectives.catalogue import build_objective
from knowe_jax.storage.files import Json


@final
@dataclass(frozen=True)
class FrozenEncoder:
    """A head that learns from fixed features.

    Attributes:
        rehearses: whether each lesson holds all support sets so far, as in joint training.
    """

    head: Head
    rehearses: bool = False


@dataclass(frozen=True)
class Method:
    """Methods with equal recipes share one encoder and its features; `FineTune` changes a copy.

    Attributes:
        source: a hash of the file that defines a user's head, so that an edit is run again.
        is_papers: whether it is trained as in the Knowe paper, and so bears on its claims.
        variant_of, variant: for an ablation or a masked layer, the plain method and the change.
    """

    recipe: PretrainSettings
    learner: FrozenEncoder | FineTune
    source: str = ""
    is_papers: bool = True
    variant_of: str = field(default="", compare=False)
    variant: str = field(default="", compare=False)

    @property
    def head(self) -> Head:
        return self.learner.head

    @property
    def tunes_encoder(self) -> bool:
        return isinstance(self.learner, FineTune)

    @property
    def rehearses(self) -> bool:
        return isinstance(self.learner, FrozenEncoder) and self.learner.rehearses

    def basic_facts(self) -> Json:
        """What the reports of both runs and studies say of it."""
        facts: Json = {"keeps_features": self.head.keeps_features or self.rehearses}
        if self.variant:
            facts |= {"variant_of": self.variant_of, "variant": self.variant}
        return facts

    def facts(self) -> Json:
        """Describe it for the report. `factors` is set if the paper's four say all about it."""
        learner, head, facts = self.learner, self.head, self.basic_facts()
        if isinstance(learner, FineTune):
            facts["tuning_steps"] = learner.head.fine_descent.epochs
        distils = isinstance(learner, FineTune) and learner.distillation is not None
        is_plain = isinstance(head, GradientHead) and head.is_plain and self.is_papers
        if isinstance(head, GradientHead) and is_plain and not (distils or self.rehearses):
            facts["steps"] = head.fine_descent.epochs
            facts["factors"] = {
                "contrast": build_objective(self.recipe).needs_keys,
                "frozen_encoder": not self.tunes_encoder,
                "normalised": head.score.is_normalised,
                "frozen_columns": head.plasticity is Plasticity.NEW_ONLY,
            }
        return facts


def frozen(config: Config, head: Head, rehearses: bool = False) -> Method:
    """The method that teaches `head` on the config's encoder, which it leaves as it is."""
    return Method(config.pretrain, FrozenEncoder(head, rehearses))


def tuned(config: Config, head: GradientHead, distillation: Distillation | None = None) -> Method:
    """The method that trains a copy of the config's encoder along with `head`."""
    descent = replace(head.fine_descent, epochs=config.tuning.steps or config.head.steps)
    head = replace(head, fine_descent=descent)
    return Method(config.pretrain, FineTune(head, config.tuning.learning_rate, distillation))
