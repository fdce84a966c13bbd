import ast
import subprocess
import sys

from support import ROOT

import knowe_jax

PACKAGE = ROOT / "knowe_jax"
# From the top. Names on one line may not import each other; all other modules lie below them.
LAYERS = [
    {"__init__", "__main__"},
    {"main"},
    {"classifier"},
    {"experiments"},
    {"report"},
    {"methods"},
    {"pretrain"},
    {"heads", "encoders", "data"},
]


def depth(part):
    return next((i for i, layer in enumerate(LAYERS) if part in layer), len(LAYERS))


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        yield from (name.split(".")[1] for name in names if name.startswith("knowe_jax."))


def test_imports_point_down():
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for part in set(imported_parts(path)) - {own}:
            assert depth(part) > depth(own) or depth(part) == len(LAYERS), f"{path} imports {part}"


def modules_after(code):
    script = f"import sys; {code}; print(*sys.modules)"
    output = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(output.stdout.split())


def test_the_command_line_starts_without_heavy_imports():
    assert not {"jax", "numpy"} & modules_after("import knowe_jax.main")


def test_running_needs_no_tensorflow_datasets_until_asked():
    loaded = modules_after("from knowe_jax import run")
    assert not {"tensorflow_datasets", "tensorflow", "torch", "grain", "matplotlib"} & loaded


def test_every_public_name_exists():
    for name in knowe_jax.__all__:
        assert getattr(knowe_jax, name)
