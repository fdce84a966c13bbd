"""The first few answers with their photos, as HTML for a notebook."""

import contextlib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageOps

from knowe_jax.classifier.answers.objects.drawing import Legend
from knowe_jax.classifier.answers.objects.found import Found, Sighting, counts_of
from knowe_jax.classifier.answers.pictures.pages import as_url, small_copy
from knowe_jax.classifier.answers.prediction import Prediction
from knowe_jax.classifier.answers.results.cells import Parents, place_of, table_cells
from knowe_jax.classifier.sample import Sample
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.errors import InputError, first_few
from knowe_jax.report.review.page import notebook_cell
from knowe_jax.taxonomy import Label

SIDE_OF_NAMED, SIDE_OF_SEARCHED = 224, 500

_MOST_SHOWN = 12


class Miniature(NamedTuple):
    """`source` is a file to read when it is shown, a small JPEG of any other image, or nothing."""

    name: str
    source: Path | bytes | None
    scale: Scale | None

    def image(self, side: int) -> Image.Image | None:
        if isinstance(self.source, Path):
            with contextlib.suppress(InputError):  # It may have gone since.
                return small_copy(Sample(self.source, 0), self.scale, side)
        return Image.open(io.BytesIO(self.source)) if isinstance(self.source, bytes) else None


def miniatures(samples: Sequence[Sample], scale: Scale | None, side: int) -> list[Miniature]:
    """Return those of the first few. The caller's pixels may be large, or be overwritten."""

    def source(sample: Sample) -> Path | bytes | None:
        if isinstance(sample.content, Path):
            return sample.content
        if not sample.has_pixels:
            return None
        small_copy(sample, scale, side).save(content := io.BytesIO(), "JPEG", quality=90)
        return content.getvalue()

    return [
        Miniature(place_of(x.path, x.seconds) if x.path else x.name, source(x), scale)
        for x in samples[:_MOST_SHOWN]
    ]


def of_predictions(
    answers: Sequence[Prediction], known: Sequence[tuple[Prediction, Miniature]], parents: Parents
) -> str:
    figures, by_id = [], {id(answer): miniature for answer, miniature in known}
    for answer in answers[:_MOST_SHOWN]:
        # Sorting or slicing brings later ones to the front.
        miniature = by_id.get(id(answer)) or Miniature(
            place_of(answer.path, answer.seconds) if answer.path else "",
            answer.path if answer.seconds is None else None,
            known[0][1].scale if known else None,
        )
        image = miniature.image(SIDE_OF_NAMED)
        label, parent, confidence, nearest = table_cells(answer, parents)
        title, note = (f"{label} ({confidence})", parent) if confidence else (label, nearest)
        figures.append((as_url(image) if image else "", title, [note, miniature.name]))
    return notebook_cell(figures, len(answers), has_boxes=False)


def of_objects(
    photos: Sequence[Sighting],
    objects: Sequence[Sequence[Found]],
    known: Sequence[Miniature],
    classes: Sequence[Label],
) -> str:
    figures, legend = [], Legend(classes)
    for photo, own, miniature in zip(photos, objects, known, strict=False):
        url = ""
        if image := miniature.image(SIDE_OF_SEARCHED):
            image = ImageOps.contain(image, (SIDE_OF_SEARCHED,) * 2)
            url = as_url(legend.drawn(image, photo.size, own, None))
        counts = (f"{Label(*x).shown or 'unfamiliar'}: {n}" for x, n in counts_of(own).items())
        figures.append((url, first_few(counts) or "No objects", [miniature.name]))
    warning = photos[0].warning if photos else None
    return notebook_cell(figures, len(photos), has_boxes=True, warning=warning)
