"""The command that shows the others at work, on a drawn sample."""

import argparse
import contextlib
import functools
import logging
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from knowe_jax.cli.command import Commands, add_command
from knowe_jax.errors import InputError, printable
from knowe_jax.storage.paths import user_path

Parse = Callable[[Sequence[str]], argparse.Namespace]

_MARK = ".knowe-demo"
_ENCODER = "--encoder dinov2-small"
_NEXT = """
The flaws are drawn in {folder}/flaws. To find and count products too, which downloads 610 MB:

  cd {folder}
  knowe teach trays/boxes.csv --model model
  knowe find shelf.jpg --model model --counts --draw found

On the page of `knowe serve`, try the photos in {folder}/unsorted."""


def add_commands(commands: Commands, parse: Parse) -> None:
    summary = "teach, name and find on a drawn sample, and open the page"
    parser = add_command(commands, "demo", functools.partial(_demo, parse), summary)
    parser.add_argument(
        "folder",
        nargs="?",
        default="knowe-demo",
        metavar="DIR",
        help="for the sample and its models; knowe-demo by default",
    )
    parser.add_argument("--no-serve", action="store_true", help="stop before the page")
    parser.add_argument("--sample-only", action="store_true", help="only draw the sample")


def _demo(parse: Parse, options: argparse.Namespace) -> int | None:
    from knowe_jax.classifier.store.model_file import holds_model
    from knowe_jax.runtime.progress import log

    def run(line: str) -> int | None:
        print(f"\n$ knowe {line}", flush=True)
        own = parse(line.split())
        return own.command(own)

    def lesson(photos: str, model: str) -> str:
        """A second demo keeps what was taught on the page."""
        if holds_model(Path(model)):
            return f"teach {photos} --model {model}"
        return f"new {photos} --model {model} {_ENCODER}"

    _draw(folder := user_path(options.folder))
    shown = printable(shlex.quote(str(folder)))
    print(f"The sample is in {shown}.")
    if options.sample_only:
        return 0
    with contextlib.chdir(folder):
        for line in (
            lesson("products", "model"),
            "teach new-products --model model",
            "predict unsorted --model model",
            lesson("--normal good-parts", "line"),
            "find parts-to-check --model line --draw flaws",
        ):
            if status := run(line):
                return status
        print(_NEXT.format(folder=shown))
        log.setLevel(logging.WARNING)  # A line for each request would scroll those steps away.
        return 0 if options.no_serve else run("serve --model model --port 0 --open")


def _draw(folder: Path) -> None:
    """Write the files that are missing."""
    from knowe_jax.data.drawn.scenes import sample_files
    from knowe_jax.storage.files import atomic_file

    if not (folder / _MARK).exists() and (folder.is_file() or any(folder.glob("*"))):
        raise InputError(f"{folder} holds other files. Name a new folder: knowe demo DIR")
    for name, content in ((_MARK, b""), *sample_files()):
        if not (folder / name).exists():
            with atomic_file(folder / name) as file:
                file.write(content)
