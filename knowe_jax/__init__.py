"""Coarse-to-fine few-shot incremental learning in JAX.

The names in `__all__` are the public API. They load on first use, so importing is quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from knowe_jax.config_files import load_config
    from knowe_jax.errors import InputError, KnoweError
    from knowe_jax.experiments.coarse_to_fine import run

__version__ = "0.1.0"
__all__ = ["InputError", "KnoweError", "__version__", "load_config", "run"]

_HOMES = {
    "InputError": "errors",
    "KnoweError": "errors",
    "load_config": "config_files",
    "run": "experiments.coarse_to_fine",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
