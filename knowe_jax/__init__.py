"""Coarse-to-fine few-shot incremental learning in JAX.

The names in `__all__` are the public API. They load on first use, so importing is quick.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from knowe_jax.classifier.answers.discovery import Discovery
    from knowe_jax.classifier.answers.estimate import Estimate
    from knowe_jax.classifier.answers.evaluation import Evaluation
    from knowe_jax.classifier.answers.prediction import Guess, Prediction
    from knowe_jax.classifier.model import Classifier
    from knowe_jax.classifier.objects.found import Found, Sighting
    from knowe_jax.config.files import load_config
    from knowe_jax.data.photos.labels.source import Manifest
    from knowe_jax.errors import InputError, KnoweError, UnreadablePhoto
    from knowe_jax.experiments.sessions.run import run
    from knowe_jax.experiments.study.run import study
    from knowe_jax.heads.head import Head, Lesson
    from knowe_jax.numerics import MASKED

__version__ = "0.1.0"
__all__ = [
    "MASKED",
    "Classifier",
    "Discovery",
    "Estimate",
    "Evaluation",
    "Found",
    "Guess",
    "Head",
    "InputError",
    "KnoweError",
    "Lesson",
    "Manifest",
    "Prediction",
    "Sighting",
    "UnreadablePhoto",
    "__version__",
    "load_config",
    "run",
    "study",
]

_HOMES = {
    "Classifier": "classifier.model",
    "Discovery": "classifier.answers.discovery",
    "Estimate": "classifier.answers.estimate",
    "Evaluation": "classifier.answers.evaluation",
    "Guess": "classifier.answers.prediction",
    "Prediction": "classifier.answers.prediction",
    "Found": "classifier.objects.found",
    "Sighting": "classifier.objects.found",
    "Manifest": "data.photos.labels.source",
    "UnreadablePhoto": "errors",
    "InputError": "errors",
    "KnoweError": "errors",
    "Head": "heads.head",
    "Lesson": "heads.head",
    "MASKED": "numerics",
    "load_config": "config.files",
    "study": "experiments.study.run",
    "run": "experiments.sessions.run",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
