"""The command that writes a model as an ONNX file."""

import argparse

from knowe_jax.cli.command import Commands, add_command
from knowe_jax.errors import printable
from knowe_jax.storage.cache import keep_compilations
from knowe_jax.storage.paths import user_path


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "export", _export, "write a model as one ONNX file")
    parser.add_argument("--model", required=True, metavar="DIR", help="the model's folder")
    parser.add_argument("--out", required=True, metavar="FILE.onnx", help="the file to write")
    parser.add_argument(
        "--int8", action="store_true", help="use 8 bits: a quarter of the size, and faster"
    )


def _export(options: argparse.Namespace) -> None:
    keep_compilations()

    from knowe_jax.classifier.model import Classifier
    from knowe_jax.classifier.state.state import class_counts

    model = Classifier.load(options.model)
    model.export(options.out, int8=options.int8)
    size = user_path(options.out).stat().st_size
    amount = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
    held = class_counts(model.photo_counts) + ", and their finder" * bool(model._contents.finder)
    held += ", and what is normal" * bool(model.normal_photos)
    print(
        f"Wrote {printable(options.out)}, {amount}, with {held}. "
        "It passed its check in ONNX Runtime."
    )
