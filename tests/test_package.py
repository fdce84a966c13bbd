import collections
import re
import subprocess
import sys
from pathlib import Path

import pytest

import knowe_jax


def modules_after(code):
    script = f"import sys; {code}; print(*sys.modules)"
    output = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(output.stdout.split())


def test_the_command_line_starts_without_heavy_imports():
    assert not {"jax", "numpy"} & modules_after("import knowe_jax.main")


@pytest.mark.parametrize(
    "command",
    ["run", "study", "predict x --model=x", "export --model=x --out=x.onnx", "serve --model=x"],
)
def test_the_cache_of_compilations_is_set_up_before_jax_starts(command):
    module = {"run": "experiments", "study": "experiments", "predict": "command"}
    name = command.split()[0]
    loaded = modules_after(
        f"import os, knowe_jax.main as m, knowe_jax.cli.{module.get(name, name)} as c;"
        "c.keep_compilations = lambda: (print(*sys.modules, flush=True), os._exit(0));"
        f"m.main({command.split()}); sys.exit(1)"
    )
    assert "knowe_jax.main" in loaded and "jax" not in loaded


def test_running_needs_no_tensorflow_datasets_until_asked():
    loaded = modules_after("from knowe_jax import run")
    assert not {"tensorflow_datasets", "tensorflow", "torch", "grain", "matplotlib"} & loaded


def test_every_public_name_exists():
    for name in knowe_jax.__all__:
        assert getattr(knowe_jax, name)


def test_no_two_classes_have_one_name():
    sources = (path.read_text("utf-8") for path in Path(knowe_jax.__file__).parent.rglob("*.py"))
    names = collections.Counter(
        x for text in sources for x in re.findall(r"(?m)^class (\w+)", text)
    )
    assert len(names) > 200 and [name for name, count in names.items() if count > 1] == []
