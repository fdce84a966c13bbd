"""The same bits from run to run on a GPU. CPUs and TPUs give them anyway.

By default XLA picks a GPU's kernels by timing them, and some of them add in no fixed order.
"""

import os

from knowe_jax.errors import InputError

_FLAG = "--xla_gpu_deterministic_ops=true"


def is_requested() -> bool:
    return _FLAG in os.environ.get("XLA_FLAGS", "").split()


def request() -> None:
    """XLA reads its flags once, so call this before JAX first uses a device."""
    if not is_requested():
        os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {_FLAG}".strip()


def require() -> None:
    import jax  # Not above: the commands call `request` before they set up JAX's cache.

    if jax.default_backend() == "gpu" and not is_requested():
        raise InputError(
            f"deterministic needs XLA_FLAGS={_FLAG} in the environment before JAX starts. "
            "Set that, or use the command `knowe run`, which does."
        )
