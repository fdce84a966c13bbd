"""The `knowe-light` command: `knowe`, from a private copy of its source."""

import importlib.util
import sys
from pathlib import Path

_USAGE = """usage: knowe-light {predict,find,count,info} ... --model FILE.onnx

Answers from a file that `knowe export` wrote. For the options: knowe-light predict --help
Teaching and serving need the full install, knowe_jax."""


def main() -> int:
    # It comes last, so a full install in the same environment is used in its place.
    sys.path.append(str(Path(__file__).with_name("source")))

    from knowe_jax.main import main as knowe

    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        print(_USAGE)
        return 0
    try:
        return knowe(sys.argv[1:])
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
