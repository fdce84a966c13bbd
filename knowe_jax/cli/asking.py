"""The commands that ask a model, and leave it as it is."""

import argparse
import contextlib
import json
import sys
from collections.abc import Container, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from knowe_jax.cli.command import classifier
from knowe_jax.cli.photo_options import sources_in
from knowe_jax.errors import InputError, UnreadablePhoto, printable
from knowe_jax.storage.paths import check_unused, user_path

if TYPE_CHECKING:
    from knowe_jax.classifier.answers.exported import Exported
    from knowe_jax.classifier.archives.pieces import Command
    from knowe_jax.classifier.model import Classifier
    from knowe_jax.taxonomy import Label

Outcome = TypeVar("Outcome")


def _load(options: argparse.Namespace) -> "Classifier":
    return classifier().load(options.model, head=options.head)


def _predict(options: argparse.Namespace) -> int:
    if _is_archive(options, "explain"):
        return _archive("predict", options, _question(options))
    model, parents = _answering(options)

    from knowe_jax.classifier.inputs import gather
    from knowe_jax.cli import handing_on, printing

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
    _warn_of_flaws(model)
    return InputError.exit_status if unreadable else 0


def _find(options: argparse.Namespace) -> int:
    wanted = {"words": options.words, "min_objectness": options.min_objectness}
    if _is_archive(options, "draw", "counts"):
        return _archive("find", options, _question(options) | wanted)
    if options.counts and options.format not in ("table", "csv", "jsonl"):
        raise InputError("That format has no counts. Choose another --format, or drop --counts.")
    (model, parents), unreadable = _answering(options), list[UnreadablePhoto]()

    from knowe_jax.classifier.inputs import gather
    from knowe_jax.cli import finding, handing_on

    out = handing_on.folder_for(options.format, options.out)
    samples = gather(sources_in(options.paths, options), takes_videos=True)
    found = model.find_each(samples, draw=options.draw, **wanted, **_question(options))
    found = _noting_faults(found, unreadable)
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


def _is_archive(options: argparse.Namespace, *unfit: str) -> bool:
    """Whether the answers are to be Parquet. `unfit` are the options that do not go with that."""
    is_archive = options.out is not None and options.format == "table"
    if options.cluster is not None and not is_archive:
        raise InputError("--cluster writes Parquet. Give a folder with --out, and no --format.")
    if is_archive and (given := [name for name in unfit if getattr(options, name)]):
        raise InputError(f"--out writes Parquet, which does not go with --{given[0]}. Drop one.")
    return is_archive


def _archive(command: "Command", options: argparse.Namespace, question: dict[str, Any]) -> int:
    (model, _), sources = _answering(options), sources_in(options.paths, options)

    from knowe_jax.classifier.archives import portable
    from knowe_jax.classifier.archives.job import answer_archive

    if hasattr(model, "names"):
        own = portable.of_export(model, user_path(options.model))
    else:
        own = portable.of_classifier(model)
    result = answer_archive(command, own, sources, options.out, options.cluster, question)
    print(printable(f"Answered {result.new:,} photos. {options.out} now has {result.photos:,}."))
    if command == "predict":
        _warn_of_flaws(model)
    return InputError.exit_status if result.unreadable else 0


def _warn_of_flaws(model: "Classifier | Exported") -> None:
    from knowe_jax.runtime.progress import log

    if model.normal_photos:
        log.warning("`predict` names the product, and does not look for flaws. `find` does.")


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
    if _is_export(options.model):
        from knowe_jax.classifier.answers.exported import Exported

        return (exported := Exported(user_path(options.model))), exported.names.parents
    return (model := _load(options)), model._contents.choice.parents(model._state)


def _is_export(model: str) -> bool:
    return model.lower().endswith(".onnx") and not user_path(model).is_dir()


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
    if _is_export(options.model):  # OpenCV and ONNX Runtime Web cannot read a file's metadata.
        from knowe_jax.classifier.answers.exported import open_export
        from knowe_jax.export.metadata import summary_of

        return print(json.dumps(summary_of(open_export(user_path(options.model))[1])))

    from knowe_jax.classifier.store.model_file import read_model_file
    from knowe_jax.cli import printing

    print(printing.info_text(read_model_file(user_path(options.model))))


ACTIONS = _predict, _find, _count, _evaluate, _discover, _info
