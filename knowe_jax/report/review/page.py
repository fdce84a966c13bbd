"""Each page is one file, with its pictures inside it and no script."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from knowe_jax.errors import printable
from knowe_jax.storage.files import Json
from knowe_jax.taxonomy import shown_path


def threshold_in_words(wanted: int, threshold: Json | None) -> str:
    """Say which confidence gives a wanted accuracy.

    >>> threshold_in_words(95, {"accuracy": 95.6, "coverage": 61.2, "confidence": 0.83})
    'Answers with a confidence above 0.83 are 95% right, and cover 61% of the photos.'
    """
    if threshold is None:
        return f"No confidence gives {wanted}% right."
    if threshold["coverage"] == 100:
        return f"At least {wanted}% right on all photos, with no threshold."
    share = max(round(threshold["coverage"]), 1)
    return (
        f"Answers with a confidence above {threshold['confidence']:g} are {wanted}% right, and "
        f"cover {min(share, 99)}% of the photos."
    )


def taught_in_words(result: Json) -> str:
    """Say how many photos of an evaluation were taught, if any were."""
    taught, others = result["taught_photos"], result["coarse_photos"] + result["fine_photos"]
    if not taught:
        return ""
    were = "was" if taught == 1 else "were"
    rest = f"The figures are of the other {others:,}." if others else "Give some that were not."
    return (
        f"{taught:,} of the {taught + others:,} photos {were} taught, with "
        f"{result['taught_accuracy']:.1f}% right, which says little about new ones. {rest}"
    )


def review_page(
    result: Json,
    confusions: Sequence[Json],
    worst: int,
    pictures: Mapping[str, str],
    boxes: Mapping[str, Json],
    why: Mapping[str, str],
) -> str:
    """`result` is the JSON of `evaluate`, and `pictures` has a URL for each photo that is shown.

    `boxes` has the mistakes of finding, by their kinds, and `why` the URLs of heat maps.
    """
    advice = {wanted: threshold_in_words(wanted, x) for wanted, x in result["thresholds"].items()}
    lowest = min(min((x["accuracy"] for x in result["coverage"]), default=0) // 10 * 10, 90)
    return _rendered(
        "review.html",
        **result,
        confusions=confusions,
        worst=worst,
        pictures=pictures,
        boxes=boxes,
        why=why,
        advice=advice,
        lowest=lowest,
        taught=taught_in_words(result),
    )


def flaw_page(scores: Json, mistakes: Mapping[str, Sequence[Json]]) -> str:
    """`scores` is `flaws` of the same JSON. Each mistake that is shown has its `pictures`."""
    return _rendered("flaws.html", **scores, shown=mistakes)


def check_page(
    groups: Sequence[Json], total: int, skipped: Sequence[tuple[str, int, str, str]]
) -> str:
    """Each group has a `label`, a `split`, its `count` and `boxes`, and `photos` as below.

    Each of `skipped` is a kind of thing, its count, some examples, and any remedy.
    """
    return _rendered("check.html", groups=groups, total=total, skipped=skipped)


def contact_sheet(groups: Sequence[Json], counts: Json) -> str:
    """Each group has a `folder`, a `count`, and `photos` that are pairs of a name and a URL."""
    return _rendered("groups.html", groups=groups, **counts)


def notebook_cell(
    figures: Sequence[tuple[str, str, Sequence[str]]],
    total: int,
    has_boxes: bool,
    warning: str | None = None,
) -> str:
    """Each figure has any URL, a title and notes. They are the first of `total`."""
    return _rendered(
        "notebook.html", figures=figures, total=total, has_boxes=has_boxes, warning=warning
    )


def _rendered(template: str, **values: object) -> str:
    import jinja2

    def shown(value: object) -> object:
        """A file's name may hold control characters, and bytes that are no text."""
        is_plain = type(value) is str
        return (
            printable(str(value).encode(errors="backslashreplace").decode()) if is_plain else value
        )

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=shown,
    )
    environment.filters["shown"] = shown_path
    return environment.get_template(template).render(**values)
