"""The errors that users see as one message, without a traceback."""

import difflib
import re
from collections.abc import Iterable
from typing import TypeVar

Result = TypeVar("Result")


class KnoweError(Exception):
    """A failure whose message gives the cause and the remedy."""

    exit_status = 1


class InputError(KnoweError, ValueError):
    """A setting, file or dataset that cannot be used."""

    exit_status = 2


class DamagedError(InputError):
    """A stored file that is not what was written."""


class DivergenceError(InputError):
    """Training stopped being finite under the given settings."""


class UnreadablePhoto(InputError):
    """One photo that cannot be decoded."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"Cannot read {self.path}: {self.cause}."


class Unreachable(KnoweError):
    """A download that failed. That says nothing of its file, which must not be passed over."""


class Terminated(KeyboardInterrupt):
    """SIGTERM. Like Ctrl-C, it passes through the handlers of ordinary errors."""

    exit_status = 143


class Interrupted(KnoweError):
    """A signal stopped the run after its state was saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal_number


def all_readable(outcomes: Iterable[Result | UnreadablePhoto]) -> list[Result]:
    """Collect results, and raise the first outcome that is an error."""
    results = []
    for outcome in outcomes:
        if isinstance(outcome, UnreadablePhoto):
            raise outcome
        results.append(outcome)
    return results


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Return an error for a name that is not among `known`, suggesting the nearest."""
    choices = {choice.casefold(): choice for choice in known}
    wanted = name.casefold()
    # A setting given without its section, or under the wrong one, is nearer than any typo.
    nearest = [key for key in choices if key.rpartition(".")[2] == wanted.rpartition(".")[2]]
    nearest = nearest or difflib.get_close_matches(wanted, choices, n=1)
    if nearest:
        advice = f"Did you mean {' or '.join(repr(choices[key]) for key in nearest)}?"
    else:
        advice = f"Choose from {first_few(choices.values(), 12)}."
    return InputError(f"Unknown {kind} {name!r}. {advice}")


def first_few(items: Iterable[object], limit: int = 5) -> str:
    """List the first few items and count the rest."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def first_line(error: BaseException) -> str:
    """Return the start of a library's message, to stand inside a sentence."""
    return str(error).partition("\n")[0][:200].rstrip(".") or type(error).__name__


def printable(text: str) -> str:
    """Escape the control characters that a file's name may hold."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
