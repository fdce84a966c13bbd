"""The published detector, which is downloaded and loaded only when boxes are used."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import flax.linen as nn
import jax
import numpy as np
from PIL import Image

from knowe_jax.encoders.owlvit import network
from knowe_jax.encoders.owlvit.network import Outputs, OwlImageTower, OwlTextTower, clip_sizes
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.encoders.weights.checkpoint import Checkpoint, load_tower
from knowe_jax.encoders.weights.pytorch import Variables
from knowe_jax.encoders.weights.stored import list_tensors
from knowe_jax.numerics import bucket, pad_rows

_MEAN, _STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
_START, _END = "<|startoftext|>", "<|endoftext|>"
_PIECES = r"'(?:s|t|re|ve|m|ll|d)|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"  # Where CLIP cuts a text.
_TOKEN_FILES = ("vocab.json", "merges.txt")
_TOKENIZER = {
    "version": "1.0",
    "normalizer": {"type": "NFC"},
    "pre_tokenizer": {
        "type": "Sequence",
        "pretokenizers": [
            {"type": "Split", "pattern": {"Regex": _PIECES}, "behavior": "Removed", "invert": True},
            {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True},
        ],
    },
}
_TEXTS_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class Detector:
    """`side` is that of the square that a picture is squashed to."""

    checkpoint: Checkpoint
    image_tower: OwlImageTower
    text_tower: OwlTextTower
    side: int
    text_length: int = 16

    @property
    def dim(self) -> int:
        return self.image_tower.dim

    def prepare(self, image: Image.Image) -> np.ndarray:
        """Return uint8 [side, side, 3]."""
        return self._preprocessing.prepare(image)

    def look(self, pixels: np.ndarray) -> Outputs:
        """Return what it sees in one prepared picture, as NumPy arrays without a batch's axis."""
        return Outputs(*(np.array(x)[0] for x in self._compiled(self.variables, pixels[None])))

    def outputs(self, pixels: jax.Array) -> Outputs:
        """`look` as a function of JAX's, for prepared pictures [n, side, side, 3]."""
        return _look(self.image_tower, self._preprocessing, self.variables, pixels)

    def load(self) -> None:
        """Do it now, or two threads that first look at the same time would each do it."""
        _ = self._compiled

    @functools.cached_property
    def variables(self) -> Variables:
        return self.checkpoint.image_variables(network.image_weight_names)

    def read(self, texts: Sequence[str]) -> np.ndarray:
        """Return vectors [n, dim] of length 1. Each call loads the text tower and lets it go."""
        self.checkpoint.check_files()
        tensors = list_tensors(self.checkpoint.paths(self.checkpoint.shards))
        variables, _ = load_tower(tensors, network.text_weight_names)
        tokens, size = self.tokens(texts), min(bucket(len(texts), smallest=1), _TEXTS_AT_ONCE)
        parts = []
        for start in range(0, len(tokens), size):
            batch = pad_rows(tokens[start : start + size], size)
            rows = tensors[network.TOKEN_TABLE].read_rows(batch.ravel()).reshape(*batch.shape, -1)
            ends = batch.argmax(1)  # The end is the last token of the table.
            parts.append(np.array(_read(self.text_tower, variables, rows, ends)))
        return np.concatenate(parts)[: len(texts)]

    def tokens(self, texts: Sequence[str]) -> np.ndarray:
        """Return int32 [n, length], cut to fit and padded with zeros."""
        from tokenizers import Tokenizer

        table, merges = (x.read_text("utf-8") for x in self.checkpoint.paths(_TOKEN_FILES))
        numbers, pairs = json.loads(table), merges.splitlines()[1:]  # After a line of its version.
        model = {"type": "BPE", "vocab": numbers, "merges": pairs, "end_of_word_suffix": "</w>"}
        tokenizer: Any = Tokenizer.from_str(json.dumps(_TOKENIZER | {"model": model}))
        if hasattr(tokenizer, "compile"):  # From release 1.0.
            tokenizer = tokenizer.compile()
        tokens = np.zeros((len(texts), self.text_length), np.int32)
        for row, text in zip(tokens, texts, strict=True):
            own = [*tokenizer.encode(text.lower().encode(errors="replace").decode()).ids]
            kept = [numbers[_START], *own[: self.text_length - 2], numbers[_END]]
            row[: len(kept)] = kept
        return tokens

    @property
    def _preprocessing(self) -> Preprocessing:
        return Preprocessing(self.side, self.side, _MEAN, _STD, whole_from=1.0, bicubic=True)

    @functools.cached_property
    def _compiled(self) -> jax.stages.Compiled:
        example = np.zeros((1, self.side, self.side, 3), np.uint8)
        return _look.lower(self.image_tower, self._preprocessing, self.variables, example).compile()


@functools.partial(jax.jit, static_argnums=(0, 1))
def _look(
    tower: nn.Module, preprocessing: Preprocessing, variables: Variables, images: jax.Array
) -> Outputs:
    with jax.default_matmul_precision("highest"):  # Any device must be able to take a photo back.
        return cast(Outputs, tower.apply(variables, preprocessing.normalise(images, exact=True)))


@functools.partial(jax.jit, static_argnums=0)
def _read(tower: nn.Module, variables: Variables, rows: jax.Array, ends: jax.Array) -> jax.Array:
    return cast(jax.Array, tower.apply(variables, rows, ends))


@functools.cache
def published() -> Detector:
    checkpoint = Checkpoint(
        files={
            "model.safetensors": "4dbe0399f0b7d7c8dddf1535a98769cc30743bebc877aea681998c8d984ce52b",
            "vocab.json": "e089ad92ba36837a0d31433e555c8f45fe601ab5c221d4f607ded32d9f7a4349",
            "merges.txt": "9fd691f7c8039210e0fced15865466c65820d09b63988b0174bfe25de299051a",
        },
        image_sha256="14d7cc0254e8042dcfcce2afdd6db109d8a5599afdd16ecd26eb74387c928002",
        repository="google/owlvit-base-patch32",
        revision="cbc355fb364588351c5d51c7f74465e8e7ec6f72",
        size="610 MB",
    )
    images = OwlImageTower(clip_sizes(768, 3072, 12, 12), patch=32, dim=512)
    return Detector(checkpoint, images, OwlTextTower(clip_sizes(512, 2048, 12, 8)), side=768)
