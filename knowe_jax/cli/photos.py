"""The commands for photos: one call of `Classifier` each, and its outcome in words."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from knowe_jax.cli.command import Action, Commands, add_command
from knowe_jax.errors import InputError, UnreadablePhoto, first_few
from knowe_jax.storage.cache import keep_compilations
from knowe_jax.storage.paths import user_path

if TYPE_CHECKING:
    from knowe_jax.classifier.answers import Prediction
    from knowe_jax.classifier.model import Classifier
    from knowe_jax.classifier.snapshot import Change


def add_commands(commands: Commands) -> None:
    def command(
        name: str, action: Action, summary: str, layout: str = ""
    ) -> argparse.ArgumentParser:
        parser = add_command(commands, name, action, summary)
        parser.add_argument("--model", required=True, metavar="DIR", help="the model's folder")
        if name != "fit":
            parser.add_argument(
                "--head", metavar="FILE.py:NAME", help="again, if the model has a head of your own"
            )
        if layout:
            described = f"a folder of {layout}, or a CSV manifest of path, coarse and fine"
            parser.add_argument("photos", metavar="PHOTOS", help=described)
            parser.add_argument(
                "--skip-unreadable", action="store_true", help="go on without broken photos"
            )
        return parser

    either = "COARSE/*.jpg or COARSE/FINE/*.jpg"
    fit = command("fit", _fit, "make a model from photos of coarse classes", either)
    fit.add_argument(
        "--encoder",
        metavar="NAME",
        help="a published one, such as dinov2-small (the default) or resnet18, a folder of its "
        "weights, or the --out folder of `knowe run`",
    )
    fit.add_argument(
        "--head",
        metavar="NAME",
        help="parent-first (the default), parent-first-closed, knowe, a head of `knowe study` "
        "that keeps no features, such as slda, or your own as FILE.py:NAME",
    )
    fit.add_argument(
        "--image-size",
        type=int,
        metavar="PIXELS",
        help="for dinov2-small, 308 by default; 224 is twice as fast and less accurate",
    )
    fit.add_argument("--mirror", action="store_true", help="also look at each photo's mirror image")
    fit.add_argument("--overwrite", action="store_true", help="replace the model in DIR")

    command("teach", _teach, "add fine classes from a few photos of each", "COARSE/FINE/*.jpg")

    predict = command("predict", _predict, "label photos")
    predict.add_argument("paths", nargs="+", metavar="PATH", help="photos, folders or manifests")
    predict.add_argument("--format", choices=("table", "csv", "jsonl"), default="table")
    predict.add_argument("--top", type=int, default=3, metavar="N", help="classes shown (3)")

    evaluate = command("evaluate", _evaluate, "score a model on labelled photos", either)
    evaluate.add_argument("--format", choices=("table", "json"), default="table")

    for parser in (predict, evaluate):
        parser.add_argument(
            "--caution",
            type=float,
            default=0.0,
            metavar="X",
            help='above 0 answers "kind unknown" more often, below 0 guesses more; try 2 or -2',
        )

    command("info", _info, "show a model's classes and history")
    forget = command("forget", _forget, "remove one fine class")
    forget.add_argument("name", metavar="CLASS", help="FINE or COARSE/FINE")
    command("undo", _undo, "take back the last teach or forget")


def _classifier() -> type["Classifier"]:
    """Import the API, after the settings that must come before JAX."""
    from knowe_jax.runtime.allocator import collect_garbage_rarely

    collect_garbage_rarely()
    keep_compilations()

    from knowe_jax.classifier.model import Classifier

    return Classifier


def _load(options: argparse.Namespace) -> "Classifier":
    return _classifier().load(options.model, head=options.head)


def _update(
    options: argparse.Namespace, change: Callable[["Classifier"], "Classifier"]
) -> "Classifier":
    return _classifier().update(options.model, change, head=options.head)


def _fit(options: argparse.Namespace) -> None:
    classifier = _classifier()

    from knowe_jax.classifier.folder import holds_model
    from knowe_jax.classifier.model import DEFAULT_HEAD

    folder = user_path(options.model)
    if holds_model(folder) and not options.overwrite:
        raise InputError(f"{folder} already holds a model. Choose another, or add --overwrite.")
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):  # Found out before the long part.
        raise InputError(f"Cannot write a model to {folder}: {nearest} is not a writable folder.")
    model = classifier.fit(
        options.photos,
        encoder=options.encoder,
        head=options.head or DEFAULT_HEAD,
        image_size=options.image_size,
        mirror=options.mirror,
        skip_unreadable=options.skip_unreadable,
    )
    model.save(folder, overwrite=options.overwrite)
    _tell(f"Fitted {_summary(model.history[-1])}", model, options)


def _teach(options: argparse.Namespace) -> None:
    skip = options.skip_unreadable
    model = _update(options, lambda x: x.teach(options.photos, skip_unreadable=skip))
    _tell(f"Taught {_summary(model.history[-1])}", model, options)


def _forget(options: argparse.Namespace) -> None:
    model = _update(options, lambda before: before.forget(options.name))
    _tell(f"Forgot {_summary(model.history[-1])}", model, options)


def _undo(options: argparse.Namespace) -> None:
    undone = []

    def step_back(before: "Classifier") -> "Classifier":
        undone.append(before.history[-1])
        return before.undo()

    model = _update(options, step_back)
    _tell(f"Undid `{undone[0].action}` of {_summary(undone[0])}", model, options)


def _predict(options: argparse.Namespace) -> int:
    from knowe_jax.runtime.progress import log

    model = _load(options)
    outcomes = model.predict_each(options.paths, top=options.top, caution=options.caution)
    unreadable = []

    def noting_faults() -> Iterator["Prediction | UnreadablePhoto"]:
        for outcome in outcomes:
            if isinstance(outcome, UnreadablePhoto):
                log.warning("%s", outcome)
                unreadable.append(outcome)
            yield outcome

    from knowe_jax.cli import printing

    printing.write_predictions(noting_faults(), options.format, sys.stdout)
    return InputError.exit_status if unreadable else 0


def _evaluate(options: argparse.Namespace) -> None:
    model = _load(options)
    result = model.evaluate(
        options.photos, caution=options.caution, skip_unreadable=options.skip_unreadable
    )

    from knowe_jax.cli import printing

    print(printing.evaluation_text(result, options.format))


def _info(options: argparse.Namespace) -> None:
    model = _load(options)

    from knowe_jax.cli import printing

    print(printing.info_text(model))


def _summary(change: "Change") -> str:
    photos = f" from {change.photos} photo{'s' * (change.photos > 1)}" if change.photos else ""
    return first_few(change.classes, 3) + photos


def _tell(news: str, model: "Classifier", options: argparse.Namespace) -> None:
    from knowe_jax.cli import printing

    print(f"{news}.\n{options.model} now has {printing.class_counts(model)}.")
