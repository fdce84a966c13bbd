"""Which methods a run consists of, settled before any long work."""

from dataclasses import dataclass

from knowe_jax.config.schema import Config
from knowe_jax.errors import InputError
from knowe_jax.methods.catalogue import FOR_CLAIMS, FROZEN_IN_CLAIMS, method_names
from knowe_jax.methods.imported import find_method
from knowe_jax.methods.method import Method
from knowe_jax.runtime.progress import log


@dataclass(frozen=True)
class RunPlan:
    """Attributes:
    methods: by name.
    supplementary: the names among them that are run for the paper's claims alone.
    skipped: the names in `all` that this data or encoder rules out, each with the reason.
    """

    methods: dict[str, Method]
    supplementary: tuple[str, ...]
    skipped: dict[str, str]

    @property
    def reported(self) -> tuple[str, ...]:
        return tuple(name for name in self.methods if name not in self.supplementary)


def requested_methods(config: Config) -> dict[str, Method]:
    extra, steps = FOR_CLAIMS if "all" in config.methods else (), config.tuning.steps
    methods = {name: find_method(name, config) for name in (*method_names(config.methods), *extra)}
    if extra and steps not in (0, config.head.steps):
        # Fewer steps forget less, which must not be put down to tuning the encoder.
        short = config.updated({"head.steps": steps})
        methods |= {f"{x} ({steps} steps)": find_method(x, short) for x in FROZEN_IN_CLAIMS}
    return methods


def make_plan(
    config: Config, requested: dict[str, Method], has_images: bool, pretrains: bool
) -> RunPlan:
    """A method that cannot run is an error if it was named, and is left out if `all` brought it."""
    skipped = {}
    for name, method in requested.items():
        if method.tunes_encoder and not has_images:
            skipped[name] = "it tunes an encoder, and the data are embeddings"
        elif method.recipe != config.pretrain and not pretrains:
            skipped[name] = "it changes the pretraining, and this run pretrains no encoder"
        if name in skipped and name in config.methods:
            raise InputError(f"Cannot run {name}: {skipped[name]}.")
    methods = {name: method for name, method in requested.items() if name not in skipped}
    asked = method_names(config.methods)
    skipped = {name: reason for name, reason in skipped.items() if name in asked}
    for name, reason in skipped.items():
        log.warning("Leaving out %s: %s.", name, reason)
    return RunPlan(methods, tuple(name for name in methods if name not in asked), skipped)
