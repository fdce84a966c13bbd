"""The commands for photos: one call of `Classifier` each, and its outcome in words."""

import argparse
import contextlib
import dataclasses
import functools
import sys
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from knowe_jax.cli.command import Commands
from knowe_jax.cli.photo_options import add_photo_commands, sources_in
from knowe_jax.errors import InputError, UnreadablePhoto, printable
from knowe_jax.storage.cache import keep_compilations
from knowe_jax.storage.paths import check_unused, require_room_for, user_path

if TYPE_CHECKING:
    from knowe_jax.classifier.answers.exported import Exported
    from knowe_jax.classifier.model import Classifier
    from knowe_jax.classifier.store.history import Change
    from knowe_jax.data.photos.labels.source import Manifest
    from knowe_jax.taxonomy import Label

Outcome = TypeVar("Outcome")

_VERBS = {"new": "Learned", "fit": "Fitted", "teach": "Taught", "pool": "Pooled", "move": "Moved"}
_VERBS |= {"forget": "Forgot", "take back": "Took back", "merge": "Merged", "rename": "Renamed"}


def add_commands(commands: Commands) -> None:
    changing = _new, _fit, _teach, _move, _forget, _undo, _redo
    asking = _predict, _find, _count, _evaluate, _discover, _info
    add_photo_commands(commands, {x.__name__[1:]: x for x in (*changing, *asking)})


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


def _classifier() -> type["Classifier"]:
    """Import the API, after the settings that must come before JAX."""
    from knowe_jax.runtime.allocator import collect_garbage_rarely

    collect_garbage_rarely()
    keep_compilations()

    from knowe_jax.classifier.model import Classifier

    return Classifier


def _load(options: argparse.Namespace) -> "Classifier":
    return _classifier().load(options.model, head=options.head)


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

    model = _classifier().update(options.model, noting, head=options.head)
    is_same = model._contents is stored[0]._contents
    _tell("Nothing changed." if is_same else f"{news(model)}.", model, options)


def _new(options: argparse.Namespace) -> None:
    flags = {"normal": _is_normal(options), "names": _names(options), "force": options.force}
    _make(functools.partial(_classifier().new, **flags), options)


def _fit(options: argparse.Namespace) -> None:
    _make(functools.partial(_classifier().fit, head=options.head or "tree"), options)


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
        for name in ("under", "add", "restore", "force", "skip_unreadable")
    }
    flags["normal"] = _is_normal(options)
    photos, flags["names"] = sources_in(options.photos, options) or None, _names(options)
    _update(options, lambda before: before.teach(photos, **flags))


def _other_models(options: argparse.Namespace) -> list[Path]:
    """A model may lie in the folder of its own photos."""
    from knowe_jax.classifier.store.model_file import holds_model

    own, folders = user_path(options.model).resolve(), map(user_path, options.photos)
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


def _predict(options: argparse.Namespace) -> int:
    model, parents = _answering(options)

    from knowe_jax.classifier.inputs import gather
    from knowe_jax.cli import handing_on, printing
    from knowe_jax.runtime.progress import log

    samples = gather(sources_in(options.paths, options), takes_videos=True)
    out = handing_on.folder_for(options.format, options.out)
    unreadable, has_times = list[UnreadablePhoto](), any(x.clip for x in samples)
    if options.explain is None:
        answers = model.predict_each(samples, **_question(options))
    else:
        explained = model.explain_each(samples, draw=options.explain, **_question(options))
        answers = (x if isinstance(x, UnreadablePhoto) else x.prediction for x in explained)
    with _until_stopped(_noting_faults(answers, unreadable)) as outcomes:
        if out:
            handing_on.write_named(outcomes, samples, _classes(model), out)
        else:
            printing.write_predictions(outcomes, options.format, parents, has_times, sys.stdout)
    if model.normal_photos:
        log.warning("`predict` names the product, and does not look for flaws. `find` does.")
    return InputError.exit_status if unreadable else 0


def _find(options: argparse.Namespace) -> int:
    if options.counts and options.format not in ("table", "csv", "jsonl"):
        raise InputError("That format has no counts. Choose another --format, or drop --counts.")
    (model, parents), unreadable = _answering(options), list[UnreadablePhoto]()

    from knowe_jax.classifier.inputs import gather
    from knowe_jax.cli import finding, handing_on

    out = handing_on.folder_for(options.format, options.out)
    samples = gather(sources_in(options.paths, options), takes_videos=True)
    own = {name: getattr(options, name) for name in ("words", "min_objectness", "draw")}
    found = _noting_faults(model.find_each(samples, **own, **_question(options)), unreadable)
    with _until_stopped(found) as outcomes:
        outcomes, has_times = finding.warning_once(outcomes), any(x.clip for x in samples)
        if out:
            handing_on.write_found(outcomes, samples, _classes(model), options.format, out)
        elif options.format == "coco":
            print(handing_on.coco_text(outcomes, _classes(model), options.paths))
        elif options.counts:
            finding.write_counts(outcomes, options.format, has_times, sys.stdout)
        else:
            finding.write_objects(outcomes, options.format, parents, has_times, sys.stdout)
    return InputError.exit_status if unreadable else 0


def _count(options: argparse.Namespace) -> None:
    model, parents = _answering(options)

    from knowe_jax.cli import counting

    own = {name: getattr(options, name) for name in ("words", "min_objectness", "draw")}
    own |= {"lines": options.line, "zones": options.zone}
    counter = model.count_each(options.source, **own, **_question(options))
    counting.write_count(counter, options.format, parents, sys.stdout)


@contextlib.contextmanager
def _until_stopped(outcomes: Iterator[Outcome]) -> Iterator[Iterator[Outcome]]:
    """Ctrl-C ends the outcomes, and is raised once those so far are written."""
    stops = []

    def so_far() -> Iterator[Outcome]:
        try:
            yield from outcomes
        except KeyboardInterrupt as stop:
            stops.append(stop)

    yield so_far()
    if stops:
        raise stops[0]


def _answering(options: argparse.Namespace) -> tuple["Classifier | Exported", Container["Label"]]:
    """Return a folder's or a file's model, and its classes that mean "kind unknown"."""
    if options.model.lower().endswith(".onnx") and not user_path(options.model).is_dir():
        from knowe_jax.classifier.answers.exported import Exported

        return (exported := Exported(user_path(options.model))), exported.names.parents
    return (model := _load(options)), model._contents.choice.parents(model._state)


def _classes(model: "Classifier | Exported") -> list["Label"]:
    return sorted((model.names if hasattr(model, "names") else model._state.names).known)


def _question(options: argparse.Namespace) -> dict[str, Any]:
    names = ("top", "caution", "complete", "within", "min_confidence")
    return {name: getattr(options, name) for name in names}


def _noting_faults(outcomes: Iterator[Outcome], faults: list[UnreadablePhoto]) -> Iterator[Outcome]:
    from knowe_jax.runtime.progress import log

    for outcome in outcomes:
        if isinstance(outcome, UnreadablePhoto):
            log.warning("%s", outcome)
            faults.append(outcome)
        yield outcome


def _evaluate(options: argparse.Namespace) -> None:
    model = _load(options)

    from knowe_jax.cli import printing

    if not options.photos:
        if options.report or options.caution:
            raise InputError("--report and --caution need PHOTOS. Give some, or leave those out.")
        return print(printing.estimate_text(model.estimate(), options.format))
    result = model.evaluate(
        sources_in(options.photos, options),
        caution=options.caution,
        complete=options.complete,
        skip_unreadable=options.skip_unreadable,
        report=options.report,
    )
    print(printing.evaluation_text(result, options.format))


def _discover(options: argparse.Namespace) -> int:
    model = _load(options)
    if options.next is not None:
        chosen = model.suggest(sources_in(options.paths, options), options.next)
        if not chosen:
            raise InputError("Every readable photo there is taught already.")
        print(*(printable(str(x.path)) for x in chosen), sep="\n")
        return 0

    from knowe_jax.cli import printing

    check_unused(folder := user_path(options.out))
    found = model.discover(sources_in(options.paths, options))
    found.save(folder)
    print(printing.discovery_text(found, folder))
    return InputError.exit_status if found.unreadable else 0


def _info(options: argparse.Namespace) -> None:
    from knowe_jax.classifier.store.model_file import read_model_file
    from knowe_jax.cli import printing

    print(printing.info_text(read_model_file(user_path(options.model))))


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
