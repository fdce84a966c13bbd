"""The commands for researchers: `run`, `study`, `report` and `classes`."""

import argparse
import contextlib
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from knowe_jax.cli.command import Action, Commands, add_command
from knowe_jax.errors import InputError
from knowe_jax.storage.cache import keep_compilations
from knowe_jax.storage.paths import Location, user_location

if TYPE_CHECKING:
    from knowe_jax.config.schema import Config
    from knowe_jax.storage.files import Json


def add_commands(commands: Commands) -> None:
    def command(
        name: str, action: Action, summary: str, configs: str, nargs: str | None = "?"
    ) -> argparse.ArgumentParser:
        parser = add_command(commands, name, action, summary)
        parser.add_argument(
            "config", metavar="CONFIG", nargs=nargs, default="example", help=configs
        )
        parser.add_argument("--data", metavar="PATH", help="the dataset's folder or file")
        parser.add_argument(
            "--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting"
        )
        return parser

    run = command(
        "run",
        _run,
        "run the coarse-to-fine benchmark, or resume it",
        "a TOML file, or a built-in config: example (the default), cifar100, cifar100-best, "
        "cifar100-maskcon, cifar100-cpu, cifar100-cpu-best, cifar100-cpu-soft, "
        "cifar100-pretrained, cifar100-fscil, cifar100-fscil-gpu, living17, nonliving26, "
        "entity13, entity30, tiered-imagenet, embeddings, photos, tfds",
    )
    run.add_argument(
        "--out", metavar="DIR", help="a folder or gs://BUCKET/FOLDER (default: runs/CONFIG)"
    )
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
    run.add_argument(
        "--local-devices",
        metavar="0,1",
        help="this process's GPUs, where several processes share a machine",
    )

    study = command(
        "study",
        _study,
        "compare output layers on a frozen encoder as the data drifts, or resume that",
        "a TOML file, or a built-in config: example (the default), cifar10, cifar100, "
        "cifar100-lifelong, core50, core10-lifelong, core10-mix, embeddings, photos",
    )
    study.add_argument(
        "--out", metavar="DIR", help="a folder or gs://BUCKET/FOLDER (default: studies/CONFIG)"
    )
    study.add_argument("--heads", metavar="A,B|all", help="all 19 by default, or FILE.py:NAME")
    study.add_argument("--seeds", metavar="0,1", help="one task order for each")

    report = add_command(commands, "report", _report, "redraw saved results, and compare several")
    report.add_argument("folders", nargs="+", metavar="DIR")
    report.add_argument(
        "--out", metavar="DIR", help="for a comparison, by default FIRST/comparison"
    )

    summary = "print a benchmark's classes as CSV"
    command("classes", _classes, summary, "as for run; the BREEDS configs need no data", nargs=None)


def _config(options: argparse.Namespace, study: bool = False) -> "Config":
    from knowe_jax.config.files import load_config, parse_assignments

    flags = {"data.path": "data", "methods": "methods", "heads": "heads", "seeds": "seeds"}
    given = {name: getattr(options, flag, None) for name, flag in flags.items()}
    assignments = [f"{name}={value}" for name, value in given.items() if value is not None]
    return load_config(options.config, parse_assignments(options.set + assignments), study=study)


def _run(options: argparse.Namespace) -> None:
    from knowe_jax.runtime import determinism
    from knowe_jax.runtime.progress import log
    from knowe_jax.runtime.signals import orderly_termination

    # XLA starts as the hosts meet. A bad config is told after that, so that all of them hear.
    with contextlib.suppress(InputError, OSError):
        if _config(options).deterministic:
            determinism.request()
    if not options.distributed:  # A host that found it in its cache would not compile in step.
        keep_compilations()
    cluster = (options.coordinator, options.processes, options.process_index, options.local_devices)
    with contextlib.ExitStack() as stack:
        if options.distributed:
            from knowe_jax.runtime import hosts

            hosts.join(*cluster)
            stack.enter_context(hosts.together())  # Even a config may be wrong on one host alone.
            if not hosts.is_primary():
                log.setLevel(logging.ERROR)
        elif any(flag is not None for flag in cluster):
            raise InputError(
                "--coordinator, --processes, --process-index and --local-devices need "
                "--distributed."
            )
        stack.enter_context(orderly_termination())
        config = _config(options)

        from knowe_jax.experiments.sessions.run import run

        out = options.out or Path("runs", Path(options.config).stem)
        if results := run(config, out):
            _show(results, user_location(out))


def _study(options: argparse.Namespace) -> None:
    from knowe_jax.runtime import determinism

    config = _config(options, study=True)
    if config.deterministic:
        determinism.request()
    keep_compilations()

    from knowe_jax.experiments.study.run import study

    out = options.out or Path("studies", Path(options.config).stem)
    _show(study(config, out), user_location(out))


def _show(results: "Json", folder: Location) -> None:
    from knowe_jax.report.page import terminal_text
    from knowe_jax.report.results import REPORT_FILE

    print(f"{terminal_text(results)}\n\nReport: {folder / REPORT_FILE}")


def _report(options: argparse.Namespace) -> None:
    from knowe_jax.report.comparison import compare
    from knowe_jax.report.page import write_document, write_report
    from knowe_jax.report.results import COMPARISON_FOLDER, RESULTS_FILE, load_results

    saved = {folder: load_results(folder) for folder in map(user_location, options.folders)}
    first, out = next(iter(saved)), user_location(options.out) if options.out else None
    is_own = out and len(saved) == 1 and out.resolve() == first.resolve()
    if out and (out / RESULTS_FILE).exists() and not is_own:
        raise InputError(f"{out} holds a run's own report. Give --out another folder.")
    comparison = compare(saved) if len(saved) > 1 else None
    for folder, results in saved.items():
        _show(results, write_report(results, out if out and not comparison else folder).parent)
    if comparison:
        page = write_document(comparison[0], out or first / COMPARISON_FOLDER)
        print("", *comparison[1], f"Comparison: {page}", sep="\n\n")


def _classes(options: argparse.Namespace) -> None:
    import csv

    from knowe_jax.config.files import built_in_configs
    from knowe_jax.data.sources.catalogue import list_classes
    from knowe_jax.report.tables import spreadsheet_safe

    rows = list_classes(_config(options, study=options.config not in built_in_configs()).data)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows(map(spreadsheet_safe, row) for row in [("coarse", "fine", "id"), *rows])
