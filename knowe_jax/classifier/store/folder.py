"""The model folder.

All that decides its answers is in one file, which is replaced in one step. So a reader needs no
lock, and a writer that dies leaves the old model. The steps of undo and redo are written before
that file names them, and removed after it has stopped to. An encoder that is not on the Hub lies
beside it, and the files of a SigLIP checkpoint lie in a folder of the same name.
"""

import re
import shutil
from pathlib import Path

from knowe_jax.classifier.state.head import HeadChoice
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.classifier.store.history import Step
from knowe_jax.classifier.store.model_file import (
    HISTORY_FOLDER,
    MODEL_FILE,
    REMEDY,
    ModelFile,
    read_model_file,
    revision_of,
    step_path,
    write_model_file,
)
from knowe_jax.classifier.store.packing import packed, unpacked
from knowe_jax.classifier.store.step_file import write_step
from knowe_jax.config.schema import HeadConfig
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.pair import described_encoder, load_encoder
from knowe_jax.errors import DamagedError, KnoweError
from knowe_jax.runtime.progress import log
from knowe_jax.storage.files import Json, atomic_file

_ENCODER_FILE = re.compile(r"\.?encoder-[0-9a-f]{16}\.safetensors(\.partial)?")
_CHECKPOINT_FOLDER = re.compile(r"encoder-[0-9a-f]{16}")
_STEP_FILE = re.compile(r"\.?step-[0-9a-f]{16}\.safetensors(\.partial)?")


def write_model(folder: Path, contents: Contents) -> None:
    """Write the model. The caller holds the folder's lock."""
    encoder, encoder_file = contents.encoder, None
    if encoder is not None and not encoder.is_on_hub:
        encoder_file = f"encoder-{encoder.fingerprint}.safetensors"
    about = {
        "head": contents.choice.name,
        "own_head": contents.choice.own_repr,
        "settings": contents.choice.settings.changed(),
        "dim": contents.dim,
        "encoder": encoder and encoder.description(),
        "encoder_file": encoder_file,
    }
    steps = (*contents.history.back, *contents.history.forward)
    try:
        if encoder is not None and encoder_file:
            encoder.save(folder / encoder_file)
        if lost := sum(not _keep_step(folder, step) for step in steps):
            log.warning("%d steps of the history have gone since the model was loaded.", lost)
        write_model_file(folder, ModelFile(about, contents.packed, contents.history))
    except OSError as error:
        raise KnoweError(f"Cannot write to {folder}: {error.strerror}. It is as it was.") from error
    _remove_unused(folder, encoder_file, {step_path(folder, step.name) for step in steps})


def read_model(folder: Path) -> Contents:
    about, now, history = read_model_file(folder)
    try:
        encoder = _read_encoder(folder, about)
    except DamagedError as error:
        raise DamagedError(f"{error} {REMEDY}") from error
    choice = _choice(about)
    return Contents(choice, about["dim"], encoder, unpacked(now, choice.is_tree), history)


def read_revision(folder: Path) -> str:
    """It is that of `read_model`, which would read the encoder too."""
    about, now, history = read_model_file(folder)
    return revision_of(packed(unpacked(now, _choice(about).is_tree)), history)


def has_other_folders(folder: Path) -> bool:
    names = {path.name for path in folder.iterdir() if path.is_dir()} - {HISTORY_FOLDER}
    return any(not (x.startswith(".") or _CHECKPOINT_FOLDER.fullmatch(x)) for x in names)


def _choice(about: Json) -> HeadChoice:
    return HeadChoice(about["head"], HeadConfig().updated(about["settings"]), about.get("own_head"))


def _keep_step(folder: Path, step: Step) -> bool:
    """See that the folder has this step, and no more open than the model. Return if it could."""
    path, model = step_path(folder, step.name), folder / MODEL_FILE
    if not path.parent.exists():
        path.parent.mkdir()
        shutil.copymode(folder, path.parent)  # Whoever may change the model may add to it.
    source = path if path.exists() else step.source
    if not isinstance(source, Path):
        write_step(path, source, model)
    elif not source.exists():
        return False
    elif source != path or _permissions(model) not in (None, _permissions(path)):
        with atomic_file(path, model) as file:  # Only its owner could change its mode in place.
            file.write(source.read_bytes())
    return True


def _permissions(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mode, path.stat().st_gid) if path.exists() else None


def _remove_unused(folder: Path, encoder_file: str | None, steps: set[Path]) -> None:
    for path in folder.iterdir():
        if _ENCODER_FILE.fullmatch(path.name) and path.name != encoder_file:
            path.unlink()
        elif _CHECKPOINT_FOLDER.fullmatch(path.name) and f"{path.name}.safetensors" != encoder_file:
            shutil.rmtree(path, ignore_errors=True)
    for path in folder.glob(f"{HISTORY_FOLDER}/*"):
        if _STEP_FILE.fullmatch(path.name) and path not in steps:
            path.unlink()


def _read_encoder(folder: Path, header: Json) -> Encoder | None:
    if not header["encoder_file"]:
        return header["encoder"] and described_encoder(header["encoder"], {})
    path = folder / Path(header["encoder_file"]).name
    if not path.is_file():
        raise DamagedError(f"The model's encoder, {path}, is missing.")
    encoder = load_encoder(path)
    if encoder.fingerprint not in path.name:
        raise DamagedError(f"{path} is not the encoder that this model was fitted with.")
    return encoder
