"""What `discover` returns, and the folders that it becomes."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from knowe_jax.classifier.answers.asking import Question
from knowe_jax.classifier.answers.clustering import FEWEST, find_groups
from knowe_jax.classifier.answers.pictures.pages import thumbnails
from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.embedding.embedder import Embedder
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.data.photos.stored import Stored
from knowe_jax.errors import InputError, UnreadablePhoto
from knowe_jax.numerics import host_unit
from knowe_jax.report.review.page import contact_sheet
from knowe_jax.runtime.progress import log
from knowe_jax.storage.files import write_text
from knowe_jax.storage.paths import check_unused, user_path
from knowe_jax.taxonomy import Label

_VOTERS = 32
_RELATED = -0.35  # A familiarity. A new sibling may be unfamiliar, but it is not far below.
_LIKELY = 0.7  # The share of a group's answers that must lie under its parent.
_SHOWN, _GROUPS_SHOWN = 14, 100
_NOT_IN_A_NAME = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|\.$')


@dataclass(frozen=True)
class Group:
    """Photos that seem to show one new thing.

    Attributes:
        rows, paths: their places among the given images, and their files, the most typical first.
        parent: the lineage of the known class that it most likely belongs under. It may be empty.
        tightness: the mean cosine of its embeddings with their mean.
    """

    rows: tuple[int, ...]
    paths: tuple[Path | None, ...]
    parent: tuple[str, ...]
    tightness: float


@dataclass(frozen=True)
class Discovery:
    """Unlabelled images, clustered into candidates for new classes.

    Attributes:
        groups: the largest and tightest first. Each has its `rows` among the images, their `paths`,
            a likely `parent` that may be empty, and its `tightness`, the mean cosine with its mean.
        known: the rows of images that were taught, or show a known class.
        ungrouped: the rows of the other images.
        unreadable: an error for each broken image.
    """

    groups: tuple[Group, ...]
    known: tuple[int, ...]
    ungrouped: tuple[int, ...]
    unreadable: tuple[UnreadablePhoto, ...]
    _samples: Sequence[Sample] = field(repr=False, compare=False)
    _scale: Scale | None = field(repr=False, compare=False)

    @property
    def folders(self) -> list[str]:
        """Where `save` puts each group."""
        digits = max(2, len(str(len(self.groups))))
        return [
            "/".join(
                [*(_NOT_IN_A_NAME.sub("_", x) for x in group.parent), f"group-{i + 1:0{digits}}"]
            )
            for i, group in enumerate(self.groups)
        ]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Copy each group's photos to a folder in `folder`, and write `index.html`."""
        root, samples = user_path(folder), self._samples
        check_unused(root)
        if not samples[0].has_pixels:
            raise InputError("Embeddings have no photos to save. Use each group's `rows`.")
        shown = [_spread(group.rows) for group in self.groups[:_GROUPS_SHOWN]]
        small, sheets = (
            thumbnails({row: samples[row] for rows in shown for row in rows}, self._scale),
            [],
        )
        for number, (group, name) in enumerate(zip(self.groups, self.folders, strict=True)):
            (root / name).mkdir(parents=True)
            files = {row: _copy(samples[row], self._scale, root / name) for row in group.rows}
            photos = [
                (files[row], small[row]) for rows in shown[number : number + 1] for row in rows
            ]
            sheets.append({"folder": name, "count": len(group.rows), "photos": photos})
        counts = {"known": len(self.known), "ungrouped": len(self.ungrouped), "fewest": FEWEST}
        write_text(root / "index.html", contact_sheet(sheets, counts))


def discovered(samples: Sequence[Sample], contents: Contents, embedder: Embedder) -> Discovery:
    contents.choice.require_tree("tell known photos from new ones")
    # Pictures that are held against each other need one range, even if the model has none.
    batch = embedder.embedded(
        Batch.of(samples, contents.state, decides_range=True), skip_unreadable=True
    )
    for fault in batch.faults.values():
        log.warning("%s", fault)
    is_taught = np.isin(batch.photos, contents.state.ledger.photos)
    taught = [x.number for x in batch.take(np.flatnonzero(is_taught)).samples]
    batch = batch.take(np.flatnonzero(~is_taught))
    features, rows = batch.features, np.array([x.number for x in batch.samples], int)
    found, is_known = (
        find_groups(features, contents.state.sums) if len(rows) else ([], np.zeros(0, bool))
    )
    question, groups = Question.of(contents), []
    is_left = ~is_known
    for members in found:
        answers = question.answers(features[members[:_VOTERS]])
        votes = [Label(*x.lineage) if (x.familiarity or 0) > _RELATED else Label() for x in answers]
        own, is_left[members] = rows[members].tolist(), False
        parent = _likely_parent(votes, contents)
        tightness = float(np.linalg.norm(host_unit(features[members]).mean(0)))
        groups.append(Group(tuple(own), tuple(samples[row].path for row in own), parent, tightness))
    known, left = tuple(sorted([*taught, *rows[is_known].tolist()])), tuple(rows[is_left].tolist())
    return Discovery(tuple(groups), known, left, (*batch.faults.values(),), samples, batch.scale)


def _likely_parent(votes: list[Label], contents: Contents) -> tuple[str, ...]:
    """A new thing is a sibling of what it is taken for. After `fit`, the top level is parents."""
    is_fitted = contents.history.changes[0].action == "fit"
    branches = {
        branch
        for vote in votes
        for branch in vote.from_the_top()
        if branch in contents.state.names.parents or (is_fitted and not branch.fine)
    }
    likely = [x for x in branches if np.mean([vote.is_within(x) for vote in votes]) >= _LIKELY]
    deepest = max([Label(), *likely], key=len)
    return tuple(deepest)


def _spread(rows: tuple[int, ...]) -> list[int]:
    """Show the least typical photos too: the strays are among those."""
    return [rows[i] for i in np.unique(np.linspace(0, len(rows) - 1, _SHOWN).round().astype(int))]


def _copy(sample: Sample, scale: Scale | None, folder: Path) -> str:
    """Return the copy's name. Photos from different folders may have one name."""
    picture, row = sample.picture, sample.number
    is_file = isinstance(picture, Path | Stored)
    name = _NOT_IN_A_NAME.sub("_", Path(str(picture)).name)[-60:] if is_file else f"{row}.png"
    while (folder / name).exists():
        name = f"{row}-{name}"
    if isinstance(picture, Path):
        shutil.copyfile(picture, folder / name)
    elif isinstance(picture, Stored):
        (folder / name).write_bytes(picture.read())
    else:
        sample.decoded(scale).image.save(folder / name)
    return name
