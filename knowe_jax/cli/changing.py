"""The commands that make or change a model: one call of `Classifier`, and its outcome in words."""

import argparse
import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from knowe_jax.cli.command import classifier
from knowe_jax.cli.photo_options import sources_in
from knowe_jax.errors import InputError, printable
from knowe_jax.storage.paths import is_in_bucket, require_room_for, user_path

if TYPE_CHECKING:
    from knowe_jax.classifier.model import Classifier
    from knowe_jax.classifier.store.history import Change
    from knowe_jax.data.photos.labels.source import Manifest

_VERBS = {"new": "Learned", "fit": "Fitted", "teach": "Taught", "pool": "Pooled", "move": "Moved"}
_VERBS |= {"forget": "Forgot", "take back": "Took back", "merge": "Merged", "rename": "Renamed"}


def _names(options: argparse.Namespace) -> "Manifest | None":
    """Beside photos, `--columns` is for their manifest."""
    if options.names is None:
        return None
    (source,) = sources_in([options.names], options)
    return dataclasses.replace(source, columns=None) if options.photos else source


def _is_normal(options: argparse.Namespace) -> bool:
    """If so, those are the lesson's photos."""
    if options.normal and options.photos:
        raise InputError("Give the normal photos in one lesson, and the others in another.")
    options.photos = options.photos or options.normal or []
    return bool(options.normal)


def _last(model: "Classifier") -> str:
    from knowe_jax.cli.printing import action_of

    return f"{_VERBS[action_of(model.history[-1])]} {_summary(model.history[-1])}"


def _update(
    options: argparse.Namespace,
    change: Callable[["Classifier"], "Classifier"],
    news: Callable[["Classifier"], str] = _last,
) -> None:
    """Change the model and say so. `news` hears the changed model."""
    stored = []

    def noting(before: "Classifier") -> "Classifier":
        stored.append(before)
        return change(before)

    model = classifier().update(options.model, noting, head=options.head)
    is_same = model._contents is stored[0]._contents
    _tell("Nothing changed." if is_same else f"{news(model)}.", model, options)


def _new(options: argparse.Namespace) -> None:
    flags = {"normal": _is_normal(options), "names": _names(options), "force": options.force}
    _make(functools.partial(classifier().new, **flags), options)


def _fit(options: argparse.Namespace) -> None:
    _make(functools.partial(classifier().fit, head=options.head or "tree"), options)


def _make(make: Callable[..., "Classifier"], options: argparse.Namespace) -> None:
    from knowe_jax.classifier.store.model_file import holds_model

    folder = user_path(options.model)
    if holds_model(folder) and not options.overwrite:
        raise InputError(
            f"{folder} already holds a model. Teach it, choose another, or add --overwrite."
        )
    require_room_for(folder)
    model = make(
        sources_in(options.photos, options) or None,
        encoder=options.encoder,
        image_size=options.image_size,
        mirror=options.mirror,
        texture=options.texture,
        skip_unreadable=options.skip_unreadable,
    )
    model.save(folder, overwrite=options.overwrite)
    _tell(f"{_last(model)}.", model, options)


def _teach(options: argparse.Namespace) -> None:
    if others := _other_models(options):
        return _pool(others, options)
    flags = {
        name: getattr(options, name)
        for name in ("under", "add", "restore", "force", "skip_unreadable", "cluster")
    }
    flags["normal"] = _is_normal(options)
    photos, flags["names"] = sources_in(options.photos, options) or None, _names(options)
    _update(options, lambda before: before.teach(photos, **flags))


def _other_models(options: argparse.Namespace) -> list[Path]:
    """A model may lie in the folder of its own photos."""
    from knowe_jax.classifier.store.model_file import holds_model

    own = user_path(options.model).resolve()
    folders = (user_path(x) for x in options.photos if not is_in_bucket(x))
    return [folder for folder in folders if holds_model(folder) and folder.resolve() != own]


def _pool(others: list[Path], options: argparse.Namespace) -> None:
    from knowe_jax.classifier.store.folder import has_other_folders

    if has_other_folders(others[0]):
        raise InputError(
            f"{others[0]} holds a model and other folders too, so either could be meant. Move the "
            "model's files to a folder of their own, and teach the one or the other."
        )
    if len(options.photos) > 1 or options.names or options.under or not options.add:
        raise InputError(
            f"{others[0]} is a model, which is pooled whole. Teach it by itself, and without "
            "--names, --under or --replace."
        )
    _update(options, lambda before: before.pooled(others[0], force=options.force))


def _move(options: argparse.Namespace) -> None:
    given = options.old, options.new, options.merge
    _update(options, lambda before: before.move(*given, force=options.force))


def _forget(options: argparse.Namespace) -> None:
    if options.history:
        news = "Cleared the history: nothing can be undone or redone"
        _update(options, lambda before: before.forget_history(), lambda _: news)
    elif options.photos:
        photos, skip = sources_in(options.photos, options), options.skip_unreadable
        _update(options, lambda x: x.forget_photos(photos, skip_unreadable=skip))
    else:
        _update(options, lambda before: before.forget(options.name))


def _undo(options: argparse.Namespace) -> None:
    _update(options, lambda before: before.undo(), lambda x: f"Undid {_named(x.next_redo)}")


def _redo(options: argparse.Namespace) -> None:
    _update(options, lambda before: before.redo(), lambda x: f"Redid {_named(x.next_undo)}")


def _summary(change: "Change") -> str:
    from knowe_jax.classifier.lessons.words import photos_in_words
    from knowe_jax.cli import printing

    classes, photos = printing.changed_classes(change), photos_in_words(change.photos)
    if change.action == "take back":
        return f"{photos} of {classes}" if change.classes else "boxes that were in no class"
    if not change.classes:
        return "what is no object"
    return f"{classes} from {photos}" if change.photos else classes


def _named(change: "Change | None") -> str:
    from knowe_jax.cli.printing import action_of

    return f"`{action_of(change)}` of {_summary(change)}" if change else "nothing"


def _tell(news: str, model: "Classifier", options: argparse.Namespace) -> None:
    from knowe_jax.classifier.lessons.words import in_words
    from knowe_jax.classifier.state.state import class_counts

    lines = [*in_words(note for note in model.notes if not note.is_doubt), news]
    lines.append(f"{options.model} now has {class_counts(model.photo_counts)}.")
    print(*map(printable, lines), sep="\n")


ACTIONS = _new, _fit, _teach, _move, _forget, _undo, _redo
