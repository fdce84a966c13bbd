"""From texts to the token numbers that SigLIP was trained on."""

import re
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from knowe_jax.errors import InputError

_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)


@dataclass(frozen=True)
class Tokenizer:
    encode: Callable[[str], list[int]]
    end: int
    padding: int

    def tokens(self, texts: Sequence[str], length: int) -> np.ndarray:
        """Return int32 tokens [n, length]: lower-cased, cut to fit, ended and padded."""
        tokens = np.full((len(texts), length), self.padding, np.int32)
        for row, text in zip(tokens, texts, strict=True):
            # A file name that is not UTF-8 has lone surrogates, which no tokenizer takes.
            own = self.encode(text.lower().encode(errors="replace").decode())
            kept = [*own[: length - 1], self.end]
            row[: len(kept)] = kept
        return tokens


def open_tokenizer(path: Path) -> Tokenizer:
    """`path` is SigLIP's `spiece.model` or SigLIP 2's `tokenizer.json`."""
    try:
        return (_by_tokenizers if path.suffix == ".json" else _by_sentencepiece)(path)
    except ImportError:
        raise
    except Exception as error:  # `tokenizers` raises plain exceptions.
        raise InputError(f"Cannot read the tokenizer {path}: {error}. Fetch it again.") from error


def _by_tokenizers(path: Path) -> Tokenizer:
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):  # From release 1.0.
        tokenizer.padding = tokenizer.truncation = None
        tokenizer = tokenizer.compile()
    else:
        tokenizer.no_padding()
        tokenizer.no_truncation()

    def encode(text: str) -> list[int]:
        return list(tokenizer.encode(text, add_special_tokens=False).ids)

    end, padding = encode("<eos>"), encode("<pad>")
    if len(end) != 1 or len(padding) != 1:
        raise ValueError("it lacks SigLIP 2's tokens <eos> and <pad>")
    return Tokenizer(encode, end[0], padding[0])


def _by_sentencepiece(path: Path) -> Tokenizer:
    import sentencepiece

    model = sentencepiece.SentencePieceProcessor(model_proto=path.read_bytes())
    special = {"</s>": model.eos_id(), "<unk>": model.unk_id()}
    skipped = len(model.encode("<unk>"))

    def encode(text: str) -> list[int]:
        tokens = []
        for part in re.split("(</s>|<unk>)", "▁" + text.replace("▁", " ")):
            if part in special:
                tokens.append(special[part])
            else:  # As in `transformers`, a prefix takes the space that SentencePiece puts first.
                plain = " ".join(part.translate(_WITHOUT_PUNCTUATION).split())
                tokens += model.encode(f"<unk>{plain}")[skipped:]
        return tokens

    return Tokenizer(encode, model.eos_id(), model.eos_id())
