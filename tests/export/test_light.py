"""The second distribution's metadata, and how ONNX Runtime is loaded."""

import sys
import tomllib

from support import ROOT

from knowe_jax.export.sessions import open_session

FULL, LIGHT = (
    tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
    for folder in (".", "light")
)


def test_both_distributions_can_be_installed_together():
    def requirements(project):
        extras = project["optional-dependencies"].values()
        return {*project["dependencies"], *(x for extra in extras for x in extra)}

    assert requirements(LIGHT) <= requirements(FULL)
    assert LIGHT["requires-python"] == FULL["requires-python"]
    assert not LIGHT["scripts"].keys() & FULL["scripts"].keys()


def test_telemetry_is_off_before_onnx_runtime_loads(tmp_path, monkeypatch):
    (tmp_path / "onnxruntime.py").write_text(
        "import os\nfrom unittest.mock import Mock\n"
        "calls = [os.environ.get('ORT_DISABLE_TELEMETRY')]\nSessionOptions = Mock\n"
        "def disable_telemetry_events(): calls.append('disabled')\n"
        "def InferenceSession(*_): return calls\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)  # So that the stand-in goes afterwards.
    del sys.modules["onnxruntime"]
    assert open_session(b"") == ["1", "disabled"]
