"""The photos for the pages of `evaluate` and `discover`."""

import base64
import collections
import dataclasses
import io
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from knowe_jax.classifier.answers.evaluation import Evaluation
from knowe_jax.classifier.answers.objects.flaw_scores import Judged
from knowe_jax.classifier.answers.objects.found import BoxMistake
from knowe_jax.classifier.answers.pictures import heat
from knowe_jax.classifier.answers.pictures.evidence import as_heat
from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.embedding.cropping import Boxed
from knowe_jax.classifier.sample import Sample
from knowe_jax.data.photos.boxes import Corners
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.detection.boxes import box_centres, box_sides, boxes_around
from knowe_jax.errors import InputError
from knowe_jax.report.review.page import flaw_page, review_page
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import log
from knowe_jax.storage.files import Json, write_text
from knowe_jax.storage.paths import require_room_for

Key = TypeVar("Key")

_SIDE = 224
WORST_SHOWN = 60
_SHOWN_OF_A_CONFUSION = 6


def check_writable(page: Path) -> None:
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise InputError(f"The report is one page. Give a file such as report.html, not {page}.")
    require_room_for(page.parent)


def thumbnails(samples: Mapping[Key, Sample], scale: Scale | None) -> dict[Key, str]:
    """Return small JPEGs as data URLs. That of an embedding is empty."""

    def of_sample(sample: Sample) -> str:
        try:
            return as_url(small_copy(sample, scale))
        except InputError:  # Or its file has gone since it was embedded.
            return ""

    return dict(zip(samples, map_ahead(of_sample, samples.values()), strict=True))


def write_review(
    page: Path,
    result: Evaluation,
    scored: Batch,
    boxed: Sequence[Boxed],
    evidence: Mapping[str, np.ndarray],
) -> None:
    """`evidence` has maps for some of the mistakes, by their paths."""
    by_name = {sample.name: sample for sample in scored.samples}
    wrong, of_pair = {x.path for x in result.mistakes}, collections.defaultdict(list)
    for mistake in result.mistakes:
        of_pair[mistake.truth, mistake.predicted].append(mistake.path)
    typical = {str(x.label): x.name for x in scored.samples if x.name not in wrong}
    confusions, shown = [], [x.path for x in result.mistakes[:WORST_SHOWN]]
    for pair in result.confused:
        paths = of_pair[pair.truth, pair.predicted][:_SHOWN_OF_A_CONFUSION]
        rival = typical.get(pair.predicted)
        confusions.append(vars(pair) | {"paths": paths, "rival": rival})
        shown += [*paths, rival] if rival else paths
    pictures = thumbnails({path: by_name[path] for path in shown}, scored.scale)
    boxes = _box_mistakes(result.objects.mistakes if result.objects else (), boxed, scored.scale)
    why = {x: evidence_url(by_name[x], scored.scale, own, _SIDE) for x, own in evidence.items()}
    content = review_page(dataclasses.asdict(result), confusions, WORST_SHOWN, pictures, boxes, why)
    write_text(page, content)
    log.info("Wrote %s.", page)


def write_flaw_review(
    page: Path, result: Evaluation, photos: Sequence[Judged], scale: Scale | None
) -> None:
    assert result.flaws is not None
    by_name = {x.sample.name: x for x in photos}
    shown = collections.defaultdict[str, list[Json]](list)
    for mistake in result.flaws.mistakes:
        sample, strengths = by_name[mistake.path]
        if len(shown[mistake.kind]) < WORST_SHOWN and strengths is not None:
            small = small_copy(sample, scale)
            pair = small, heat.heated(small, heat.of_departures(strengths))
            shown[mistake.kind].append(vars(mistake) | {"pictures": [*map(as_url, pair)]})
    write_text(page, flaw_page(dataclasses.asdict(result.flaws), shown))
    log.info("Wrote %s.", page)


def boxes_url(sample: Sample, own: Sequence[Sequence[int]], others: Sequence[Sequence[int]]) -> str:
    """Return a small JPEG with its `own` boxes in bold, or nothing if the photo cannot be read."""
    try:
        whole = sample.decoded(None).image
    except InputError:
        return ""
    image = ImageOps.contain(whole.convert("RGB"), ((2 if own else 1) * _SIDE,) * 2)
    for boxes, colour, width in ((others, "white", 1), (own, "magenta", 3)):
        for corners in boxes:
            box = [x * image.width / whole.width for x in corners]
            ImageDraw.Draw(image).rectangle(box, outline=colour, width=width)
    return as_url(image)


def preview_url(sample: Sample, scale: Scale | None, side: int) -> str:
    return as_url(small_copy(sample, scale, side))


def evidence_url(sample: Sample, scale: Scale | None, evidence: np.ndarray, side: int) -> str:
    return as_url(heat.heated(small_copy(sample, scale, side), as_heat(evidence)))


def small_copy(sample: Sample, scale: Scale | None, side: int = _SIDE) -> Image.Image:
    image = sample.decoded(scale).image.copy()
    image.thumbnail((side, side))
    return image


def _box_mistakes(
    mistakes: Sequence[BoxMistake], boxed: Sequence[Boxed], scale: Scale | None
) -> dict[str, Json]:
    """Return for each kind its `count`, and the surest as `shown`, each with its `picture`."""
    by_kind = collections.defaultdict[str, list[BoxMistake]](list)
    for mistake in sorted(mistakes, key=lambda x: -(x.objectness or 0)):
        by_kind[mistake.kind].append(mistake)
    photos, shown = {x.whole.name: x for x in boxed}, (x[:WORST_SHOWN] for x in by_kind.values())
    in_order = sorted(itertools.chain(*shown), key=lambda x: x.path)  # Each is decoded once.
    pictures = {x: _in_its_surroundings(x.box, photos[x.path], scale) for x in in_order}
    return {
        kind: {
            "count": len(own),
            "shown": [vars(x) | {"picture": pictures[x]} for x in own[:WORST_SHOWN]],
        }
        for kind, own in by_kind.items()
    }


def _in_its_surroundings(box: Corners, photo: Boxed, scale: Scale | None) -> str:
    """The box is red, and the labelled ones around it are green."""
    image, corners = photo.whole.decoded(scale).image, np.array([box])
    area = boxes_around(box_centres(corners), np.full((1, 2), 2 * box_sides(corners).max()))
    area = area[0].round().clip(0, image.size * 2)
    factor = _SIDE / max(sides := area[2:] - area[:2])
    size = np.maximum(sides * factor, 1).round().astype(int).tolist()
    pen = ImageDraw.Draw(part := image.resize(size, box=tuple(area.tolist())))
    labelled = photo.scene.corners[photo.scene.is_object]
    for own, colour in (*((x, "#1fd16b") for x in labelled), (corners[0], "#ff2d20")):
        pen.rectangle((factor * (own - np.tile(area[:2], 2))).tolist(), outline=colour, width=3)
    return as_url(part)


def as_url(image: Image.Image) -> str:
    image.save(content := io.BytesIO(), "JPEG", quality=75)
    return "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()
