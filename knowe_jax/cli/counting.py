"""What `count` prints: totals, or a row for each track as it ends."""

import csv
import dataclasses
import json
from typing import TextIO

from knowe_jax.classifier.answers.counting.counter import Counter
from knowe_jax.classifier.answers.counting.results import Event, Lineage, Totals, Track
from knowe_jax.classifier.answers.objects.found import unfamiliar_last
from knowe_jax.classifier.answers.results.cells import COLUMNS, Parents, csv_cells
from knowe_jax.errors import printable
from knowe_jax.report.tables import Table
from knowe_jax.runtime.progress import log
from knowe_jax.taxonomy import Label

_TIMES = "seconds", "first_seconds", "last_seconds"


def write_count(counter: Counter, form: str, parents: Parents, out: TextIO) -> None:
    """Beside rows, the totals and a live source's events go to the log."""
    columns = ["track", *COLUMNS, *_TIMES, "crossings", "zones"]
    writer = csv.DictWriter(out, columns, extrasaction="ignore", lineterminator="\n")

    def tell(text: str) -> None:
        print(text, file=out, flush=True) if form == "table" else log.info("%s", text)

    if form == "csv":
        writer.writeheader()
    try:
        for outcome in counter:
            if isinstance(outcome, Event):
                if counter.is_live:
                    tell(_event_text(outcome))
            elif form == "csv":
                writer.writerow(_cells(outcome, parents))
            elif form == "jsonl":
                fields = dataclasses.asdict(outcome) | {"path": outcome.path and str(outcome.path)}
                print(json.dumps({"track": outcome.track} | fields), file=out)
            out.flush()
    except KeyboardInterrupt:
        tell(f"Only the first {counter.seconds:g} s are counted.\n{_totals_text(counter.totals)}")
        raise
    tell(_totals_text(counter.totals))


def _cells(track: Track, parents: Parents) -> dict[str, object]:
    cells: dict[str, object] = {name: getattr(track, name) for name in ("track", *_TIMES)}
    cells["crossings"] = " | ".join(f"line {x.line}: {x.direction}" for x in track.crossings)
    cells["zones"] = " | ".join(f"zone {x.zone}: {x.seconds:g} s" for x in track.zones)
    return cells | csv_cells(track, parents)


def _event_text(event: Event) -> str:
    what = event.what
    if event.line:
        what = f"crosses line {event.line}, {what}"
    elif event.zone:
        what = f"{'enters' if what == 'in' else 'leaves'} zone {event.zone}"
    return printable(
        f"{event.seconds:.1f} s: track {event.track}, {_called(event.lineage)}, {what}"
    )


def _totals_text(totals: Totals) -> str:
    header = ["class", "count", *(f"line {line} {direction}" for line, direction in totals.lines)]
    header += [f"zone {zone}{more}" for zone in totals.zones for more in ("", " mean seconds")]
    classes = unfamiliar_last(totals.counts)

    def row(name: str, own: list[Lineage]) -> list[str]:
        cells = [str(sum(x[y] for y in own)) for x in (totals.counts, *totals.lines.values())]
        for zone, counts in totals.zones.items():
            count, seconds = (sum(x.get(y, 0) for y in own) for x in (counts, totals.seconds[zone]))
            cells += [str(count), f"{seconds / count:.1f}" if count else "-"]
        return [name, *cells]

    rows = [row(_called(x), [x]) for x in classes]
    if len(classes) != 1:
        rows.append(row("(all)" if classes else "(nothing)", classes))
    return str(Table("", header, rows))


def _called(lineage: Lineage) -> str:
    return Label(*lineage).shown or "(unfamiliar)"
