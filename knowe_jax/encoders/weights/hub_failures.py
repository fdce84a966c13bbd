"""Why a download from the Hugging Face Hub failed, and what to do about it."""

import contextlib
import errno
import os
import shlex
from pathlib import Path

from knowe_jax.errors import first_line

_OF_THE_DISK = (errno.EACCES, errno.EDQUOT, errno.ENOSPC, errno.ENOTDIR, errno.EROFS)
_LOG_IN = "log in with `hf auth login`, or set HF_TOKEN to a token that may read it"


def explain(error: Exception, repository: str, folder: Path) -> str:
    """Return the cause and a remedy. `folder` is the repository's in the Hub's cache."""
    from huggingface_hub import constants, errors

    cache, status = folder.parent, status_of(error)
    if getattr(error, "errno", None) in _OF_THE_DISK:
        return f"Cannot write to the Hub's cache, {cache}: {first_line(error)}. {move_cache()}"
    if constants.HF_HUB_OFFLINE:
        # The client reads the older name only if the newer is unset.
        is_older = os.environ.get("TRANSFORMERS_OFFLINE") and not os.environ.get("HF_HUB_OFFLINE")
        switch = "TRANSFORMERS_OFFLINE" if is_older else "HF_HUB_OFFLINE"
        return f"{switch} is set, and the Hub's cache lacks a file. Unset it. {_copy(folder)}"
    if isinstance(error, errors.GatedRepoError):
        page = f"{constants.ENDPOINT}/{repository}"
        return f"It is gated. Accept its terms at {page}. Then {_LOG_IN}."
    if status in (401, 403, 404):  # A private repository passes for a missing one.
        return (
            f"The Hub has no such model or file, or refuses it ({status}). Check the name and the "
            f"revision. If it is private or gated, {_LOG_IN}."
        )
    return f"{first_line(error.__cause__ or error)}. Check the connection. {_copy(folder)}"


def move_cache() -> str:
    variable = "HF_HUB_CACHE" if "HF_HUB_CACHE" in os.environ else "HF_HOME"
    return f"Set {variable} to a folder that you can write to."


def status_of(error: BaseException | None) -> int | None:
    """Return the HTTP status behind an error. The client reports some as a lost connection."""
    if error is None:
        return None
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status or status_of(error.__cause__)


def _copy(folder: Path) -> str:
    """The cache's files are links, some to places outside the repository's own folder."""
    cache = shlex.quote(str(folder.parent.absolute()))
    remedy = (
        f"Or copy the folder {folder.name} from the Hub's cache of a machine that has used this "
        "encoder, by default ~/.cache/huggingface/hub. Follow its links, as in "
        f"`mkdir -p {cache} && cp -RL {folder.name} {cache}`."
    )
    with contextlib.suppress(OSError):
        if not all(path.exists() for path in folder.glob("snapshots/*/*")):
            remedy += f" First delete {folder}, where a link leads nowhere."
    return remedy
