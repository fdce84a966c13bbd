import subprocess
import sys

import knowe_jax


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
