"""`knowe demo` and the notebook, on the drawn sample."""

import ast
import csv
import json
import queue
from pathlib import Path

import numpy as np
from PIL import Image
from support import ROOT, weights_of

from knowe_jax import Classifier
from knowe_jax.encoders.patches import for_flaws


def test_the_demo_teaches_finds_and_opens_the_page(knowe, tiny_encoder, monkeypatch):
    opened, addresses = queue.Queue(), []
    monkeypatch.setattr("knowe_jax.cli.demo._ENCODER", f"--encoder {tiny_encoder}")
    monkeypatch.setattr("webbrowser.open", opened.put)
    monkeypatch.setattr(
        "knowe_jax.serve.running.run", lambda _, x: addresses.append(x.getsockname())
    )
    outcome = knowe("demo", "my demo")
    assert outcome.status == 0 and "cd 'my demo'" in outcome.out
    assert [opened.get(timeout=10)] == [f"http://{host}:{port}" for host, port in addresses]
    assert len([*Path("my demo/flaws").iterdir()]) == 4
    model = Classifier.load("my demo/model")
    assert [x for x in model.photo_counts.values() if x] == [4] * 8

    model.move("plum", "damson").save("my demo/model")
    assert knowe("demo", "my demo", "--no-serve").status == 0 and len(addresses) == 1
    assert Classifier.load("my demo/model").photo_counts["fruit", "damson"] == 4


def test_the_samples_boxes_fit_and_no_other_folder_is_written_into(knowe):
    Path("mine").mkdir()
    Path("mine/shelf.jpg").touch()
    knowe("demo", "mine").refused("holds other files")
    assert knowe("demo", "--sample-only").status == 0 and not Path("knowe-demo/model").exists()
    rows = [*csv.reader(Path("knowe-demo/trays/boxes.csv").read_text().splitlines())][1:]
    assert len(rows) == 28
    for name, _, *corners in rows:
        photo = Image.open(f"knowe-demo/trays/{name}")
        differs = (
            np.abs(np.int16(photo.crop([*map(int, corners)])) - photo.getpixel((0, 0))).max(2) > 20
        )
        assert (
            np.abs(
                np.subtract(Image.fromarray(differs).getbbox(), (0, 0, *differs.shape[::-1]))
            ).max()
            < 6
        )


def test_the_notebook_runs_with_the_published_encoder(knowe, monkeypatch):
    weights_of("dinov2-small")
    monkeypatch.setattr("knowe_jax.encoders.patches.for_flaws", for_flaws)
    names, shown = {}, []
    for cell in json.loads((ROOT / "docs/tour.ipynb").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            for step in ast.parse("".join(cell["source"])).body:
                if isinstance(step, ast.Expr):
                    shown.append(eval(ast.unparse(step), names))
                else:
                    exec(ast.unparse(step), names)
    first, table, classes, flaws, _ = shown
    assert first._repr_html_().count("<img") == 8 and flaws._repr_html_().count("<img") == 4
    taught = sorted(Path("knowe-demo").glob("*products/*/*"))
    assert sorted(table.lineage) == sorted(f"{x.parent.name}/{x.name}" for x in taught)
    assert {("citrus", "lime"), ("fruit", "plum")} <= {*classes}
    assert [x.path.stem for x in flaws] == ["2", "3", "4"]
    assert Classifier.load("knowe-demo/shop").photo_counts == names["shop"].photo_counts
