"""What the commands for photos do: one call of the API each, and its outcome in words."""

import argparse
import os
import sys
from collections.abc import Iterator

from knowe_jax.classifier.answers import Prediction
from knowe_jax.classifier.folder import holds_model
from knowe_jax.classifier.model import DEFAULT_HEAD, Classifier
from knowe_jax.classifier.printing import (
    class_counts,
    evaluation_text,
    info_text,
    write_predictions,
)
from knowe_jax.classifier.snapshot import Change
from knowe_jax.errors import InputError, UnreadablePhoto, some
from knowe_jax.paths import user_path
from knowe_jax.progress import log


def fit(options: argparse.Namespace) -> None:
    folder = user_path(options.model)
    if holds_model(folder) and not options.overwrite:
        raise InputError(f"{folder} already holds a model. Choose another, or add --overwrite.")
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):  # Found out before the long part.
        raise InputError(f"Cannot write a model to {folder}: {nearest} is not a writable folder.")
    model = Classifier.fit(
        options.photos,
        encoder=options.encoder,
        head=options.head or DEFAULT_HEAD,
        image_size=options.image_size,
        mirror=options.mirror,
        skip_unreadable=options.skip_unreadable,
    )
    model.save(folder, overwrite=options.overwrite)
    _tell(f"Fitted {_summary(model.history[-1])}", model, options)


def teach(options: argparse.Namespace) -> None:
    skip = options.skip_unreadable
    model = Classifier.update(
        options.model, lambda x: x.teach(options.photos, skip_unreadable=skip)
    )
    _tell(f"Taught {_summary(model.history[-1])}", model, options)


def forget(options: argparse.Namespace) -> None:
    model = Classifier.update(options.model, lambda before: before.forget(options.name))
    _tell(f"Forgot {_summary(model.history[-1])}", model, options)


def undo(options: argparse.Namespace) -> None:
    undone = []

    def step_back(before: Classifier) -> Classifier:
        undone.append(before.history[-1])
        return before.undo()

    model = Classifier.update(options.model, step_back)
    _tell(f"Undid `{undone[0].action}` of {_summary(undone[0])}", model, options)


def predict(options: argparse.Namespace) -> int:
    model = Classifier.load(options.model)
    outcomes = model.predict_each(options.paths, top=options.top, caution=options.caution)
    unreadable = []

    def noting_faults() -> Iterator[Prediction | UnreadablePhoto]:
        for outcome in outcomes:
            if isinstance(outcome, UnreadablePhoto):
                log.warning("%s", outcome)
                unreadable.append(outcome)
            yield outcome

    write_predictions(noting_faults(), options.format, sys.stdout)
    return InputError.exit_status if unreadable else 0


def evaluate(options: argparse.Namespace) -> None:
    model = Classifier.load(options.model)
    result = model.evaluate(
        options.photos, caution=options.caution, skip_unreadable=options.skip_unreadable
    )
    print(evaluation_text(result, options.format))


def info(options: argparse.Namespace) -> None:
    print(info_text(Classifier.load(options.model)))


def _summary(change: Change) -> str:
    photos = f" from {change.photos} photo{'s' * (change.photos > 1)}" if change.photos else ""
    return some(change.classes, 3) + photos


def _tell(news: str, model: Classifier, options: argparse.Namespace) -> None:
    print(f"{news}.\n{options.model} now has {class_counts(model)}.")
