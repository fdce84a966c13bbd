"""What the benchmark needs to know about a method."""

from dataclasses import dataclass

from knowe_jax.config import PretrainSettings
from knowe_jax.heads.head import Head


@dataclass(frozen=True)
class Method:
    """A head on a frozen encoder. Methods with equal recipes share the encoder and its features."""

    recipe: PretrainSettings
    head: Head
