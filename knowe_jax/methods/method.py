"""What the benchmark needs to know about a method."""

from dataclasses import dataclass
from typing import Any, final

from knowe_jax.config import PretrainSettings
from knowe_jax.heads.gradient import GradientHead
from knowe_jax.heads.head import Head
from knowe_jax.heads.plasticity import Plasticity
from knowe_jax.methods.finetune import FineTune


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
    """

    recipe: PretrainSettings
    learner: FrozenEncoder | FineTune
    source: str = ""
    is_papers: bool = True

    @property
    def head(self) -> Head:
        return self.learner.head

    @property
    def tunes_encoder(self) -> bool:
        return isinstance(self.learner, FineTune)

    @property
    def rehearses(self) -> bool:
        return isinstance(self.learner, FrozenEncoder) and self.learner.rehearses

    def facts(self) -> dict[str, Any]:
        """Describe it for the report. `factors` is set if the paper's four say all about it."""
        learner, head = self.learner, self.head
        facts: dict[str, Any] = {"keeps_features": head.keeps_features or self.rehearses}
        if isinstance(learner, FineTune):
            facts["tuning_steps"] = learner.head.fine_descent.epochs
        distils = isinstance(learner, FineTune) and learner.distillation is not None
        is_plain = isinstance(head, GradientHead) and head.is_plain and self.is_papers
        if isinstance(head, GradientHead) and is_plain and not (distils or self.rehearses):
            facts["steps"] = head.fine_descent.epochs
            facts["factors"] = {
                "contrast": self.recipe.loss != "none",
                "frozen_encoder": not self.tunes_encoder,
                "normalised": head.score.is_normalised,
                "frozen_columns": head.plasticity is Plasticity.NEW_ONLY,
            }
        return facts
