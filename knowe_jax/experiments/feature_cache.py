"""The features of a split, computed once. Each host embeds a share, and saves it as it goes."""

import time

import numpy as np

from knowe_jax.data.dataset import Split
from knowe_jax.data.inputs import Embeddings, Images
from knowe_jax.data.photos.pictures.decoding import open_picture
from knowe_jax.encoders.embed import batch_size, embed_each
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.errors import DamagedError, DivergenceError, UnreadablePhoto
from knowe_jax.numerics import all_finite
from knowe_jax.runtime import hosts
from knowe_jax.runtime.progress import log
from knowe_jax.storage.arrays import load_if_sound, save_arrays
from knowe_jax.storage.folders import remove
from knowe_jax.storage.paths import Location

FORMAT = 1


def embedded(
    encoder: Encoder, split: Split[Images], name: str, folder: Location, seconds: float
) -> Split[Embeddings] | None:
    """Return the split with features for inputs; on other hosts than the primary, `None`.

    A stop loses at most `seconds` of work.
    """
    path = folder / f"features-{split.fingerprint}.safetensors"
    features = _saved(path) if hosts.is_primary() else None
    if hosts.exchange(features is not None)[0]:
        log.info("Reusing the cached features of the %s images.", name)
        return None if features is None else split.holding(Embeddings(features))

    scratch = path.with_suffix(".parts")
    shares = [scratch / f"{host}-of-{hosts.count()}" for host in range(hosts.count())]
    items = np.array_split(split.inputs.rows, hosts.count())[hosts.index()]
    _embed_share(encoder, items, f"Embedding {name} images", shares[hosts.index()], seconds)
    hosts.exchange()
    if not hosts.is_primary():
        return None
    features = np.concatenate([part for share in shares for part in _parts(share)])
    if len(features) != len(split.labels):
        raise DamagedError(f"{scratch} lacks some features. Run the same command again.")
    if not all_finite(features):
        raise DivergenceError(
            f"The encoder in {folder} gives features that are not finite. "
            "Lower pretrain.learning_rate."
        )
    save_arrays(path, {"features": features}, {"format": FORMAT})
    remove(scratch)
    return split.holding(Embeddings(features))


def _embed_share(
    encoder: Encoder, items: np.ndarray, title: str, folder: Location, seconds: float
) -> None:
    done, size = sum(map(len, _parts(folder))), batch_size(encoder, len(items))
    rows: list[np.ndarray] = []

    def save() -> None:
        nonlocal done
        # Only whole batches, so that a resumed run forms the same ones and gets the same bits.
        count = len(rows) if done + len(rows) == len(items) else len(rows) // size * size
        if count:
            part = {"features": np.stack(rows[:count])}
            save_arrays(folder / f"{done}.safetensors", part, {"format": FORMAT})
            done, rows[:] = done + count, rows[count:]

    saved_at = time.monotonic()
    try:
        for outcome in embed_each(encoder, items, open_picture, title, start=done):
            if isinstance(outcome, UnreadablePhoto):
                raise outcome
            rows.append(outcome)
            if len(rows) % size == 0:
                hosts.raise_if_another_failed()
                if time.monotonic() - saved_at >= seconds:
                    save()
                    saved_at = time.monotonic()
    finally:
        save()


def _parts(folder: Location) -> list[np.ndarray]:
    """Return the unbroken run of parts from row 0. Each is named by its first row."""
    parts, rows = [], 0
    while (part := _saved(folder / f"{rows}.safetensors")) is not None:
        parts.append(part)
        rows += len(part)
    return parts


def _saved(path: Location) -> np.ndarray | None:
    return load_if_sound(path, FORMAT).get("features")
