"""Whether the evidence that `predict --explain` shows is what the answer rests on.

    python benchmarks/explain.py DATA     # The table of docs/using/review.md

DATA is that of `domains.py`. A tenth of a photo is painted in its mean colour: the hottest tenth,
or the same shape at a random place.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
from parts.domain_photos import Domain, Embedding, photos_below, read_names_once
from PIL import Image

from knowe_jax import Classifier
from knowe_jax.classifier.answers.explaining import margin_of
from knowe_jax.taxonomy import Label


def blanked(photo: Image.Image, mask: np.ndarray) -> Image.Image:
    colour = tuple(np.asarray(photo).mean((0, 1)).round().astype(int).tolist())
    where = Image.fromarray(mask).resize(photo.size, Image.Resampling.NEAREST)
    return Image.composite(Image.new("RGB", photo.size, colour), photo, where)


def falls(
    model: Classifier, path: Path, draw: Path | None, random: np.random.Generator
) -> list[float]:
    """Return the margin, and how far it falls without the hottest tenth and a random one."""
    (why,), photo = model.explain(path, draw=draw), Image.open(path).convert("RGB")
    hottest = why.evidence > np.quantile(why.evidence, 0.9)
    moved = np.roll(hottest, random.integers(len(hottest), size=2), (0, 1))
    margin = margin_of(model._contents, Label(*why.lineage), Label(*why.rival))
    features = model.embed([blanked(photo, mask) for mask in (hottest, moved)])
    return [why.margin, *(why.margin - float(margin(x)[0]) for x in features)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--domains", nargs="+", help="by default, every folder in DATA")
    parser.add_argument("--encoder", default="siglip2-base")
    parser.add_argument("--photos", type=int, default=16, help="test photos of each domain")
    parser.add_argument("--cache", type=Path, default=Path("runs/domains"), help="of features")
    parser.add_argument("--draw", type=Path, metavar="DIR")
    options, rows = parser.parse_args(), []
    logging.getLogger("knowe_jax").setLevel(logging.ERROR)  # Not the lessons' warnings.
    read_names_once(options.cache)
    form = "| {} | {:.1f} | {:.1f} | {:.1f} | {:.0f} |"
    print("| | Margin | Fall without the hottest tenth | A random tenth | Hottest falls more, % |")
    for name in options.domains or sorted(path.name for path in options.data.iterdir()):
        embedding, random = (
            Embedding(options.encoder, None, True, options.cache),
            np.random.default_rng(0),
        )
        domain = Domain.load(options.data / name, embedding, validation=False)
        model = domain.taught(domain.train.drawn(5, random)[0])
        paths = random.permutation(photos_below(options.data / name / "test"))[: options.photos]
        found = np.array(
            [falls(model, x, options.draw and options.draw / name, random) for x in paths]
        )
        rows.append([*found.mean(0), 100 * np.mean(found[:, 1] > found[:, 2])])
        print(form.format(name, *rows[-1]), flush=True)
    print(form.format("Mean", *np.mean(rows, 0)))


if __name__ == "__main__":
    main()
