"""A table of text, and its forms: terminal, CSV, Markdown and LaTeX."""

import csv
import io
import re
from dataclasses import dataclass

from tabulate import tabulate

from knowe_jax.errors import printable
from knowe_jax.report.results import Spread

_SPREAD = " ± "
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?")
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a line break it would start an optional argument.
    "±": r"$\pm$",
    "×": r"$\times$",
    "†": r"\dag{}",
}


@dataclass(frozen=True)
class Table:
    """`name` is the stem of its files. A table without one is not written to files."""

    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: tuple[int, ...] = (0,)
    name: str = ""

    def __str__(self) -> str:
        body = self._laid_out("simple", self.header, [list(map(printable, x)) for x in self.rows])
        return f"{self.title}\n{body}" if self.title else body

    def markdown(self) -> str:
        def escaped(text: str) -> str:
            return re.sub(r"[\\|*_`<\[$]", r"\\\g<0>", printable(text))

        header, *rows = ([escaped(cell) for cell in row] for row in (self.header, *self.rows))
        return f"{escaped(self.title)}\n\n{self._laid_out('pipe', header, rows)}\n"

    def latex(self) -> str:
        def escaped(text: str) -> str:
            return "".join(_LATEX.get(character, character) for character in printable(text))

        header, *rows = (" & ".join(map(escaped, x)) + r" \\" for x in (self.header, *self.rows))
        columns = "".join(side[0] for side in self._sides)
        return "\n".join(
            [
                r"\begin{table}",
                r"\centering",
                rf"\caption{{{escaped(self.title)}}}",
                rf"\begin{{tabular}}{{{columns}}}",
                *(r"\hline", header, r"\hline", *rows, r"\hline"),
                r"\end{tabular}",
                "\\end{table}\n",
            ]
        )

    def csv(self) -> str:
        """Return plain numbers: a spread gets a column of its own, and "-" becomes empty."""
        columns = []
        for index, name in enumerate(self.header):
            cells = [row[index] for row in self.rows]
            if index not in self.text_columns and any(_SPREAD in cell for cell in cells):
                parts = [cell.partition(_SPREAD) for cell in cells]
                columns += [[name, *(x[0] for x in parts)], [f"{name} std", *(x[2] for x in parts)]]
            else:
                columns.append([name, *cells])
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerows(map(_csv_cell, row) for row in zip(*columns, strict=True))
        return text.getvalue()

    @property
    def _sides(self) -> list[str]:
        return ["left" if i in self.text_columns else "right" for i in range(len(self.header))]

    def _laid_out(self, style: str, header: list[str], rows: list[list[str]]) -> str:
        sides = self._sides if rows else None
        return tabulate(rows, header, style, colalign=sides, disable_numparse=True)


def _csv_cell(text: str) -> str:
    return "" if text == "-" else text if _NUMBER.fullmatch(text) else spreadsheet_safe(text)


def spreadsheet_safe(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula.

    That goes for text after a semicolon too, since some locales split a line of CSV there. Text
    that looks guarded already gets one more, so that a reader can always take one off.
    """
    return re.sub(r"(^|;)(?='*\s*[=+\-@＝＋－＠])", r"\1'", printable(text))


def format_spread(value: Spread, digits: int = 1, with_std: bool = True) -> str:
    if value["mean"] is None:
        return "-"
    mean = f"{value['mean']:z.{digits}f}"
    if value["std"] is None or not with_std:
        return mean
    return f"{mean}{_SPREAD}{value['std']:.{digits}f}"
