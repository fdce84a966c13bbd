"""The one place that loads ONNX Runtime, with its telemetry off."""

import os
from pathlib import Path
from typing import Any


def open_session(graph: Path | bytes) -> Any:
    """Return an `InferenceSession` on the CPU."""
    # Only this stops the uploader and the device's identifier, and only if it is set beforehand.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

    import onnxruntime

    onnxruntime.disable_telemetry_events()  # For Windows' tracing, and if it was loaded already.
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # Errors only.
    # Decoding needs a core.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
