"""The `knowe` command. Each command imports what it needs, so that `--help` is quick."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from knowe_jax import __version__
from knowe_jax.errors import KnoweError

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 2 for bad input, 1 for other failures."""
    options = _parser().parse_args((sys.argv[1:] if arguments is None else arguments) or ["run"])

    from knowe_jax.allocator import keep_freed_memory
    from knowe_jax.progress import console_logging

    keep_freed_memory()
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
    except KeyboardInterrupt:
        print("knowe: Stopped. What was saved is kept.", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="knowe",
        description="Teach fine classes, from a few images each, to a model of coarse ones. "
        "With no command, runs the built-in example.",
    )
    parser.add_argument("--version", action="version", version=f"knowe_jax {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, function: object, summary: str) -> argparse.ArgumentParser:
        child = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        child.add_argument("-q", "--quiet", action="store_true", help="show no progress")
        child.set_defaults(command=function)
        return child

    run = command("run", _run, "run the coarse-to-fine benchmark, or resume it")
    run.add_argument(
        "config",
        nargs="?",
        default="example",
        metavar="CONFIG",
        help="a TOML file, or a built-in config: example (the default), cifar100, cifar100-cpu, "
        "embeddings, tfds",
    )
    run.add_argument("--data", metavar="PATH", help="the dataset's folder or file")
    run.add_argument("--out", metavar="DIR", help="the output folder (default: runs/CONFIG)")
    run.add_argument("--methods", metavar="A,B|all", help="coarse-only is always added")
    run.add_argument("--seeds", metavar="0,1", help="one episode for each")
    run.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="as in sessions.shots=1"
    )

    report = command("report", _report, "print saved results and redraw their report")
    report.add_argument("folders", nargs="+", type=Path, metavar="DIR")
    return parser


def _run(options: argparse.Namespace) -> None:
    from knowe_jax.config_files import load_config, parse_assignments

    flags = {"data.path": options.data, "methods": options.methods, "seeds": options.seeds}
    assignments = [f"{name}={value}" for name, value in flags.items() if value is not None]
    config = load_config(options.config, parse_assignments(options.set + assignments))

    from knowe_jax.experiments.coarse_to_fine import run
    from knowe_jax.report.results import REPORT_FILE
    from knowe_jax.report.tables import terminal_text

    out = Path(options.out or Path("runs", Path(options.config).stem))
    print(f"{terminal_text(run(config, out))}\n\nReport: {out / REPORT_FILE}")


def _report(options: argparse.Namespace) -> None:
    from knowe_jax.report.page import write_report
    from knowe_jax.report.results import load_results
    from knowe_jax.report.tables import terminal_text

    for folder, results in [(folder, load_results(folder)) for folder in options.folders]:
        print(f"{terminal_text(results)}\n\nReport: {write_report(results, folder)}")


if __name__ == "__main__":
    sys.exit(main())
