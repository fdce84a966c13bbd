"""The `knowe` command. Each command imports what it needs, so that `--help` is quick."""

import argparse
import io
import logging
import os
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from knowe_jax import __version__
from knowe_jax.cli import asking, changing, check, demo, experiments, export, serve
from knowe_jax.cli.command import Commands
from knowe_jax.cli.photo_options import add_photo_commands
from knowe_jax.errors import KnoweError, printable
from knowe_jax.storage.paths import shown_address

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 2 for bad input, 1 for other failures."""
    options = _parser().parse_args((sys.argv[1:] if arguments is None else arguments) or ["run"])

    from knowe_jax.runtime.allocator import keep_freed_memory, take_gpu_memory_as_needed
    from knowe_jax.runtime.progress import console_logging

    keep_freed_memory()
    if not hasattr(options, "config"):  # Only an experiment is likely to have a GPU to itself.
        take_gpu_memory_as_needed()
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
        from knowe_jax.taxonomy import unescaped

        lines = unescaped(f"knowe: {error}").split("\n")
        print(*map(printable, lines), sep="\n", file=sys.stderr)
        return getattr(error, "exit_status", 1)
    except KeyboardInterrupt as stop:
        print("knowe: Stopped. What was saved is kept.", file=sys.stderr)
        return getattr(stop, "exit_status", 130)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """It repeats arguments, and an address may have a password."""
        super().error(re.sub(r"\w+://\S*", lambda address: shown_address(address[0]), message))


def _parser() -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = _Parser(
        prog="knowe",
        description="Teach an image model your classes from a few photos, then classify, detect "
        "and count. Start with `knowe demo`. With no command, it runs the paper's example.",
    )
    parser.add_argument("--version", action="version", version=f"knowe_jax {__version__}")
    commands: Commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    demo.add_commands(commands, parser.parse_args)
    add_photo_commands(commands, [*changing.ACTIONS, *asking.ACTIONS])
    check.add_commands(commands)
    export.add_commands(commands)
    serve.add_commands(commands)
    experiments.add_commands(commands)
    return parser


if __name__ == "__main__":
    sys.exit(main())
