"""From the names of classes to vectors, through the encoder's text tower."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from knowe_jax.classifier.inputs import Named, parsed_label
from knowe_jax.classifier.lessons.notes import Note
from knowe_jax.classifier.store.snapshot import Snapshot
from knowe_jax.data.name_lists import common_name, read_names
from knowe_jax.data.photos.labels.source import Manifest
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.siglip.text import embed_texts, logit_scale_and_bias
from knowe_jax.errors import InputError
from knowe_jax.numerics import host_unit
from knowe_jax.taxonomy import Label

READER = "siglip2-base"

_CATCH_ALL = re.compile(
    r"(all |any ?)?others?( .*)?|misc\.?|miscellaneous|unknown|none( of .*)?|neither|(the )?rest"
    r"|(some|every|any)thing( else)?|nothing|background|various|negative|not .*|no \w+"
)

_Name = str | Sequence[str]
NameList = str | os.PathLike[str] | Iterable[_Name] | Mapping[_Name, str | None]


class Reading(NamedTuple):
    """What a lesson adds to `Texts`: vectors [dim + 1], and the listed classes."""

    vectors: dict[Label, np.ndarray]
    listed: Collection[Label]


def gather_names(names: NameList | None) -> tuple[list[Named], list[str]]:
    """Return the classes and their descriptions, of a file, a list or a mapping."""
    if names is None:
        return [], []
    if isinstance(names, str | os.PathLike):
        entries = read_names(Manifest.of(names))
    else:
        pairs = names.items() if isinstance(names, Mapping) else ((x, None) for x in names)
        entries = [(parsed_label(name), str(note or "")) for name, note in pairs]
    if not entries:
        raise InputError("`names` is empty.")
    return [name for name, _ in entries], [note for _, note in entries]


def require_reader(encoder: Encoder | None) -> None:
    if encoder is None or not encoder.reads_text:
        raise InputError(
            f"The encoder, {encoder or 'none'}, cannot read names. Make a model with `knowe new "
            f"--encoder {READER}`, which can, or teach these classes from photos."
        )


def read(
    encoder: Encoder | None,
    photographed: Collection[Label],
    listed: Mapping[Label, str],
    before: Snapshot,
) -> Reading | None:
    """Read the `listed` names with their descriptions, and any new ones of `photographed`."""
    if encoder is None or not encoder.reads_text:
        return None
    parents = {ancestor for label in listed for ancestor in label.parent.from_the_top()}
    notes = dict.fromkeys(set(photographed) - before.named, "")
    listed = {label: note for label, note in listed.items() if label not in parents}
    notes |= listed
    labels, vectors = sorted(notes), np.zeros((0, 0))
    if labels:
        scale, bias = logit_scale_and_bias(encoder)
        features = host_unit(embed_texts(encoder, [prompt(x, notes[x]) for x in labels]))
        vectors = np.c_[scale * features, np.full(len(labels), bias)]
    return Reading(dict(zip(labels, vectors, strict=True)), set(listed))


def unhelpful_names(listed: Mapping[Label, str], after: Snapshot) -> list[Note]:
    """Note the listed classes that have no photos, and only a code or a word for the rest."""
    leaves = (x for x in listed if x not in after.names.parents)
    bare = [x for x in leaves if not after.photos[after.column_of[x]]]
    codes = [x for x in bare if _is_code(x) and not listed[x]]
    others = [x for x in bare if _CATCH_ALL.fullmatch(_spoken(x[-1]))]
    return [x for x in (Note.of("code", codes), Note.of("catch-all", others)) if x.classes]


def prompt(label: Label, description: str = "") -> str:
    """Return the text that stands for a class.

    >>> prompt(Label("Fruit", "Apple", "PinkLady")), prompt(Label("Juices", "orange_juice"), "1 l")
    ('a photo of pink lady apple', 'a photo of orange juice, 1 l')
    """
    name, kind = _spoken(label[-1]), _spoken(label[-2]) if label.fine else ""
    text = name if kind.removesuffix("s") in name else f"{name} {kind}"
    return f"a photo of {text}" + f", {description}" * bool(description)


def _spoken(name: str) -> str:
    name = common_name(name) or name
    # As in `001.Albatross` and `n01440764 tench`.
    name = re.sub(r"^(n?\d{3,}[._-]+|n\d{8} )(?=[^\W\d]{3})", "", name)
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name)
    return " ".join(re.sub(r"[-_]", " ", name).lower().split())


def _is_code(label: Label) -> bool:
    return bool(re.fullmatch(r"[A-Za-z]{0,4}[\W_]*\d[\d\W_]{2,}[A-Za-z]?", label[-1]))
