"""Coarse-to-fine few-shot incremental learning in JAX.

The public API is listed in `__init__.pyi`. Its names load on first use, so importing is quick.
"""

import lazy_loader

__version__ = "0.5.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ += ["__version__"]
