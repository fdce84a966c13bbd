"""The published network of the finder's patches, and what it finds in drawn scenes."""

import jax
import numpy as np
from PIL import Image, ImageDraw
from support import REFERENCE, weights_of

from knowe_jax import Classifier
from knowe_jax.encoders.networks.dinov2 import Dinov2
from knowe_jax.encoders.patches import published


def test_the_tokens_are_those_of_the_network_that_matches_pytorch():
    weights_of("dinov2-small")
    reference, encoder = np.load(REFERENCE / "encoders.npz"), published().encoder
    pixels = encoder.preprocessing.prepare(Image.fromarray(reference["picture"]))
    images = encoder.preprocessing.normalise(pixels[None])
    tokens = jax.jit(Dinov2(384, (6, 12)).apply)(encoder.variables, images)
    assert tokens.shape == (1, 257, 2, 384)
    np.testing.assert_allclose(tokens[0, 0, 1], reference["dinov2-small"], atol=1e-3)


def circuit(seed, count):
    """Tracks and pads, with a few gaps in the tracks, each 1/25 of the side. And their boxes."""
    random, boxes = np.random.default_rng(seed), []
    pen = ImageDraw.Draw(photo := Image.new("RGB", (500, 500), (20, 90, 50)))
    rows = np.arange(30, 500, 55) + random.integers(-10, 10, 9)
    for y in rows:
        ends = random.integers(15, 90), random.integers(410, 485)
        pen.line([(x, y) for x in ends], (210, 170, 90), 9)
        for x in ends:
            pen.ellipse((x - 12, y - 12, x + 12, y + 12), (20, 90, 50), (210, 170, 90), 7)
    for y in random.permutation(rows)[:count]:
        x, lean = random.integers(120, 380), random.integers(-4, 5)
        pen.line((x - lean, y - 7, x + lean, y + 7), (20, 90, 50), int(random.integers(3, 7)))
        boxes.append((x - 10, y - 10, x + 10, y + 10))
    return photo, boxes


def test_three_boards_teach_it_small_gaps_in_tracks(tiny_encoder, tmp_path, monkeypatch):
    weights_of("dinov2-small")
    monkeypatch.setattr("knowe_jax.encoders.patches.published", published)
    for name, counts in (("train", {0: 5, 1: 5, 2: 5}), ("test", {3: 7, 4: 7, 5: 0})):
        rows = ["path,label,left,top,right,bottom"]
        for seed, count in counts.items():
            photo, boxes = circuit(seed, count)
            photo.save(tmp_path / f"{seed}.png")
            rows += [f"{seed}.png,gap,{','.join(map(str, x))}" for x in boxes] or [
                f"{seed}.png,,,,,"
            ]
        (tmp_path / f"{name}.csv").write_text("\n".join(rows))
    model = Classifier.new(tmp_path / "train.csv", encoder=tiny_encoder)
    scores = model.evaluate(tmp_path / "test.csv").objects
    assert scores.average_precision > 85 and scores.f1 > 85
    assert abs(model.estimate().finding.recall - scores.recall) < 15
