"""The output of `predict` and `find` as labels: what a person corrected, and what is a guess."""

from collections.abc import Callable, Mapping
from typing import Any

from knowe_jax.data.formats.records import JSON_SUFFIXES, selections
from knowe_jax.data.formats.tables import Sheet
from knowe_jax.data.photos.account import Reason
from knowe_jax.data.photos.labels.readers import columns as naming
from knowe_jax.data.photos.labels.readers.columns import ManifestColumns
from knowe_jax.errors import InputError
from knowe_jax.taxonomy import Label, clean_name, split_path, typed_path

GUESS = Reason(
    "answers marked unfamiliar or unsure",
    "To use one, change its label or, if that is right, set the mark to false.",
)
_DOUBTS = ("unfamiliar", "unsure")
_CLASS_COLUMNS = ("label", "coarse", "fine", "lineage")
_CORNERS = ("left", "top", "right", "bottom")
# A spreadsheet writes the word in its own language.
_FALSE = {
    *("", "0", "0.0", "no", "n", "none", "false", "falsch", "faux", "falso", "onwaar"),
    *("falsk", "falskt", "usann", "epätosi", "fałsz", "nepravda", "hamis", "ложь"),
}


def as_in_csv(sheet: Sheet) -> Sheet:
    """JSON Lines has a list for `lineage` and `box`, where CSV has a path and four columns."""
    is_ours = sheet.path.suffix.lower() in JSON_SUFFIXES and "top" in sheet.header
    if not is_ours or (lineage := sheet.column("lineage")) is None or "left" in sheet.header:
        return sheet
    box, rows = sheet.column("box"), []
    for place, cells in sheet.rows:
        cells = [*cells]
        if (names := selections(cells[lineage])) is not None:
            cells[lineage] = str(Label(*(name for chosen in names for name in chosen)))
        if box is not None:
            corners = [chosen[0] for chosen in selections(cells[box]) or ()]
            cells += corners if len(corners) == 4 else [cells[box]] * 4
        rows.append((place, cells))
    header = ["runners_up" if x == "top" else x for x in sheet.header]  # `top` is a box's edge.
    return Sheet(sheet.path, [*header, *_CORNERS * (box is not None)], rows)


def guess_test(sheet: Sheet, columns: ManifestColumns) -> Callable[[list[str], Label], bool]:
    """Return whether a row that reads as a label is one that the model doubted, and nobody changed.

    A row gives its class up to four times, so a change shows as a difference between them.
    """
    marks = [*naming.present(sheet, _DOUBTS)]
    own = {x: at for x in _CLASS_COLUMNS if marks and (at := sheet.column(x)) is not None}
    # A table of counts gives the unfamiliar no class, and an added column is a person's.
    if not marks or not {*columns.levels} <= {*own.values()} or sheet.column("count") is not None:
        return lambda *_: False

    def is_guess(cells: list[str], label: Label) -> bool:
        if not label or all(_is_false(cells[x]) for x in marks):
            return False
        written = {name: cells[at] for name, at in own.items() if cells[at]}
        whole = split_path(written.pop("lineage", "")) or label
        # Without `lineage`, nothing says what lies above a class that `label` alone gives.
        known = {whole[-1], str(whole)}
        expected = {"label": known, "fine": known, "coarse": {whole.coarse}}
        if "lineage" not in own:
            written.pop("coarse", "")
        return all(clean_name(text) in expected[name] for name, text in written.items())

    return is_guess


def is_coco_guess(annotation: Mapping[str, Any], category: str) -> bool:
    """`nearest` is the category that `find` wrote. Without it, a change cannot be seen."""
    marks = annotation.get("attributes")
    if not isinstance(marks, dict) or all(_is_false(marks.get(x)) for x in _DOUBTS):
        return False
    return (marks.get("nearest") or category) == category


def corrected(
    sheet: Sheet, columns: ManifestColumns, label: Label, origin: str, cells: list[str]
) -> Label:
    """A row gives its class three times, and people correct it once.

    `label` is from `coarse` and `fine`. Only `lineage` has the middle levels.
    """
    assert columns.lineage is not None
    whole, column = split_path(cells[columns.lineage]), sheet.column("label")
    agrees = not label or label in (whole, (*whole[:1], *whole[-1:]))
    if column is None or column in columns.levels or not whole:
        return whole if agrees or label == whole[-1:] else label
    if not cells[column]:
        return Label()
    if agrees:
        return (
            whole if clean_name(cells[column]) == whole[-1] else typed_path(cells[column], origin)
        )
    # Either of the two may be the correction.
    flags = (naming.flag(sheet, [columns.photo, *x]) for x in (columns.levels, [columns.lineage]))
    raise InputError(
        f"{origin} has {label} in coarse and fine, and {whole} in lineage. Make them agree, or "
        f"name the columns that you corrected: {' or '.join(flags)}."
    )


def _is_false(mark: object) -> bool:
    return str(mark).casefold() in _FALSE
