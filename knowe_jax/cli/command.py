"""What all commands have in common."""

import argparse
from collections.abc import Callable
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Action = Callable[[argparse.Namespace], int | None]


def add_command(
    commands: Commands, name: str, action: Action, summary: str
) -> argparse.ArgumentParser:
    """`action` imports what it needs, so that `--help` is quick, and may return an exit status."""
    parser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    parser.set_defaults(command=action)
    return parser
