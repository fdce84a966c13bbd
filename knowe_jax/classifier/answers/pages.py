"""The photos for the pages of `evaluate` and `discover`."""

import base64
import collections
import dataclasses
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from knowe_jax.classifier.answers.evaluation import Evaluation
from knowe_jax.classifier.inputs import Given
from knowe_jax.errors import InputError, UnreadablePhoto
from knowe_jax.report.review.page import review_page
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import log
from knowe_jax.storage.files import write_text
from knowe_jax.storage.paths import require_room_for
from knowe_jax.taxonomy import Label

_SIDE = 224
_WORST_SHOWN = 60
_SHOWN_OF_A_CONFUSION = 6


def check_writable(page: Path) -> None:
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise InputError(f"The report is one page. Give a file such as report.html, not {page}.")
    require_room_for(page.parent)


def thumbnails(inputs: Given, rows: Iterable[int]) -> dict[int, str]:
    """Return small JPEGs as data URLs. Embeddings have none."""

    def of_row(row: int) -> str:
        try:
            image = inputs.decoded(row).image.copy()
        except UnreadablePhoto:  # It has gone since it was embedded.
            return ""
        image.thumbnail((_SIDE, _SIDE))
        image.save(content := io.BytesIO(), "JPEG", quality=75)
        return "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()

    wanted = [] if inputs.are_embeddings else sorted(set(rows))
    return dict(zip(wanted, map_ahead(of_row, wanted), strict=True))


def write_review(
    page: Path, result: Evaluation, inputs: Given, rows: Sequence[int], labels: Sequence[Label]
) -> None:
    """`rows` of `inputs` were scored, against `labels`."""
    row_of = {inputs.name_of(row): row for row in rows}
    wrong, of_pair = {x.path for x in result.mistakes}, collections.defaultdict(list)
    for mistake in result.mistakes:
        of_pair[mistake.truth, mistake.predicted].append(mistake.path)
    names = ((str(label), inputs.name_of(row)) for row, label in zip(rows, labels, strict=True))
    typical = {label: name for label, name in names if name not in wrong}
    confusions, shown = [], [x.path for x in result.mistakes[:_WORST_SHOWN]]
    for pair in result.confused:
        paths = of_pair[pair.truth, pair.predicted][:_SHOWN_OF_A_CONFUSION]
        rival = typical.get(pair.predicted)
        confusions.append(vars(pair) | {"paths": paths, "rival": rival})
        shown += [*paths, rival] if rival else paths
    small = thumbnails(inputs, map(row_of.__getitem__, shown))
    pictures = {path: small.get(row_of[path], "") for path in shown}
    write_text(page, review_page(dataclasses.asdict(result), confusions, _WORST_SHOWN, pictures))
    log.info("Wrote %s.", page)
