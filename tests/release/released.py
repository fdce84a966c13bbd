"""What a release stored and offered, seen only through its public interface.

Run as a script, with that release installed, it writes the release's fixtures:

    python tests/release/released.py tests/release/5c6817d
"""

import contextlib
import dataclasses
import inspect
import io
import json
import logging
import re
import shutil
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

import knowe_jax
from knowe_jax import Classifier, load_config
from knowe_jax.main import main

# One head for each kind of state.
HEADS = (
    "parent-first",
    "parent-first-closed",
    "knowe",
    "linear",
    "original-weight-norm+group-mask",
    "nearest-mean",
    "slda",
)
MODELS = (*HEADS, "own-encoder", "hub-encoder")

# A low rate keeps rounding from growing, so that another CPU ends near the same weights.
_SMALL = [
    "--seeds=0",
    "--set=encoder.widths=8",
    "--set=data.train_per_class=16",
    "--set=data.test_per_class=10",
    "--set=pretrain.epochs=6",
    "--set=pretrain.batch_size=32",
    "--set=pretrain.learning_rate=0.01",
    "--set=pretrain.queue_size=16",
    "--set=pretrain.projection_dim=8",
    "--set=sessions.ways=5",
    "--set=sessions.queries=10",
    "--set=tuning.steps=2",
    "--set=parent_first.subclusters=2",
    "--set=parent_first.axes=2",
    "--set=study.samples=20",
    "--set=study.drift_images=4",
]
COMMANDS = {
    "run": ["run", *_SMALL, "--methods=knowe,knowe-no-norm,parent-first,scail,knn"],
    "study": ["study", *_SMALL, "--heads=linear,linear+single-mask,slda,nearest-median"],
    "stopped": ["run", *_SMALL, "--methods=knowe", "--set=checkpoint_seconds=0"],
}


def examples(model, classes, count, seed):
    """Inputs for one of `MODELS`: `count` of each of `classes`, from nine under three parents."""
    shape = {"own-encoder": (28, 28, 3), "hub-encoder": (512,)}.get(model, (8,))
    # RandomState's stream is frozen across NumPy's versions.
    fixed, noise = np.random.RandomState(0), np.random.RandomState(seed)
    centres = 1.5 * np.tile(fixed.randn(3, *shape).T, 3).T + fixed.randn(9, *shape)
    classes = np.repeat(classes, count)
    inputs = centres[classes] + 0.3 * noise.randn(len(classes), *shape)
    if model == "own-encoder":
        inputs = (20 * inputs + 25 * classes[:, None, None, None]).clip(0, 255).astype(np.uint8)
    return inputs, [(f"parent {c % 3}", f"child {c // 3}") for c in classes]


def answers(name, model):
    """The probability of each class, for a query of each of the nine."""
    return [
        {f"{guess.coarse}/{guess.fine}": guess.confidence for guess in answer.top}
        for answer in model.predict(examples(name, range(9), 1, 1)[0], top=99)
    ]


def going_on(name, model):
    """A change that frees a column, and a lesson that outgrows the head."""
    return model.forget("parent 1/child 0").teach(*examples(name, range(4, 9), 3, 2))


def printed(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        assert main(list(map(str, arguments))) == 0
    return text.getvalue()


def keys(value, prefix=""):
    """Every dotted path of keys in a JSON value."""
    if isinstance(value, list):
        return set().union(*(keys(item, prefix) for item in value))
    if not isinstance(value, dict):
        return {prefix}
    return set().union({prefix}, *(keys(x, f"{prefix}.{key}") for key, x in value.items()))


def interface(commands, configs):
    """The flags, settings and Python names on offer, as lines of text."""
    lines = set()
    for command in commands:
        usage = printed(command, "--help").partition("\n\n")[0]
        lines |= {f"knowe {command} {x}" for x in re.findall(r"--[\w-]+|-q", usage)}
        choices = [x for group in re.findall(r"{(.*?)}", usage) for x in group.split(",")]
        lines |= {f"knowe {command} takes {choice}" for choice in choices}
    lines |= {f"setting {k} = {v!r}" for k, v in type(load_config())().flat().items()}
    for name, study in configs:
        load_config(name, study=study)
        lines.add(f"config {name} of {'study' if study else 'run'}")
    for name in knowe_jax.__all__:
        value = getattr(knowe_jax, name)
        lines |= {name, *_parameters(name, value)}
        if not inspect.isclass(value):
            continue
        lines |= {f"{name} is a {x.__name__}" for x in value.__mro__}
        for member in (x for x in dir(value) if not x.startswith("_")):
            lines.add(f"{name}.{member}")
            lines |= _parameters(f"{name}.{member}", getattr(value, member))
        if dataclasses.is_dataclass(value):
            # In the order that the constructor takes them.
            fields = enumerate(sorted(dataclasses.fields(value), key=lambda x: x.kw_only))
            lines |= {f"{name} field {i}: {x.name}" for i, x in fields if x.name[0] != "_"}
    return lines


def _parameters(name, function):
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return set()
    lines = set()
    for place, x in enumerate(inspect.signature(function).parameters.values()):
        lines.add(f"{name}({x.name}) by name")
        if x.kind is x.POSITIONAL_OR_KEYWORD:
            lines.add(f"{name}({x.name}) at {place}")
        if x.default is not x.empty:
            lines.add(f"{name}({x.name}={x.default!r})")
    return lines


def outputs(model, folder):
    """The keys and columns that the photo commands print, as lines of text."""
    from PIL import Image

    for number, (pixels, label) in enumerate(
        zip(*examples("own-encoder", range(9), 1, 1), strict=True)
    ):
        folder.joinpath(*label).mkdir(parents=True)
        Image.fromarray(pixels).save(folder.joinpath(*label, f"{number}.png"))
    given = (folder, "--model", model)
    lines = map(json.loads, printed("predict", *given, "--format=jsonl").splitlines())
    columns = printed("predict", *given, "--format=csv").splitlines()[0].split(",")
    return (
        keys(list(lines), "predict")
        | {f"column {place}: {name}" for place, name in enumerate(columns)}
        | keys(json.loads(printed("evaluate", *given, "--format=json")), "evaluate")
    )


def _write_models(folder, encoder):
    expected = {}
    for name in MODELS:
        options = {
            "own-encoder": {"encoder": encoder, "head": "nearest-mean"},
            "hub-encoder": {"encoder": "resnet18", "head": "nearest-mean"},
        }.get(name, {"head": name})
        model = Classifier.fit(*examples(name, range(9), 8, 3), **options)
        model = model.teach(*examples(name, range(4), 4, 4)).forget("parent 2/child 0")
        model.save(folder / name)
        expected[name] = {
            "classes": model.classes,
            "encoder": model.encoder,
            "history": [dataclasses.asdict(change) for change in model.history],
            "now": answers(name, model),
            "undone": [answers(name, model.undo()), answers(name, model.undo().undo())],
            "going_on": answers(name, going_on(name, model)),
        }
    (folder / "expected.json").write_text(json.dumps(expected))


def _write_stopped(folder):
    def stop_after_a_few_steps():
        while not list(folder.glob("encoders/*/checkpoints/[5-9]")):
            time.sleep(0.01)
        signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=stop_after_a_few_steps).start()
    assert main([*COMMANDS["stopped"], f"--out={folder}"]) == 143
    printed(*COMMANDS["stopped"], f"--out={folder}-whole")
    shutil.copy(f"{folder}-whole/results.json", folder / "unbroken.json")


def write_interface(target, model, photos):
    commands = re.findall(r"^    (\w+) ", printed("--help"), re.MULTILINE)
    shipped = Path(knowe_jax.__file__).parents[1] / "configs"
    configs = [(x.stem, x.parent != shipped) for x in sorted(shipped.rglob("*.toml"))]
    lines = interface(commands, configs)
    lines |= {f"prints {x}" for x in outputs(model, photos)}
    (target / "interface.txt").write_text("\n".join(sorted(lines)) + "\n")


def write_fixtures(target):
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for name in ("run", "study"):
            printed(*COMMANDS[name], f"--out={root / name}")
        _write_stopped(root / "stopped")
        _write_models(root / "models", root / "run")
        write_interface(target, root / "models/own-encoder", root / "photos")
        for name in (*COMMANDS, "models"):
            # What a report is drawn from stays. TensorBoard's files carry the machine's name.
            for pattern in ("report.html", "figures", "tables", "encoders/*/tensorboard"):
                for path in (root / name).glob(pattern):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
            shutil.make_archive(target / name, "zip", root / name)


if __name__ == "__main__":
    logging.getLogger("knowe_jax").setLevel(logging.ERROR)
    write_fixtures(Path(sys.argv[1]))
