"""Which columns of a manifest hold the photos, their classes and their split."""

import itertools
import logging
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from knowe_jax.data.formats.records import selections
from knowe_jax.data.formats.tables import NoHeader, Sheet, column_key
from knowe_jax.data.photos.account import Reason
from knowe_jax.data.photos.labels.readers.box_columns import BoxColumns
from knowe_jax.data.photos.labels.readers.label_studio import has_shapes
from knowe_jax.data.photos.labels.splits import TEST, TRAINING, VALIDATION, split_in
from knowe_jax.data.photos.pictures.kinds import is_picture_name
from knowe_jax.errors import InputError, first_few
from knowe_jax.taxonomy import MOST_LEVELS


def names(stems: str, endings: str) -> tuple[str, ...]:
    """Each stem with each ending, the likeliest first."""
    return tuple(stem + ending for stem in stems.split() for ending in ("", *endings.split()))


_OF_LABELS = "label name labelname labelstr class classname category categoryname"
_PHOTO = (*names("path file image img photo picture", "path name filename file url uri"), "url")
_PHOTO_ID = ("imageid", "imgid", "photoid", "id")
COARSE = names("coarse parent superclass supercategory mastercategory", _OF_LABELS)
FINE = names("fine child subclass subcategory", _OF_LABELS)
_LABEL = (
    *names("label class category", "name str path s es"),
    *("lineage", "choice", "choices", "taxonomy", "target", "tag", "tags"),
    # WooCommerce and Vertex AI.
    *("categories", "classificationannotationdisplayname", "classificationannotations"),
    *names("product species breed", "name"),
)
LEVELS = tuple(f"level{number + 1}" for number in range(MOST_LEVELS))
_SPLIT = ("split", "set", "subset", "dataset", "partition", "mluse", "usage", "1")
# The split of a photo whose cell is true, and of the others.
SPLIT_FLAGS = dict.fromkeys(("isvalid", "isval"), (VALIDATION, TRAINING)) | {
    "istest": (TEST, TRAINING)
}
SPLIT_FLAGS |= dict.fromkeys(("istrain", "istraining", "istrainingimage"), (TRAINING, TEST))
_OF_THE_FILE = re.compile(
    "author|photographer|credit|licen|copyright|source|camera|date|time|width|height|size"
)
_KNOWN = {*_PHOTO, *_PHOTO_ID, *COARSE, *FINE, *_LABEL, *LEVELS}
_LABEL_STUDIO = {"id", "annotator", "annotationid", "createdat", "updatedat", "leadtime"}
_LABEL_STUDIO |= {"agreement", "otherresults"}
_OF_ANSWERS = ("label", "lineage", "unfamiliar", "unsure")
_PREDICT = {*_OF_ANSWERS, "confidence", "runnersup", "error", "familiarity", "taught"}
_LIKE_LABELS = re.compile("label|class|categor|coarse|fine|level|^(product|species|breed)$")
_SAMPLE = 1000


class ManifestColumns(NamedTuple):
    """Indices into a sheet's header.

    Attributes:
        levels: from the top down. If there is one, it may hold a path.
        is_one_hot: whether `levels` are classes instead, with a 1 in one of them.
        are_choices: whether each of `levels` may hold a class instead, as under Vertex AI.
        lineage: in the CSV of `predict`, the only one that has the middle levels.
    """

    photo: int
    levels: tuple[int, ...] = ()
    is_one_hot: bool = False
    split: int | None = None
    lineage: int | None = None
    are_choices: bool = False
    is_label_studio: bool = False
    box: BoxColumns = BoxColumns()


class NoLabels(InputError):
    """A list of photos, whose classes may be told in another way. `columns` may hold some."""

    columns: Sequence[str] | None = None


def is_column_name(cell: str) -> bool:
    return column_key(cell) in _KNOWN


def is_photo_cell(cell: str) -> bool:
    """A URL may end in a signature, or have the path in its query."""
    return is_picture_name(cell) or is_picture_name(cell.partition("?")[0])


def photo_column(sheet: Sheet, stated: Sequence[str] | None) -> int:
    if stated:
        return sheet.stated_column(stated[0])
    named = list(present(sheet, (*_PHOTO, *_PHOTO_ID)))
    by_content = (
        column
        for column in (*named, *range(len(sheet.header)))
        if any(map(is_photo_cell, _sample(sheet, column)[:20]))
    )
    for column in itertools.chain(present(sheet, ["path"]), by_content, named):
        return column
    raise NoHeader(
        f"{sheet.path} has no column of photos, such as path or file_name. Name it with --columns "
        f"PHOTO,CLASS, from {first_few(sheet.header, 12)}."
    )


def find_columns(sheet: Sheet, stated: Sequence[str] | None) -> ManifestColumns:
    """`stated` names the column of photos, and then the levels from the top down."""
    photo = photo_column(sheet, stated)
    box = BoxColumns.of(sheet)
    found = ManifestColumns(
        photo, is_label_studio=sheet.column("annotation_id") is not None, box=box
    )
    if stated and stated[1:]:
        levels = [sheet.stated_column(name) for name in stated[1:]]
        return found._replace(levels=tuple(levels), split=_split_column(sheet, levels))
    levels = _named_levels(sheet)
    split = _split_column(sheet, levels)
    found = found._replace(split=split)
    others = [
        x for x, name in enumerate(sheet.header) if x not in (photo, split, *box.used) and name
    ]
    others = [x for x in others if column_key(sheet.header[x]) not in _LABEL_STUDIO]
    is_numbered = sheet.header[photo].isdigit()
    bits = [x for x in others if set(_sample(sheet, x)) <= {"0", "1", "0.0", "1.0"}]
    if not is_numbered and set(levels) <= set(bits) and _is_one_hot(sheet, bits):
        return found._replace(levels=tuple(bits), is_one_hot=True)
    cells = [set(_sample(sheet, x)) for x in others] if is_numbered else []
    has_more = cells[1:] and not any(re.fullmatch(r"\d*\.\d+", x) for x in cells[1])  # Not a box.
    if has_more and (cells[0] & cells[1] or sheet.rows[0][1][photo].startswith("gs://")):
        return found._replace(levels=tuple(others), are_choices=True)
    if drawn := [x for x in others if any(map(has_shapes, _sample(sheet, x)))]:
        chosen = (x for x in others if any('"choices"' in y for y in _sample(sheet, x)))
        tags = [x for x in (*present(sheet, _LABEL), *chosen) if x not in drawn]
        levels = levels if levels[1:] else (tags or drawn)[:1]
    if len(others) == 1 and (is_numbered or found.is_label_studio):
        levels = levels or others
    if not levels:
        raise _no_labels(sheet, photo, others)
    return found._replace(levels=tuple(levels), lineage=sheet.column("lineage"))


def unused_columns(sheet: Sheet, columns: ManifestColumns, is_stated: bool) -> dict[int, Reason]:
    """Some look like labels, by their name or their cells."""
    is_answer, keys = columns.lineage is not None, [*map(column_key, sheet.header)]
    used = {columns.photo, columns.split, *columns.levels, *columns.box.used}
    used.update(present(sheet, ("seconds", "annotationid", *_OF_ANSWERS * is_answer)))
    unused = [x for x in range(len(keys)) if x not in used and any(y[x] for _, y in sheet.rows)]
    unused = [x for x in unused if is_stated or not any(map(has_shapes, _sample(sheet, x)))]
    expected = _LABEL_STUDIO | (_PREDICT if is_answer else set())
    likely = [x for x in unused if not is_stated and keys[x] not in expected]
    likely = [x for x in likely if _repeats_names(sheet, x) or _LIKE_LABELS.search(keys[x])]
    levels = sorted([*columns.levels * (not columns.is_one_hot), *likely[:1]])
    remedy = (
        f"To use one, name the levels from the top down: {flag(sheet, [columns.photo, *levels])}"
    )
    plain = Reason("columns that give no label", level=logging.INFO)
    return {
        x: Reason("columns that look like labels", remedy) if x in likely else plain for x in unused
    }


def flag(sheet: Sheet, columns: Iterable[int]) -> str:
    """Return the option that selects these columns, for a message."""
    names = (str(x + 1) if "," in sheet.header[x] else sheet.header[x] for x in columns)
    return f"--columns {shlex.quote(','.join(names))}"


def _no_labels(sheet: Sheet, photo: int, others: list[int]) -> NoLabels:
    """Suggest only a column that would give classes."""
    usable = [x for x in others if any(selections(cell) != [] for cell in _sample(sheet, x))]
    likely = [x for x in usable if _repeats_names(sheet, x) or _repeats_numbers(sheet, x)]
    likely = [x for x in likely if not _OF_THE_FILE.search(column_key(sheet.header[x]))]
    likely = sorted(likely, key=lambda x: not _repeats_names(sheet, x))[:1]
    if usable:
        example = flag(sheet, [photo, *(likely or usable[:1])])
        remedy = f"or name the photos' column and then the classes', such as {example}"
    else:
        remedy = "with a class's name for each photo"
    fault = NoLabels(
        f"{sheet.path} has no column of classes. Add or fill in one named label, {remedy}. "
        f"It has {first_few(sheet.header, 12)}."
    )
    fault.columns = [sheet.header[x] for x in (photo, *likely)] if likely else None
    return fault


def _is_one_hot(sheet: Sheet, bits: list[int]) -> bool:
    if sheet.path.name == "_classes.csv":
        return bool(bits)
    # The classes may be named 0 and 1, beside a flag or an empty column.
    keys = {column_key(sheet.header[x]) for x in bits}
    return (
        sum(bool(_sample(sheet, x)) for x in bits) > 1
        and keys.isdisjoint(("label", "class", "target", "level1"))
        and not keys <= {*COARSE, *FINE}
    )


def _split_column(sheet: Sheet, levels: list[int]) -> int | None:
    """A column of another name must hold both training photos and held-out ones."""

    def has_both(column: int) -> bool:
        kinds = {split_in(x)[0] for x in {row[column] for _, row in sheet.rows}} - {None}
        return TRAINING in kinds and len(kinds) > 1

    named = (x for x in present(sheet, _SPLIT) if _holds_splits(sheet, x) or has_both(x))
    rest = (x for x in range(len(sheet.header)) if x not in levels)
    unnamed = (x for x in rest if _holds_splits(sheet, x, are_bare=True) and has_both(x))
    return next(itertools.chain(named, present(sheet, SPLIT_FLAGS), unnamed), None)


def _named_levels(sheet: Sheet) -> list[int]:
    def best(names: Iterable[str]) -> list[int]:
        """Of several, the first that holds names and not only their numbers."""
        filled = [column for column in present(sheet, names) if _sample(sheet, column)]
        return sorted(filled, key=lambda x: all(map(str.isdigit, _sample(sheet, x))))[:1]

    coarse, fine, label = best(COARSE), best(FINE), best(_LABEL)
    if not coarse and (levels := list(present(sheet, LEVELS))):
        return levels
    if fine and not label:  # An empty column above is a skipped level.
        coarse = coarse or list(present(sheet, COARSE))[:1]
    if coarse and not fine and any(True for _ in present(sheet, FINE)):
        return coarse
    return coarse + fine if coarse and fine else coarse + label + fine


def present(sheet: Sheet, names: Iterable[str]) -> Iterator[int]:
    keys = set(map(column_key, sheet.header))
    return (x for name in names if name in keys and (x := sheet.column(name)) is not None)


def _sample(sheet: Sheet, column: int) -> list[str]:
    """The first cells that are filled in."""
    return list(itertools.islice(filter(None, (row[column] for _, row in sheet.rows)), _SAMPLE))


def _holds_splits(sheet: Sheet, column: int, are_bare: bool = False) -> bool:
    """`train/1.jpg` and `toy train` mention a split, and are not bare."""
    cells = set(_sample(sheet, column))
    splits = (split_in(x) for x in cells if x.casefold() != "unassigned")
    return bool(cells) and all(kind and not (are_bare and rest) for kind, rest in splits)


def _repeats_numbers(sheet: Sheet, column: int) -> bool:
    cells = _sample(sheet, column)
    return all(map(str.isdecimal, cells)) and 2 <= len(set(cells)) <= len(cells) / 2


def _repeats_names(sheet: Sheet, column: int) -> bool:
    cells = _sample(sheet, column)
    are_names = all(any(map(str.isalpha, x)) and selections(x) != [] for x in cells)
    is_flag = {cell.casefold() for cell in cells} <= {"true", "false", "yes", "no"}
    is_filled = 2 * len(cells) > min(len(sheet.rows), _SAMPLE)
    return are_names and is_filled and not is_flag and 2 <= len(set(cells)) <= len(cells) / 2
