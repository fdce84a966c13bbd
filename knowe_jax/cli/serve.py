"""The command that serves a model over HTTP."""

import argparse
import importlib.util
import os
import threading
import webbrowser

from knowe_jax.cli.command import Commands, add_command
from knowe_jax.errors import KnoweError, printable
from knowe_jax.storage.cache import keep_compilations
from knowe_jax.storage.paths import user_path

_PACKAGES = ("fastapi", "prometheus_client", "python_multipart", "uvicorn")


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "serve", _serve, "start a web page and an HTTP API for a model")
    parser.add_argument("--model", required=True, metavar="DIR", help="the model's folder")
    parser.add_argument(
        "--head", metavar="FILE.py:NAME", help="again, if the model has a head of your own"
    )
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        metavar="ADDRESS",
        help="127.0.0.1 by default; any but loopback needs a token in the variable KNOWE_TOKEN",
    )
    parser.add_argument("--port", type=int, default=8000, help="8000 by default; 0 is any free one")
    parser.add_argument("--read-only", action="store_true", help="refuse to change the model")
    parser.add_argument("--open", action="store_true", help="open the page in a browser")


def _serve(options: argparse.Namespace) -> None:
    if missing := [name for name in _PACKAGES if importlib.util.find_spec(name) is None]:
        raise KnoweError(
            f"Serving needs {', '.join(missing)}. In the folder of knowe_jax's source, run: "
            'pip install ".[serve]"'
        )
    keep_compilations()
    # The encoder fills the cores, and OpenBLAS's threads would spin while they wait for one.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from knowe_jax.serve.access import Access
    from knowe_jax.serve.listening import address_of, listen

    access = Access(os.environ.get("KNOWE_TOKEN", ""), options.read_only)
    # A port that is taken is found out before the long part.
    with listen(options.host, options.port, access) as listener:
        from knowe_jax.serve.app import make_app
        from knowe_jax.serve.live import LiveModel
        from knowe_jax.serve.running import run

        live = LiveModel(user_path(options.model), options.head, options.read_only)
        app = make_app(live, access)
        print(f"Serving {printable(options.model)} at {address_of(listener)}", flush=True)
        if options.open:  # Some browsers return only when they are closed.
            threading.Thread(
                target=webbrowser.open, args=[address_of(listener)], daemon=True
            ).start()
        run(app, listener)
