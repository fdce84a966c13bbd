"""Models with a tree of classes and a history, as the releases since `d5da03b` stored them.

Run as a script, with that release installed and `tests/` on the path, it writes their fixtures:

    python tests/release/catalogues.py tests/release/3523425
"""

import contextlib
import dataclasses
import json
import logging
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from released import examples, printed, write_interface
from siglip_support import write_siglip

from knowe_jax import Classifier

TREE_RUN = ["run", "embeddings", "--methods=tree", "--seeds=0", "--set=sessions.ways=3"]
TREE_RUN += ["--set=sessions.queries=4"]
_NAMES = ["fruit/apple", "fruit/pear", "dairy/milk", "dairy/cream", "bread"]


def lesson(name, classes, count, seed):
    """Embeddings, or for the model `photos` pictures, of some of nine classes."""
    if name == "photos":
        return examples("own-encoder", classes, count, seed)
    features, labels = examples("hub-encoder", classes, count, seed)
    return features[:, :32], labels


def states(name, encoder):
    """Yield one model after each of its changes."""
    options = {"encoder": encoder} if name in ("photos", "names", "both") else {}
    if name == "names":
        yield (model := Classifier.new(names=_NAMES, **options))
        yield (model := model.teach(names={"dairy/X-1": "oat milk"}))
        yield model.forget("bread")
        return
    if name == "parent-first":
        yield (model := Classifier.fit(*lesson(name, range(9), 4, 0), head=name))
        yield (model := model.teach(*lesson(name, range(4), 4, 1)))
        yield model.move("parent 0/child 1", "renamed")
        return
    options |= {"names": _NAMES} if name == "both" else {}
    yield (model := Classifier.new(*lesson(name, range(5), 5, 0), **options))
    yield (model := model.teach(*lesson(name, range(5, 9), 14, 1)))
    yield (model := model.teach(*lesson(name, [0], 3, 2), add=True))
    yield (model := model.move("parent 1/child 0", "other/"))
    yield (model := model.move("parent 0/child 1", "parent 0/child 0", merge=True))
    yield (model := model.forget("parent 2/child 0"))
    for seed in range(3, 11) if name == "embeddings" else ():  # More than `3523425` can undo.
        yield (model := model.teach(*lesson(name, [4], 1, seed), add=True))


def shown(name, model):
    """What a user sees of a model, as JSON would return it."""
    answers = model.predict(lesson(name, [0, 1, 4], 2, 99)[0])
    facts = {
        "counts": sorted(model.photo_counts.items()),
        "named": sorted(getattr(model, "named", ())),
        "history": [dataclasses.astuple(change)[:3] for change in model.history],
        "answers": [answer.lineage for answer in answers],
    }
    return json.loads(json.dumps(facts))


def write_fixtures(target):
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        root, expected = Path(scratch), {}
        shutil.unpack_archive(Path(__file__).parent / "5c6817d/run.zip", root / "run")
        encoders = {"embeddings": None, "parent-first": None, "photos": root / "run"}
        if hasattr(Classifier, "reads_names"):
            encoders |= dict.fromkeys(["names", "both"], write_siglip(root / "siglip"))
        for name, encoder in encoders.items():
            models = list(states(name, encoder))
            models[-1].save(root / "models" / name)
            undone = models if hasattr(Classifier, "redo") else models[-11:]
            expected[name] = [shown(name, model) for model in undone]
        if "names" in encoders and not hasattr(Classifier, "redo"):
            # That release saved this one, and could not open it.
            broken = Classifier.load(root / "models/names").move("pear", "dairy")
            broken.save(root / "models/names-moved")
        (root / "models/expected.json").write_text(json.dumps(expected))
        shutil.make_archive(target / "models", "zip", root / "models")
        write_interface(target, root / "models/photos", root / "photos")

        features, labels = lesson("embeddings", range(9), 20, 0)
        rows, fine = np.arange(len(labels)) % 4 == 0, np.arange(9).repeat(20)
        arrays = {"train_features": features[~rows], "train_labels": fine[~rows]}
        arrays |= {"test_features": features[rows], "test_labels": fine[rows]}
        (folder := root / "tree-run").mkdir()
        np.savez(folder / "data.npz", parent=np.arange(9) % 3, **arrays)
        with contextlib.chdir(folder):
            printed(*TREE_RUN, "--data=data.npz", "--out=out")
        for name in ("figures", "tables"):
            shutil.rmtree(folder / "out" / name)
        (folder / "out/report.html").unlink()
        shutil.make_archive(target / "tree-run", "zip", folder)


if __name__ == "__main__":
    logging.getLogger("knowe_jax").setLevel(logging.ERROR)
    write_fixtures(Path(sys.argv[1]).resolve())
