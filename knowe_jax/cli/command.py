"""What all commands have in common."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from knowe_jax.storage.cache import keep_compilations

if TYPE_CHECKING:
    from knowe_jax.classifier.model import Classifier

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


def classifier() -> type["Classifier"]:
    """Import the API, after the settings that must come before JAX."""
    from knowe_jax.runtime.allocator import collect_garbage_rarely

    collect_garbage_rarely()
    keep_compilations()

    from knowe_jax.classifier.model import Classifier

    return Classifier
