"""The photos of `domains.py`, embedded once, and the lessons that are drawn from them."""

import functools
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from knowe_jax import Classifier
from knowe_jax.classifier.embedding import texts as reading
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.siglip.text import embed_texts
from knowe_jax.numerics import host_unit

Lineage = tuple[str, ...]


@dataclass(frozen=True)
class Photos:
    """`features` [n, dim] and, as an array of tuples, `labels` [n]."""

    features: np.ndarray
    labels: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.features[rows], self.labels[rows])

    def of_classes(self, classes: Iterable[Lineage]) -> Self:
        return self.take(np.concatenate([self.rows_by_class[label] for label in classes]))

    def by_parent(self) -> Self:
        return type(self)(self.features, as_array([label[:-1] for label in self.labels]))

    def plus(self, other: Self) -> Self:
        return type(self)(np.r_[self.features, other.features], np.r_[self.labels, other.labels])

    def drawn(self, counts: int | np.ndarray, random: np.random.Generator) -> tuple[Self, Self]:
        """Return up to `counts` photos of each class, and the rest."""
        rows = self.rows_by_class.values()
        pairs = zip(rows, np.broadcast_to(counts, len(rows)), strict=True)
        chosen = np.concatenate([random.permutation(own)[:count] for own, count in pairs])
        return self.take(chosen), self.take(np.delete(np.arange(len(self.labels)), chosen))

    @functools.cached_property
    def rows_by_class(self) -> dict[Lineage, np.ndarray]:
        rows: dict[Lineage, list[int]] = {}
        for row, label in enumerate(self.labels):
            rows.setdefault(label, []).append(row)
        return {label: np.array(rows[label]) for label in sorted(rows)}


def as_array(labels: list[Lineage]) -> np.ndarray:
    return np.fromiter(labels, object, len(labels))


def photos_below(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in (".jpg", ".png"))


class Embedding(NamedTuple):
    """How photos are embedded, and where their features are kept."""

    encoder: str
    image_size: int | None
    texture: bool
    cache: Path

    def of(self, folder: Path) -> Photos:
        """Embed a tree of folders as `knowe new` would, or read what was embedded before."""
        paths, (encoder, size, texture, cache) = photos_below(folder), self
        name = encoder + f"-at-{size}" * bool(size) + "-with-texture" * texture
        if not (file := cache / name / f"{folder.parent.name}-{folder.name}.npy").exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            model = Classifier.new(
                paths[:1], ["any"], encoder=encoder, image_size=size, texture=texture
            )
            np.save(file, model.embed(paths))
        return Photos(np.load(file), as_array([x.relative_to(folder).parts[:-1] for x in paths]))


@dataclass(frozen=True)
class Domain:
    name: str
    encoder: str
    train: Photos
    test: Photos

    @classmethod
    def load(cls, folder: Path, embedding: Embedding, validation: bool) -> Self:
        train = embedding.of(folder / "train")
        split = _held_out(train) if validation else (train, embedding.of(folder / "test"))
        return cls(folder.name, embedding.encoder, *split)

    @property
    def classes(self) -> list[Lineage]:
        return [*self.train.rows_by_class]

    @property
    def has_kinds(self) -> bool:
        return len(self.classes[0]) > 1

    def taught(self, lesson: Photos, names: Sequence[Lineage] = ()) -> Classifier:
        return Classifier.new(
            lesson.features,
            list(lesson.labels),
            names=names or None,
            encoder=self.encoder,
            force=True,
        )

    def without_names(self) -> Self:
        """Call each class by a code, with no parent."""
        codes = {label: (f"SKU-{place:04}",) for place, label in enumerate(self.classes)}
        parts = (
            Photos(x.features, as_array([codes[y] for y in x.labels]))
            for x in (self.train, self.test)
        )
        return type(self)(self.name, self.encoder, *parts)


def _held_out(train: Photos) -> tuple[Photos, Photos]:
    """Hold out a quarter of each class.

    Photos come in runs, as of one shelf. Holding out one end of the class's main axis keeps a run
    on one side, as a later visit would.
    """
    held = []
    for rows in train.rows_by_class.values():
        points = host_unit(train.features[rows])
        place = np.linalg.svd(points - points.mean(0), full_matrices=False)[0][:, 0]
        held += [*rows[np.argsort(place)[: len(rows) // 4]]]
    return train.take(np.delete(np.arange(len(train.labels)), held)), train.take(np.array(held))


def read_names_once(cache: Path) -> None:
    """Keep each text's features on the disk, since the text tower takes seconds to load."""

    def remembered(encoder: Encoder, texts: Sequence[str]) -> np.ndarray:
        folder = cache / "texts" / f"{encoder.settings.name}-{encoder.dim}"
        folder.mkdir(parents=True, exist_ok=True)
        files = {x: folder / f"{hashlib.sha256(x.encode()).hexdigest()[:16]}.npy" for x in texts}
        if new := [text for text, file in files.items() if not file.exists()]:
            for text, features in zip(new, embed_texts(encoder, new), strict=True):
                np.save(files[text], features)
        return np.stack([np.load(files[text]) for text in texts])

    reading.embed_texts = remembered
