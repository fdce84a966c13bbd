"""Lists of class names: one path a line, an outline, or a table with an optional description."""

import html
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from knowe_jax.data.formats.records import JSON_SUFFIXES, parse_table
from knowe_jax.data.formats.tables import NoHeader, Sheet, column_key
from knowe_jax.data.photos.files import Files, fits
from knowe_jax.data.photos.labels.readers import columns as naming
from knowe_jax.data.photos.labels.readers.yolo import YAML, numbering_in
from knowe_jax.data.photos.labels.source import Manifest
from knowe_jax.errors import InputError, first_few
from knowe_jax.runtime.progress import log
from knowe_jax.storage.paths import photo_path
from knowe_jax.taxonomy import Label, clean_name, path_text, typed_path

# Each group has the usual names of one column, the likeliest first.
_MIDDLE = naming.names("subcategory subclass", "name")
_PARENT = (*(x for x in naming.COARSE if x != "parent"), "maincategory")
_PARENT += (*naming.names("category productcategory", "name"), "categories")
_PARENT += ("parent", "kind", "type", "producttype")
_NAME = (
    *(x for x in naming.FINE if x not in _MIDDLE),
    *("commonname", "name", "title", "displayname"),
    *naming.names("product species breed class label lineage item article", "name title"),
    *("path", "names", "products", "classes", "labels", "items"),
)
_CODE = ("sku", "productcode", "itemcode", "code")  # Only where nothing else names a row.
_DESCRIPTION = ("description", "shortdescription", "bodyhtml", "text", "prompt", "caption")
_KNOWN = {*_PARENT, *_MIDDLE, *_NAME, *_CODE, *_DESCRIPTION, *naming.LEVELS}
_SEPARATORS = ",;\t|"
_BULLET = re.compile(r"^([-*+•–](\s+\[[ xX]\])?|\d+[.):]|[a-z][.)])\s+")
_BRANCHES = re.compile(r"^[│|\s]*(?:[├└]─+|[|`]--) ", re.MULTILINE)  # As `tree` draws them.
_HEADING = re.compile(r"\*\*(.+?):?\*\*:?|\[(.+)\]|(.+):")
_DESCRIBED = re.compile(r"\*\*(.+?):?\*\*\s*[-:–—]?\s+(.+)")
# Markdown's front matter, or a sentence that introduces the list.
_PREAMBLE = re.compile(r"\A\s*(---\s*\n(\w+:.*\n)+---|(\S+ ){3,}\S+:)[ \r]*$", re.MULTILINE)
_TOTAL = re.compile(r"(grand |sub-?)?totals?(:.*)?|sum|summe|gesamt", re.IGNORECASE)
_RULE = re.compile(r"[-=*_ ]{3,}")
_FENCE = re.compile(r"^```\w*\s*$", re.MULTILINE)  # Around a list that is pasted from a chat.

Entry = tuple[str | Label, str]


def read_names(source: Manifest) -> list[Entry]:
    """Return each class with its description. A text may yet be a name, a path or an ending."""
    path, files = photo_path(source), Files(source.encoding)
    if not files.is_file(path):
        raise InputError(f"{path} is not a file. Give a text file with one class on each line.")
    text = _FENCE.sub("", files.text(path))
    text = _PREAMBLE.sub(lambda x: "\n" * x[0].count("\n"), text)
    text = _BRANCHES.sub(lambda x: re.sub(".", " ", x[0]), text)
    entries: list[Entry]
    if path.suffix.lower() in YAML and (numbering := numbering_in(path, files)):
        entries = [(path_text(typed_path(x, path), False), "") for x in numbering.names.values()]
    elif sheet := _table(path, text, source.columns):
        entries = list(_rows(sheet, source))
    else:
        entries = list(_outline(path, text, source))
    if not entries:
        raise InputError(f"{path} names no class. Write one on each line, such as Fruit/Apple.")
    if all(any(map(naming.is_photo_cell, re.split("[,;\t ]", str(x)))) for x, _ in entries):
        raise InputError(f"{path} lists photos, and not classes. Give it without --names.")
    return entries


def common_name(name: str) -> str | None:
    """Of a species that is named by its ranks, as `id;rosales;rosaceae;malus;domestica;apple`."""
    ranks = re.split("[;|]", name)
    last = next((x for x in reversed(ranks) if x.strip()), "")
    return last if len(ranks) > 4 and re.search(r"[^\W\d]{3}", last) else None


def _table(path: Path, text: str, stated: Sequence[str] | None) -> Sheet | None:
    """A text file is a table if most lines have the cells of one. Else a name may hold a comma."""
    known = _KNOWN | {column_key(name) for name in stated or () if not name.isdecimal()}
    suffix = path.suffix.lower()
    first = re.split(r" {2,}", text.strip().partition("\n")[0].strip())
    if first[1:] and known & set(map(column_key, first)):  # Its columns are set in spaces.
        text = re.sub(r"(?<=\S) {2,}", "\t", text)
    lines = [_BULLET.sub("", line.strip()) for line in text.splitlines() if line.strip()]
    is_csv = bool(stated) or suffix in (".csv", ".tsv", *JSON_SUFFIXES)
    if not lines or (not is_csv and not _has_cells(lines)) or all(map(common_name, lines)):
        return None
    is_prose = not is_csv and not _has_cells(lines, are_commas_prose=True)
    try:
        sheet = parse_table(
            path, text, "a column name", lambda x: column_key(x) in known, _no, "name"
        )
        if suffix in JSON_SUFFIXES or _is_header(sheet, text, known, is_prose):
            return sheet
    except NoHeader:
        if suffix in JSON_SUFFIXES:
            raise
    if is_prose:
        return None
    sheet = parse_table(path, text, "a column name", _no, bool)
    if len(sheet.header) > 1 and not stated:
        raise InputError(
            f"{path} has several columns, and none called name. Start it with a header such as "
            "`category,name,description`, or number the classes' columns, as in "
            f"{naming.flag(sheet, _wordy(sheet, range(len(sheet.header)))[:1] or [0])}. If "
            "each line is one name, save it as .txt with the first line `name`."
        )
    return sheet


def _is_header(sheet: Sheet, text: str, known: set[str], is_prose: bool) -> bool:
    """A class may be called Path, and salt may be fine. One such word needs more to go on."""
    keys = [*map(column_key, sheet.header)]
    if "name" in keys or sum(key in known for key in keys) > 1:
        return True
    lines = text.splitlines()[: int(sheet.rows[0][0].split()[-1]) - 1]
    above = [x for x in lines if x.strip(f"{_SEPARATORS}-=: ")][:-1]
    has_rows_above = any(
        len(re.split("[,;\t|]", x.rstrip(_SEPARATORS))) >= len(keys) for x in above
    )
    return not has_rows_above and (keys[0] in known or not is_prose)


def _wordy(sheet: Sheet, columns: Iterable[int]) -> list[int]:
    return [x for x in columns if any(re.search(r"[^\W\d]{2}", y[x]) for _, y in sheet.rows)]


def _no(_: str) -> bool:
    return False


def _has_cells(lines: list[str], are_commas_prose: bool = False) -> bool:
    """In prose, as in `tench, Tinca tinca`, a comma has a space after it, or digits around it."""
    if column_key(lines[0]) in _NAME:
        return False
    marks = [r",(?! )(?!(?<=\d,)\d)" if are_commas_prose else ",", *map(re.escape, _SEPARATORS[1:])]
    counts = (sum(bool(re.search(mark, line)) for line in lines) for mark in marks)
    return 2 * max(counts) > len(lines)


def _outline(path: Path, text: str, source: Manifest) -> Iterator[Entry]:
    """A line is the child of the heading above it, or of a line that is less indented."""
    lines = [(i, x.expandtabs()) for i, x in enumerate(text.splitlines(), 1) if x.strip()]
    is_header = lines and column_key(lines[0][1]) in (*_NAME, "category", "categories")
    lines = [(i, x) for i, x in lines[bool(is_header) :] if not x.lstrip().startswith("# ")]
    if all(x.startswith(f"{place} ") for place, (_, x) in enumerate(lines)):  # `0 Apple`.
        lines = [(i, x.partition(" ")[2]) for i, x in lines]
    _check_one_on_a_line(path, [x for _, x in lines], source)
    above: list[tuple[int, int, Label]] = []
    for (number, line), (_, after) in zip(lines, [*lines[1:], (0, "")], strict=False):
        if _RULE.fullmatch(line):
            continue
        # At one indent, a heading ranks above a plain line, and that above a bullet.
        indent, rank = _indent(line), int(bool(_BULLET.match(line.strip())))
        name, note, origin = _BULLET.sub("", line.strip()), "", f"{path}, line {number},"
        if above and not after and _TOTAL.fullmatch(name):
            _refuse_total(name, origin, source)
        if is_title := re.fullmatch(r"(#{2,6}) +(.+?)[ #]*", name):
            indent, name = 2 * len(is_title[1]) - 100, is_title[2]
        elif re.fullmatch(r"\s*(-{3,}|={3,})\s*", after) and len(after.strip()) >= len(name):
            indent = -96
        elif described := _DESCRIBED.fullmatch(name):
            name, note = described.groups()
        elif heading := _HEADING.fullmatch(name):
            name = "".join(filter(None, heading.groups()))
            rank = -1 if not rank and _indent(after) < indent + 2 else rank
        # One stray space is no indent.
        while (
            above
            and above[-1][0] > indent - 2
            and (above[-1][0] > indent + 1 or above[-1][1] >= rank)
        ):
            above.pop()
        if above and above[-1][0] > indent - 2 and above[-1][1] == 0:
            raise InputError(
                f"{origin} has a bullet, and {above[-1][2][-1]!r} above it has none, so it may or "
                "may not be a kind of that. If it is, indent it, or end the line above with a "
                "colon. If not, give both a bullet, or neither."
            )
        own = typed_path(name, origin)
        above.append((indent, rank, Label(*(above[-1][2] if above else ()), *own)))
        if own and not is_title:  # One with nothing below it is a remark.
            yield path_text(above[-1][2], name.startswith("/")), note


def _check_one_on_a_line(path: Path, lines: list[str], source: Manifest) -> None:
    """Commas may part classes, or lie within a name or a description."""
    lines = [_BULLET.sub("", line.strip()) for line in lines]
    headed = [x for x in lines if re.match(r"(?!\*\*)[^:]+: +\S", x)]
    found = [x for x in headed if ", " in x.partition(":")[2] and 2 * len(headed) > len(lines)]
    around = zip([":", *lines], lines, [*lines[1:], ":"], strict=False)
    found += [
        x for before, x, after in around if before[-1:] == after[-1:] == ":" and x.count(", ") > 1
    ]
    if found := [x for x in found if not fits(x, source.as_class)]:
        raise InputError(
            f"{path} has {found[0]!r}, which may be one class or several. Write each on a line of "
            "its own, such as Fruit/Apple, or add --as-class '*' if each line is one name."
        )


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _rows(sheet: Sheet, source: Manifest) -> Iterator[Entry]:
    def first(names: Sequence[str]) -> list[int]:
        filled = [x for x in naming.present(sheet, names) if any(y[x] for _, y in sheet.rows)]
        return (_wordy(sheet, filled) or filled)[:1]  # Names come before their ids.

    described = first(_DESCRIPTION)
    if source.columns:
        levels = [sheet.stated_column(name) for name in source.columns]
    elif len(sheet.header) == 1:
        levels = [0]
    else:
        numbered = [column for name in naming.LEVELS for column in first([name])]
        levels = numbered or first(_PARENT) + first(_MIDDLE)
        if sheet.column("id") is not None:  # Numbers there are other rows.
            levels = _wordy(sheet, levels) if sheet.column("parent") in levels else levels
        levels += (named := first(_NAME) or first(_CODE))
        if not named:
            _check_nothing_is_left(sheet, levels, described)
    if len(sheet.header) > 1:
        log.info("Taking the classes from %s.", first_few(sheet.header[x] for x in levels))
    described = [column for column in described if column not in levels]
    keys = [*map(column_key, sheet.header)]
    is_woocommerce = keys[levels[0]] == "categories" and {"published", "regularprice"} & {*keys}
    for place, cells in sheet.rows:
        *upper, name = (cells[column] for column in levels)
        origin = f"{sheet.path}, {place},"
        for cell in (cells[x].strip("*") for x in (*levels, 0)):
            if _TOTAL.fullmatch(cell) or (not name and cell.casefold().endswith(" total")):
                _refuse_total(cell, origin, source)
        note = html.unescape(re.sub(r"<[^<>]*>", " ", " ".join(cells[x] for x in described)))
        if name and not any(upper):
            if upper:
                log.warning("%s %s has no %s.", origin, name, sheet.header[levels[0]])
            yield (
                path_text(typed_path(name, origin), name.startswith("/")),
                clean_name(note).strip(),
            )
        elif name or any(upper):
            if upper and is_woocommerce:
                upper[0] = _one_category(upper[0], origin)
            parent = [x for cell in upper for x in typed_path(cell, origin)]
            own = [clean_name(name.replace("//", "/"))] * bool(name)
            yield Label(*parent, *own), clean_name(note).strip()


def _refuse_total(text: str, origin: str, source: Manifest) -> None:
    """A yoghurt is called Total too."""
    if not fits(text, source.as_class):
        raise InputError(
            f"{origin} may be the list's total. Remove it or, if it is a class, add --as-class "
            f"{shlex.quote(text)}."
        )


def _one_category(cell: str, origin: str) -> str:
    """WooCommerce lists all those of a product, and escapes a comma within one."""
    own = [x.replace("\\,", ",") for x in re.split(r"(?<!\\), ", cell)]
    deepest = max(own, key=lambda x: x.count(" > "))
    if not all(f"{deepest} > ".startswith(f"{x} > ") for x in own):
        log.warning("%s has several categories. Taking %s.", origin, deepest)
    return deepest


def _check_nothing_is_left(sheet: Sheet, levels: list[int], described: list[int]) -> None:
    """With no column of names, the categories are the classes only if each row is one of them."""
    rest = [x for x in range(len(sheet.header)) if x not in (*levels, *described)]
    wordy = _wordy(sheet, rest)
    kinds = {tuple(cells[x] for x in levels) for _, cells in sheet.rows}
    if not levels or wordy or ((rest or described) and len(kinds) < len(sheet.rows)):
        example = naming.flag(sheet, [*levels, *(wordy or rest or described)[:1]])
        raise InputError(
            f"{sheet.path} has no names in a column called name. Rename or fill in one of "
            f"{first_few(sheet.header, 12)}, or give the levels from the top down: {example}."
        )
