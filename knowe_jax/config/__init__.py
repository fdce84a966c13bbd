"""Settings: their names and ranges, and the files that hold them."""

from knowe_jax.config.schema import Config

__all__ = ["Config"]
