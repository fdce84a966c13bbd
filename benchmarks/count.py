"""How well `count` follows photos that pass as on a belt, beside ByteTrack; and how fast.

    python benchmarks/count.py belt DATA [--validation]     # DATA is that of find.py
    python benchmarks/count.py speed FOLDER                 # It has cars.mp4 and cars.csv
    python benchmarks/count.py memory

The first needs `pip install --no-deps trackers opencv-python-headless rich`.
"""

import argparse
import collections
import logging
import resource
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

from knowe_jax.runtime.allocator import keep_freed_memory

keep_freed_memory()  # As the command does.

from find import Domain, domain_in, row  # noqa: E402
from parts.count_belts import Belt, bytetrack, idf1, named_rightly, write_hour  # noqa: E402
from parts.find_memory import remembering  # noqa: E402

from knowe_jax import Classifier, Track  # noqa: E402
from knowe_jax.classifier.answers.counting import counter  # noqa: E402
from knowe_jax.classifier.answers.counting.passers import Passer  # noqa: E402
from knowe_jax.classifier.answers.exported import Exported  # noqa: E402


def on_a_belt(domain: Domain, options: argparse.Namespace) -> list[float | str]:
    model = Classifier.new(domain.manifest(domain.train[:5]), force=True)
    photos = (domain.train[5:] if options.validation else domain.test)[: options.photos]
    belt, looks, paths = Belt.of(photos, domain.rows), [], collections.defaultdict(list)
    belt.write(video := domain.scratch / "belt.mp4")
    looked_at, go = counter.looked_at, Passer.go

    def watched(*given):
        for stretch, seen in looked_at(*given):
            looks.append((stretch.steps[-1].seconds, seen.found.boxes, seen.look.strengths))
            yield stretch, seen

    def going(passer, points, has_ended):
        paths[passer] += points
        go(passer, points, has_ended)

    with mock.patch.object(counter, "looked_at", watched), mock.patch.object(Passer, "go", going):
        totals = model.count(video, lines=[belt.line]).totals
    stills, ours = [*model.find_each(photos)], belt.tracks_of([*paths.values()])
    still, times = sum(len(x.objects) for x in stills), [x[0] for x in looks]
    followed = [(x, ours[x][1], np.full(len(ours[x][1]), 1.5)) for x in belt.times]
    sparse, dense = bytetrack(looks), bytetrack(followed)
    counts = totals.counts.total(), totals.lines[1, "left"].total()
    by_photo = [(x.box, n, x.lineage) for n, own in enumerate(stills) for x in own.objects]
    by_track = [(belt.placed(y), 0, x.answer.lineage) for x, y in paths.items()]
    return [
        *map(str, (len(belt.boxes), still)),
        *(f"{x} ({100 * (x / still - 1):+.1f}%)" for x in counts),
        *(str(len({x for ids, _ in own.values() for x in ids})) for own in (sparse, dense)),
        *(idf1(belt, x, times) for x in (ours, sparse, dense)),
        *(named_rightly(belt, x) for x in (by_track, by_photo)),
        len(looks) / len(photos),
    ]


def belts(options: argparse.Namespace, scratch: Path) -> None:
    row(
        *("", "Boxed", "In the stills", "Tracks", "Crossings", "ByteTrack's tracks", "Every frame"),
        *("IDF1", "ByteTrack's", "Every frame", "Named rightly", "In the stills", "Looks a photo"),
    )
    for name in options.domains:
        with remembering(options.cache):
            row(name, *on_a_belt(domain_in(options.data / name, 20, scratch), options))


def speed(options: argparse.Namespace, scratch: Path) -> None:
    model = Classifier.new(options.data / "cars.csv")
    model.export(scratch / "cars.onnx", int8=True)
    given = {"lines": ["0,216,768,216"], "zones": [], "words": None, "min_objectness": None}
    given |= {"top": 3, "caution": 0, "complete": False, "within": None, "min_confidence": 0}
    row("", "Cars", "Up", "Down", "Seconds", "Over the clip's length")
    for name, own in ("Folder", model), ("8-bit export", Exported(scratch / "cars.onnx")):
        for draw in (False, None, scratch / "drawn.mp4"):  # The first pays for compiling.
            start, counting = (
                time.perf_counter(),
                own.count_each(options.data / "cars.mp4", draw=draw or None, **given),
            )
            for _ in counting:
                if draw is False:
                    counting.stop()
            seconds, totals = time.perf_counter() - start, counting.totals
            counts = (str(x.total()) for x in (totals.counts, *totals.lines.values()))
            if draw is not False:
                row(name + ", drawn" * bool(draw), *counts, seconds, f"{seconds / 30.16:.2f}")


def memory(options: argparse.Namespace, scratch: Path) -> None:
    """The networks keep nothing between frames, so a threshold stands in for them."""
    finder, count = write_hour(video := scratch / "hour.mp4"), 0
    counting = counter.Counter(lambda: finder, video, ["80,0,80,96"], [], scratch / "drawn.mp4")
    marks = [60, 600, 1800, 3590]
    row("Minutes", "Tracks", "Peak MB")
    for outcome in counting:
        count += isinstance(outcome, Track)
        if marks and counting.seconds >= marks[0]:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            row(f"{marks.pop(0) / 60:.0f}", str(count), peak)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    measures = {"belt": belts, "speed": speed, "memory": memory}
    parser.add_argument("measure", choices=measures)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--domains", nargs="+", default=["jugs", "chess", "circuits"])
    parser.add_argument("--photos", type=int, default=15, help="on each belt")
    parser.add_argument("--validation", action="store_true", help="untaught training photos")
    parser.add_argument("--cache", type=Path, default=Path("runs/find"), help="of features")
    options = parser.parse_args()
    logging.getLogger("knowe_jax").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        measures[options.measure](options, Path(scratch))


if __name__ == "__main__":
    main()
