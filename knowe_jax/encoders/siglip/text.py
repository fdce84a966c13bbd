"""Features of texts, which lie in the same space as the encoder's features of images."""

import functools
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import jax
import numpy as np

from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.siglip import config as siglip_config
from knowe_jax.encoders.siglip.network import TOKEN_TABLE, TextTower, text_weight_names
from knowe_jax.encoders.siglip.tokens import Tokenizer, open_tokenizer
from knowe_jax.encoders.weights.checkpoint import Checkpoint, load_tower
from knowe_jax.encoders.weights.config import CONFIG_FILE, read_table
from knowe_jax.encoders.weights.pytorch import Variables
from knowe_jax.encoders.weights.stored import StoredTensor, list_tensors
from knowe_jax.errors import InputError
from knowe_jax.numerics import pad_rows
from knowe_jax.runtime.devices import by_rows, compute_dtype, local_mesh, on_cpu
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress


@dataclass(frozen=True, eq=False)
class Reader:
    """A checked checkpoint's tokenizer and text tower. The table of tokens stays on the disk."""

    tokenizer: Tokenizer
    length: int
    table: StoredTensor
    network: TextTower
    variables: Variables
    folder: Path


_KEPT = weakref.WeakValueDictionary[str, Reader]()


def kept_reader(encoder: Encoder) -> Reader:
    """Load and compile the text tower. `embed_texts` uses it for as long as the caller holds it."""
    checkpoint = _checkpoint_of(encoder)
    _KEPT[repr(checkpoint)] = reader = _opened(checkpoint)
    embed_texts(encoder, ["a photo"])
    return reader


def embed_texts(encoder: Encoder, texts: Sequence[str]) -> np.ndarray:
    """Return float32 features [n, dim], not normalised. Case is ignored, and long texts are cut.

    Each call loads the text tower and lets it go, so give all texts at once, or see `kept_reader`.
    """
    checkpoint, (part, start, _) = _checkpoint_of(encoder), encoder.reader
    if not len(texts):
        return np.zeros((0, encoder.dim), np.float32)
    reader = _KEPT.get(repr(checkpoint)) or _opened(checkpoint)
    tokens = reader.tokenizer.tokens(texts, reader.length)
    tokens, places = np.unique(tokens, axis=0, return_inverse=True)
    if tokens.max() >= reader.table.shape[0]:
        raise InputError(
            f"The tokenizer in {reader.folder} has more tokens than the weights beside it. Make "
            "the model again from a folder that holds the checkpoint's own tokenizer."
        )
    features = _features(reader, tokens)
    if not np.isfinite(features).all():
        raise InputError(
            f"The text tower in {reader.folder} gives features that are not finite. Make the model "
            "again with another encoder."
        )
    # No text speaks of a texture, nor of the other encoder of a pair.
    is_whole = part is encoder and not encoder.settings.texture
    rest = 0 if is_whole else encoder.dim - start - features.shape[1]
    return np.pad(features[places.ravel()], ((0, 0), (start, rest)))


def _checkpoint_of(encoder: Encoder) -> Checkpoint:
    checkpoint = encoder.reader[0].weights
    if not isinstance(checkpoint, Checkpoint) or not checkpoint.tokenizer_file:
        raise InputError(f"The encoder {encoder} cannot read text. Use siglip2-base, which can.")
    return checkpoint


def _opened(checkpoint: Checkpoint) -> Reader:
    checkpoint.check_files()
    config, path = checkpoint.paths([CONFIG_FILE, cast(str, checkpoint.tokenizer_file)])
    network, length = siglip_config.text_tower(read_table(config), config.parent)
    tokenizer, tensors = open_tokenizer(path), list_tensors(checkpoint.paths(checkpoint.shards))
    variables, _ = load_tower(tensors, text_weight_names)
    return Reader(tokenizer, length, tensors[TOKEN_TABLE], network, variables, config.parent)


def _features(reader: Reader, tokens: np.ndarray) -> np.ndarray:
    """Map tokens [n, length] to features [n, dim]."""
    each = 1 if len(tokens) == 1 else 8 if on_cpu() else 128
    size, mesh = jax.local_device_count() * each, local_mesh()

    def run(start: int) -> np.ndarray:
        batch = tokens[start : start + size]
        needed, where = np.unique(batch.ravel(), return_inverse=True)
        rows = reader.table.read_rows(needed).astype(compute_dtype())[where.reshape(batch.shape)]
        padded = jax.device_put(pad_rows(rows, size), by_rows(mesh))
        return np.array(_forward(reader.network, reader.variables, padded))[: len(batch)]

    with Progress("Reading names", len(tokens), "texts") as progress:
        parts = [run(0)]  # Alone, so that it is compiled once.
        progress.advance(len(parts[0]))
        for part in map_ahead(run, range(size, len(tokens), size), 2, threads=2):
            parts.append(part)
            progress.advance(len(part))
    return np.concatenate(parts)


def logit_scale_and_bias(encoder: Encoder) -> tuple[float, float]:
    """Return what turns the cosine of an image and a text into the log odds that they fit."""
    reader, _, length = encoder.reader
    checkpoint = cast(Checkpoint, reader.weights)
    tensors = list_tensors(checkpoint.paths(checkpoint.shards))
    if not {"logit_scale", "logit_bias"} <= tensors.keys():
        raise InputError(f"The weights of {encoder} lack logit_scale. Save the whole SiglipModel.")
    scale, bias = (float(tensors[name].read().item()) for name in ("logit_scale", "logit_bias"))
    return float(np.exp(scale)) / length, bias


@functools.partial(jax.jit, static_argnums=0)
def _forward(network: TextTower, variables: Variables, rows: jax.Array) -> jax.Array:
    return cast(jax.Array, network.apply(variables, rows))
