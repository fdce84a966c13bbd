"""How well ten normal photos tell flawed ones from good ones, beside anomalib's PatchCore.

    python benchmarks/flaws.py DATA --peer PYTHON     # The table of docs/using/inspect.md

DATA has the layout of MVTec AD: for each product, `train/good/`, `test/good/` and a folder in
`test/` for each flaw. PYTHON is an interpreter that has anomalib.
"""

import argparse
import json
import logging
import subprocess
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from knowe_jax.runtime.allocator import keep_freed_memory

keep_freed_memory()  # As the command does.

from parts.domain_photos import photos_below  # noqa: E402
from parts.find_memory import remembering  # noqa: E402

from knowe_jax import Classifier  # noqa: E402


def lessons_of(product: Path, options: argparse.Namespace) -> list[list[Path]]:
    photos = photos_below(product / "train/good")
    orders = (np.random.default_rng(seed).permutation(len(photos)) for seed in range(options.draws))
    return [[photos[row] for row in order[: options.photos]] for order in orders]


def ours(lesson: list[Path], test: Path, cache: Path) -> tuple[float, float, float]:
    with remembering(cache):
        scores = Classifier.new(lesson, normal=True).evaluate(test).flaws
    return scores.auroc, scores.caught, scores.false_alarms


def theirs(lessons: list[list[Path]], test: Path, options: argparse.Namespace) -> float:
    photos, script = photos_below(test), Path(__file__).parent / "parts/patchcore_peer.py"
    job = json.dumps(
        {"lessons": lessons, "asked": photos, "backbone": options.backbone}, default=str
    )
    done = subprocess.run(
        [options.peer, script], input=job, text=True, stdout=subprocess.PIPE, check=True
    )
    is_flawed = [x.parent.name != "good" for x in photos]
    return np.mean([roc_auc_score(is_flawed, x) for x in json.loads(done.stdout.splitlines()[-1])])


def seconds(lesson: list[Path], test: Path) -> float:
    """For one photo, once the network is loaded."""
    model, photos = Classifier.new(lesson[:2], normal=True), photos_below(test)[:4]
    start = time.perf_counter()
    model.find(photos)
    return (time.perf_counter() - start) / len(photos)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", metavar="PYTHON")
    parser.add_argument("--backbone", default="wide_resnet50_2", help="PatchCore's")
    parser.add_argument("--photos", type=int, default=10, help="of a lesson")
    parser.add_argument("--draws", type=int, default=4)
    parser.add_argument("--cache", type=Path, default=Path("runs/find"), help="of features")
    options, rows = parser.parse_args(), []
    logging.getLogger("knowe_jax").setLevel(logging.ERROR)  # Not the lessons' warnings.
    form = "| {} | {:.3f} | {:.1f} | {:.1f} | {:.3f} | {:.1f} |"
    print("| | AUROC | Caught | False alarms | PatchCore's AUROC | Seconds a photo |")
    for product in sorted(x for x in options.data.iterdir() if x.is_dir()):
        lessons, test = lessons_of(product, options), product / "test"
        own = np.mean([ours(x, test, options.cache) for x in lessons], 0)
        other = theirs(lessons, test, options) if options.peer else np.nan
        rows.append([*own, other, seconds(lessons[0], test)])
        print(form.format(product.name, *rows[-1]), flush=True)
    print(form.format("Mean", *np.mean(rows, 0)))


if __name__ == "__main__":
    main()
