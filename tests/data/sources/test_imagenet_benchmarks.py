"""BREEDS and tieredImageNet, on small made-up trees in the real layouts."""

import csv
import io
import os
import pickle
import shutil
import struct

import numpy as np
import pytest
from support import picture, read_results

from knowe_jax import InputError, load_config
from knowe_jax.config.schema import DataSettings
from knowe_jax.data.photos.pictures.decoding import open_picture
from knowe_jax.data.sources.breeds import BENCHMARKS, breeds_classes
from knowe_jax.data.sources.catalogue import load_dataset

# Table 2 of the paper: coarse classes, fine classes, sessions.
TABLE_2 = {
    "living17": (17, 68, 7),
    "nonliving26": (26, 104, 11),
    "entity13": (13, 260, 13),
    "entity30": (30, 240, 8),
}
WNIDS = sorted({wnid for name in BENCHMARKS for wnid in breeds_classes(name)[1]})
SMALL = {
    "encoder__name": "narrow",
    "encoder__widths": 8,
    "data__image_size": 16,
    "pretrain__epochs": 1,
    "pretrain__batch_size": 16,
    "coarse_head__min_steps": 0,
    "head__steps": 5,
    "sessions__queries": 1,
    "methods": "knowe",
    "seeds": 0,
}


def encoded(seed, form="JPEG", mode="RGB"):
    file = io.BytesIO()
    picture(seed, size=(20 + seed % 9, 24)).convert(mode).save(file, form)
    return file.getvalue()


@pytest.fixture(scope="module")
def imagenet(tmp_path_factory):
    """Like the real one, it has CMYK and grey files, and PNG under a JPEG name."""
    root = tmp_path_factory.mktemp("imagenet")
    kinds = [("JPEG", "RGB"), ("JPEG", "CMYK"), ("PNG", "RGB"), ("JPEG", "L")]
    for offset, split in enumerate(("train", "val")):
        for number, wnid in enumerate(WNIDS):
            folder = root / "Data" / "CLS-LOC" / split / wnid
            folder.mkdir(parents=True)
            content = encoded(2 * number + offset, *kinds[number % 4])
            (folder / f"{wnid}_{offset}.JPEG").write_bytes(content)
    return root


def load(source, path, **options):
    return load_dataset(DataSettings(source=source, path=str(path), **options))


@pytest.mark.parametrize("name", BENCHMARKS)
def test_classes_are_printed_without_data(name, knowe):
    rows = list(csv.DictReader(io.StringIO(knowe("classes", name).out)))
    assert list(rows[0]) == ["coarse", "fine", "id"]
    counts = [len({row[key] for row in rows}) for key in ("coarse", "id")]
    assert (*counts, len(rows)) == (*TABLE_2[name][:2], TABLE_2[name][1])
    assert name != "living17" or list(rows[0].values()) == ["salamander", "eft", "n01631663"]


def test_other_configs_list_the_classes_of_their_data(knowe):
    assert knowe("classes", "example").out.splitlines()[1] == "top,t-shirt,0"


@pytest.mark.parametrize("name", BENCHMARKS)
def test_each_breeds_config_runs(name, imagenet, knowe, tmp_path):
    outcome = knowe("run", name, "--data", imagenet, **SMALL)
    assert outcome.status == 0, outcome.err
    sessions = read_results(tmp_path / "runs" / name)["runs"][0]["sessions"]
    assert (sessions[-1]["fine_classes"], len(sessions) - 1) == TABLE_2[name][1:]
    assert "Beside the paper" not in outcome.out


def test_the_augmentations_are_the_papers():
    for name, chances in {"entity30": (0.8, 0.2, 0.5), "tiered-imagenet": (0.8, 0.2, 0)}.items():
        settings = load_config(name).pretrain
        assert (settings.jitter, settings.greyscale, settings.blur) == chances


def test_both_layouts_are_the_same_dataset(imagenet):
    a, b = load("living17", imagenet), load("living17", imagenet / "Data" / "CLS-LOC")
    assert a.describe() == b.describe()
    assert [x.folder.name for x in a.test.inputs.rows] == breeds_classes("living17")[1]


def test_kaggles_flat_validation_folder_is_the_same_dataset(imagenet, tmp_path):
    folder = tmp_path / "ILSVRC" / "Data" / "CLS-LOC"
    (folder / "val").mkdir(parents=True)
    (folder / "train").symlink_to(imagenet / "Data" / "CLS-LOC" / "train")
    rows = ["ImageId,PredictionString"]
    for number, path in enumerate(sorted(imagenet.glob("*/*/val/*/*"), reverse=True)):
        name, wnid = f"ILSVRC2012_val_{number:08}", path.parent.name
        os.link(path, folder / "val" / f"{name}.JPEG")
        rows.append(f"{name},{wnid} 85 1 499 272 {wnid} 2 3 40 50 ")
    table, expected = tmp_path / "LOC_val_solution.csv", load("living17", imagenet).test
    table.write_text("\n".join(rows))
    for path in (tmp_path, tmp_path / "ILSVRC", folder):
        found = load("living17", path).test
        assert found.labels.tolist() == expected.labels.tolist()
        assert [x.read() for x in found.inputs.rows] == [x.read() for x in expected.inputs.rows]
    for lines, message in (
        (rows[:-1], "has no row for ILSVRC"),
        (rows[1:], "must give an ImageId"),
    ):
        table.write_text("\n".join(lines))
        with pytest.raises(InputError, match=message):
            load("living17", tmp_path)


def test_what_is_missing_is_named_before_any_work(imagenet, knowe, tmp_path):
    root = shutil.copytree(imagenet / "Data" / "CLS-LOC", tmp_path / "data", copy_function=os.link)

    def refused(*words):
        knowe("run", "living17", "--data=data", **SMALL).refused(*words)

    knowe("run", "living17").refused("cannot be downloaded")
    knowe("run", "living17", "--data=data").refused("needs 15", "'eft' has 1")
    next((root / "val" / "n01631663").iterdir()).rename(root / "val" / "loose.JPEG")
    refused("data/val", "n01631663 (eft)")
    for folder in list(root.glob("val/n*")):
        shutil.rmtree(folder)
    refused("not sorted")
    shutil.rmtree(root / "val")
    refused("no folder data/val")
    (root / "train" / "n01631663" / "cut.JPEG").touch()
    refused("empty", "cut.JPEG")
    shutil.rmtree(root / "train")
    refused("no folder train")
    assert not (tmp_path / "runs").exists()


def test_tfds_imagenet_gives_the_same_images(imagenet, tmp_path, monkeypatch):
    pytest.importorskip("array_record", reason="TFDS writes without TensorFlow only on Linux")
    import tensorflow_datasets as tfds

    wanted = breeds_classes("living17")[1]
    names = sorted([*wanted, WNIDS[-1]])

    class Made(tfds.core.GeneratorBasedBuilder):
        name, VERSION = "imagenet2012", tfds.core.Version("5.1.0")

        def _info(self):
            kinds = {"image": tfds.features.Image(), "label": tfds.features.ClassLabel(names=names)}
            return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(kinds))

        def _split_generators(self, _):
            splits = {"train": "train", "validation": "val"}
            return {name: self._generate_examples(folder) for name, folder in splits.items()}

        def _generate_examples(self, folder):
            for wnid in names:
                (path,) = imagenet.glob(f"*/*/{folder}/{wnid}/*")
                yield wnid, {"image": io.BytesIO(path.read_bytes()), "label": wnid}

    monkeypatch.setenv("KNOWE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    builder = Made(data_dir=tmp_path / "tfds", file_format="array_record")
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )

    def content(split):
        return sorted(zip(split.labels, (x.read() for x in split.inputs.rows), strict=True))

    expected = load("living17", imagenet)
    for path in (tmp_path / "tfds", tmp_path / "tfds" / "imagenet2012", builder.data_dir):
        found = load("living17", path)
        assert content(found.train) == content(expected.train)
        assert content(found.test) == content(expected.test)
    with pytest.raises(InputError, match=r"split train .* has no images of"):
        load("nonliving26", builder.data_dir)


PNGS = [encoded(seed, "PNG") for seed in range(40 * 12)]


def write_tiered(folder, dump=lambda arrays: pickle.dumps(arrays, protocol=4)):
    folder.mkdir()
    fine = np.arange(len(PNGS)) % 40
    arrays = [np.frombuffer(png, np.uint8).reshape(-1, 1).copy() for png in PNGS]
    (folder / "train_images_png.pkl").write_bytes(dump(arrays))
    labels = {
        "label_specific": fine,
        "label_general": fine // 10,
        "label_specific_str": [f"kind {index}".encode() for index in range(40)],
        "label_general_str": {2: b"c", 0: b"a", 3: b"d", 1: b"b"},
    }
    (folder / "train_labels.pkl").write_bytes(pickle.dumps(labels, protocol=2))
    return folder


def as_python_2(arrays):
    """A list of `str`, which is how Python 2 wrote the content of an array."""
    items = (b"T" + struct.pack("<i", array.size) + array.tobytes() for array in arrays)
    return b"\x80\x02](" + b"".join(items) + b"e."


@pytest.mark.parametrize("protocol", [2, 4, 5, None])
def test_tiered_imagenet_finds_every_image_and_holds_queries_out(protocol, tmp_path):
    dump = (lambda arrays: pickle.dumps(arrays, protocol)) if protocol else as_python_2
    dataset = load("tiered-imagenet", write_tiered(tmp_path / "data", dump))
    rows = [
        [PNGS.index(x.read()) for x in split.inputs.rows] for split in (dataset.train, dataset.test)
    ]
    assert sorted(rows[0] + rows[1]) == list(range(len(PNGS)))
    assert dataset.test.labels.tolist() == [row % 40 for row in rows[1]]
    assert dataset.taxonomy.coarse == ("a", "b", "c", "d")
    assert dataset.taxonomy.fine[7] == "kind 7"
    assert open_picture(dataset.train.inputs.rows[0]).height == 24


def test_the_tiered_imagenet_config_runs(knowe, tmp_path):
    outcome = knowe("run", "tiered-imagenet", "--data", write_tiered(tmp_path / "data"), **SMALL)
    assert outcome.status == 0, outcome.err
    sessions = read_results(tmp_path / "runs" / "tiered-imagenet")["runs"][0]["sessions"]
    assert [session["fine_classes"] for session in sessions] == [0, 36, 40]


@pytest.mark.parametrize("name", ["train_images_png.pkl", "train_labels.pkl"])
def test_a_bad_pickle_is_named_and_runs_nothing(name, tmp_path):
    class Makes:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path = write_tiered(tmp_path / "data") / name
    for content in (path.read_bytes()[:-200], pickle.dumps(Makes())):
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"{name} is truncated or not"):
            load("tiered-imagenet", tmp_path / "data")
    assert not (tmp_path / "ran").exists()
    path.unlink()
    with pytest.raises(InputError, match=f"lacks {name}"):
        load("tiered-imagenet", tmp_path / "data")
