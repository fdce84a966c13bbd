"""The `knowe` command. Each command imports what it needs, so that `--help` is quick."""

import argparse
import contextlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from knowe_jax import __version__
from knowe_jax.cache import keep_compilations
from knowe_jax.errors import InputError, KnoweError

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 2 for bad input, 1 for other failures."""
    options = _parser().parse_args((sys.argv[1:] if arguments is None else arguments) or ["run"])

    from knowe_jax.allocator import keep_freed_memory
    from knowe_jax.progress import console_logging

    keep_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with console_logging(logging.WARNING if options.quiet else logging.INFO):
            status = options.command(options)
        sys.stdout.flush()
        return status or 0
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (KnoweError, OSError) as error:
        print(f"knowe: {error}", file=sys.stderr)
        return getattr(error, "exit_status", 1)
    except KeyboardInterrupt as stop:
        print("knowe: Stopped. What was saved is kept.", file=sys.stderr)
        return getattr(stop, "exit_status", 130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="knowe",
        description="Teach fine classes, from a few images each, to a model of coarse ones. "
        "With no command, runs the built-in example.",
    )
    parser.add_argument("--version", action="version", version=f"knowe_jax {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    _add_photo_commands(commands)
    _add_research_commands(commands)
    return parser


def _command(commands: Any, name: str, function: Any, summary: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    parser.set_defaults(command=function, command_name=name)
    return parser


def _add_photo_commands(commands: Any) -> None:
    def command(name: str, summary: str, layout: str = "") -> argparse.ArgumentParser:
        parser = _command(commands, name, _photo_command, summary)
        parser.add_argument("--model", required=True, metavar="DIR", help="the model's folder")
        if layout:
            described = f"a folder of {layout}, or a CSV manifest of path, coarse and fine"
            parser.add_argument("photos", metavar="PHOTOS", help=described)
            parser.add_argument(
                "--skip-unreadable", action="store_true", help="go on without broken photos"
            )
        return parser

    either = "COARSE/*.jpg or COARSE/FINE/*.jpg"
    fit = command("fit", "make a model from photos of coarse classes", either)
    fit.add_argument(
        "--encoder",
        metavar="NAME",
        help="dinov2-small (the default), dinov2-base, resnet18, resnet50, a folder of their "
        "weights, or the --out folder of `knowe run`",
    )
    fit.add_argument(
        "--head",
        metavar="NAME",
        help="parent-first (the default), parent-first-closed, knowe, or a head of `knowe study` "
        "that keeps no features, such as slda",
    )
    fit.add_argument(
        "--image-size",
        type=int,
        metavar="PIXELS",
        help="for dinov2-small, 308 by default; 224 is twice as fast and less accurate",
    )
    fit.add_argument("--mirror", action="store_true", help="also look at each photo's mirror image")
    fit.add_argument("--overwrite", action="store_true", help="replace the model in DIR")

    command("teach", "add fine classes from a few photos of each", "COARSE/FINE/*.jpg")

    predict = command("predict", "label photos")
    predict.add_argument("paths", nargs="+", metavar="PATH", help="photos, folders or manifests")
    predict.add_argument("--format", choices=("table", "csv", "jsonl"), default="table")
    predict.add_argument("--top", type=int, default=3, metavar="N", help="classes shown (3)")

    evaluate = command("evaluate", "score a model on labelled photos", either)
    evaluate.add_argument("--format", choices=("table", "json"), default="table")

    for parser in (predict, evaluate):
        parser.add_argument(
            "--caution",
            type=float,
            default=0.0,
            metavar="X",
            help='above 0 answers "kind unknown" more often, below 0 guesses more; try 2 or -2',
        )

    command("info", "show a model's classes and history")
    forget = command("forget", "remove one fine class")
    forget.add_argument("name", metavar="CLASS", help="FINE or COARSE/FINE")
    command("undo", "take back the last teach or forget")


def _add_research_commands(commands: Any) -> None:
    def command(name: str, function: Any, summary: str, **config: Any) -> argparse.ArgumentParser:
        parser = _command(commands, name, function, summary)
        parser.add_argument("config", metavar="CONFIG", **config)
        parser.add_argument("--data", metavar="PATH", help="the dataset's folder or file")
        parser.add_argument(
            "--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting"
        )
        return parser

    run = command(
        "run",
        _run,
        "run the coarse-to-fine benchmark, or resume it",
        nargs="?",
        default="example",
        help="a TOML file, or a built-in config: example (the default), cifar100, cifar100-cpu, "
        "cifar100-cpu-soft, cifar100-pretrained, living17, nonliving26, entity13, entity30, "
        "tiered-imagenet, embeddings, photos, tfds",
    )
    run.add_argument("--out", metavar="DIR", help="the output folder (default: runs/CONFIG)")
    run.add_argument(
        "--methods",
        metavar="A,B|all",
        help="names such as knowe or lwf, or your own head as FILE.py:NAME; coarse-only is added",
    )
    run.add_argument("--seeds", metavar="0,1", help="one episode for each")
    run.add_argument(
        "--distributed",
        action="store_true",
        help="join the other hosts of a TPU pod or a Slurm job, or those that the next three name",
    )
    run.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    run.add_argument("--processes", type=int, metavar="N", help="how many there are")
    run.add_argument("--process-index", type=int, metavar="I", help="this one's, from 0")

    study = command(
        "study",
        _study,
        "compare output layers on a frozen encoder as the data drifts, or resume that",
        nargs="?",
        default="example",
        help="a TOML file, or a built-in config: example (the default), cifar10, cifar100, "
        "cifar100-lifelong, core50, core10-lifelong, core10-mix, embeddings, photos",
    )
    study.add_argument("--out", metavar="DIR", help="the output folder (default: studies/CONFIG)")
    study.add_argument("--heads", metavar="A,B|all", help="all 19 by default, or FILE.py:NAME")
    study.add_argument("--seeds", metavar="0,1", help="one task order for each")

    report = _command(commands, "report", _report, "redraw saved results, and compare several")
    report.add_argument("folders", nargs="+", type=Path, metavar="DIR")
    report.add_argument(
        "--out", type=Path, metavar="DIR", help="for a comparison, by default FIRST/comparison"
    )

    summary = "print a benchmark's classes as CSV"
    command("classes", _classes, summary, help="as for run; the BREEDS configs need no data")


def _photo_command(options: argparse.Namespace) -> int | None:
    from knowe_jax.allocator import collect_garbage_rarely

    collect_garbage_rarely()
    keep_compilations()

    from knowe_jax.classifier import commands

    return getattr(commands, options.command_name)(options)


def _config(options: argparse.Namespace, study: bool = False) -> Any:
    from knowe_jax.config_files import load_config, parse_assignments

    flags = {"data.path": "data", "methods": "methods", "heads": "heads", "seeds": "seeds"}
    given = {name: getattr(options, flag, None) for name, flag in flags.items()}
    assignments = [f"{name}={value}" for name, value in given.items() if value is not None]
    return load_config(options.config, parse_assignments(options.set + assignments), study=study)


def _run(options: argparse.Namespace) -> None:
    from knowe_jax.progress import log
    from knowe_jax.signals import orderly_termination

    if not options.distributed:  # A host that found it in its cache would not compile in step.
        keep_compilations()
    cluster = (options.coordinator, options.processes, options.process_index)
    with contextlib.ExitStack() as stack:
        if options.distributed:
            from knowe_jax import hosts

            hosts.join(*cluster)
            stack.enter_context(hosts.together())  # Even a config may be wrong on one host alone.
            if not hosts.is_primary():
                log.setLevel(logging.ERROR)
        elif cluster != (None, None, None):
            raise InputError("--coordinator, --processes and --process-index need --distributed.")
        stack.enter_context(orderly_termination())
        config = _config(options)

        from knowe_jax.experiments.coarse_to_fine import run

        out = Path(options.out or Path("runs", Path(options.config).stem))
        if results := run(config, out):
            _show(results, out)


def _study(options: argparse.Namespace) -> None:
    config = _config(options, study=True)
    keep_compilations()

    from knowe_jax.experiments.output_layers import study

    out = Path(options.out or Path("studies", Path(options.config).stem))
    _show(study(config, out), out)


def _show(results: dict[str, Any], folder: Path) -> None:
    from knowe_jax.report.page import terminal_text
    from knowe_jax.report.results import REPORT_FILE

    print(f"{terminal_text(results)}\n\nReport: {folder / REPORT_FILE}")


def _report(options: argparse.Namespace) -> None:
    from knowe_jax.report.comparison import compare
    from knowe_jax.report.page import write_document, write_report
    from knowe_jax.report.results import COMPARISON_FOLDER, RESULTS_FILE, load_results

    saved = {folder: load_results(folder) for folder in options.folders}
    first, out = options.folders[0], options.out
    if out and (out / RESULTS_FILE).exists() and (len(saved) > 1 or not out.samefile(first)):
        raise InputError(f"{out} holds a run's own report. Give --out another folder.")
    comparison = compare(saved) if len(saved) > 1 else None
    for folder, results in saved.items():
        _show(results, write_report(results, out if out and not comparison else folder).parent)
    if comparison:
        page = write_document(comparison[0], out or first / COMPARISON_FOLDER)
        print("", *comparison[1], f"Comparison: {page}", sep="\n\n")


def _classes(options: argparse.Namespace) -> None:
    import csv

    from knowe_jax.config_files import built_in_configs
    from knowe_jax.data.sources import list_classes
    from knowe_jax.report.tables import spreadsheet_safe

    rows = list_classes(_config(options, study=options.config not in built_in_configs()).data)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows(map(spreadsheet_safe, row) for row in [("coarse", "fine", "id"), *rows])


if __name__ == "__main__":
    sys.exit(main())
