"""The `knowe-light` command: `knowe`, from a private copy of its source."""

import importlib.util
import sys
from pathlib import Path


def main() -> int:
    # It comes last, so a full install in the same environment is used in its place.
    sys.path.append(str(Path(__file__).with_name("source")))

    from knowe_jax.main import main as knowe

    try:
        return knowe(sys.argv[1:] or ["--help"])
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if not package or importlib.util.find_spec(package):  # Installing would not help.
            raise
        print(
            f"knowe: That needs {package}, which the light install lacks. It only answers from an "
            "export: knowe-light predict PHOTOS --model FILE.onnx\n"
            "For all commands, run this in the folder of knowe_jax's source: pip install .",
            file=sys.stderr,
        )
        return 1
