"""The photos for the pages of `evaluate` and `discover`."""

import base64
import collections
import dataclasses
import io
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from knowe_jax.classifier.answers.evaluation import Evaluation
from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.sample import Sample
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.errors import InputError
from knowe_jax.report.review.page import review_page
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import log
from knowe_jax.storage.files import write_text
from knowe_jax.storage.paths import require_room_for

Key = TypeVar("Key")

_SIDE = 224
_WORST_SHOWN = 60
_SHOWN_OF_A_CONFUSION = 6


def check_writable(page: Path) -> None:
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise InputError(f"The report is one page. Give a file such as report.html, not {page}.")
    require_room_for(page.parent)


def thumbnails(samples: Mapping[Key, Sample], scale: Scale | None) -> dict[Key, str]:
    """Return small JPEGs as data URLs. That of an embedding is empty."""

    def of_sample(sample: Sample) -> str:
        try:
            image = sample.decoded(scale).image.copy()
        except InputError:  # Or its file has gone since it was embedded.
            return ""
        image.thumbnail((_SIDE, _SIDE))
        image.save(content := io.BytesIO(), "JPEG", quality=75)
        return "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()

    return dict(zip(samples, map_ahead(of_sample, samples.values()), strict=True))


def write_review(page: Path, result: Evaluation, scored: Batch) -> None:
    by_name = {sample.name: sample for sample in scored.samples}
    wrong, of_pair = {x.path for x in result.mistakes}, collections.defaultdict(list)
    for mistake in result.mistakes:
        of_pair[mistake.truth, mistake.predicted].append(mistake.path)
    typical = {str(x.label): x.name for x in scored.samples if x.name not in wrong}
    confusions, shown = [], [x.path for x in result.mistakes[:_WORST_SHOWN]]
    for pair in result.confused:
        paths = of_pair[pair.truth, pair.predicted][:_SHOWN_OF_A_CONFUSION]
        rival = typical.get(pair.predicted)
        confusions.append(vars(pair) | {"paths": paths, "rival": rival})
        shown += [*paths, rival] if rival else paths
    pictures = thumbnails({path: by_name[path] for path in shown}, scored.scale)
    write_text(page, review_page(dataclasses.asdict(result), confusions, _WORST_SHOWN, pictures))
    log.info("Wrote %s.", page)
