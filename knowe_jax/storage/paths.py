"""Paths as users type them."""

import os
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """Expand `~`. Unlike `Path.expanduser`, leave a file name such as `~$notes.docx` alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
