import io
import shutil

import numpy as np
import pytest
from PIL import Image
from support import read_results

from knowe_jax import InputError
from knowe_jax.config.schema import DataSettings
from knowe_jax.data.photos.pictures.decoding import open_picture
from knowe_jax.data.sources.catalogue import load_dataset

pytest.importorskip("array_record", reason="TFDS writes without TensorFlow only on Linux")
import tensorflow_datasets as tfds

FINE = ["pug", "tabby", "collie", "siamese"]


class Pets(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {
            "image": tfds.features.Image(),
            "label": tfds.features.ClassLabel(names=FINE),
            "coarse_label": tfds.features.ClassLabel(names=["dog", "cat"]),
        }
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, _):
        return {
            name: self._generate_examples(*size)
            for name, size in {"train": (24, 16), "test": (8, 16), "large": (8, 40)}.items()
        }

    def _generate_examples(self, count, width):
        for row in range(count):
            file = io.BytesIO()
            Image.new("RGB", (width, 16), (60 * (row % 4), row, 0)).save(file, "PNG")
            yield (
                row,
                {"image": io.BytesIO(file.getvalue()), "label": row % 4, "coarse_label": row % 2},
            )


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tfds")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
        builder = Pets(data_dir=folder, file_format="array_record")
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )
    return folder


def load(path, **options):
    return load_dataset(DataSettings(source="tfds", path=str(path), **options))


def test_a_dataset_opens_by_name_or_by_folder(root):
    dataset = load(root, tfds_name="pets")
    assert (dataset.taxonomy.coarse, dataset.taxonomy.parents) == (("dog", "cat"), (0, 1, 0, 1))
    assert dataset.train.inputs.rows.shape == (24, 16, 16, 3)
    np.testing.assert_array_equal(dataset.train.inputs.rows[:, 0, 0, 0], 60 * dataset.train.labels)
    assert load(root / "pets" / "1.0.0").train.fingerprint == dataset.train.fingerprint


def test_tfrecord_files_read_the_same(root, tmp_path, monkeypatch):
    from array_record.python.array_record_module import ArrayRecordReader
    from tensorboardX.record_writer import RecordWriter

    folder = shutil.copytree(root / "pets" / "1.0.0", tmp_path / "pets")
    for path in list(folder.glob("*.array_record*")):
        writer = RecordWriter(str(path.with_name(path.name.replace("array_record", "tfrecord"))))
        for record in ArrayRecordReader(str(path)).read_all():
            writer.write(record)
        writer.close()
        path.unlink()
    info = folder / "dataset_info.json"
    info.write_text(info.read_text().replace("array_record", "tfrecord"))
    splits = {"train_split": "train[:75%]", "test_split": "train[75%:]"}
    a, b = load(folder, **splits), load(root, tfds_name="pets", **splits)
    assert (a.train.fingerprint, a.test.fingerprint) == (b.train.fingerprint, b.test.fingerprint)

    monkeypatch.setenv("KNOWE_CACHE", str(tmp_path / "cache"))
    streamed = load(folder, stream=True, **splits).test.inputs.rows
    np.testing.assert_array_equal([open_picture(image) for image in streamed], a.test.inputs.rows)

    shard = next(folder.glob("*train.tfrecord*"))
    shard.write_bytes(shard.read_bytes()[:-30])
    with pytest.raises(InputError, match="truncated"):
        load(folder)


def test_a_mapping_stands_in_for_the_coarse_label(root, tmp_path):
    mapping = tmp_path / "mapping.csv"
    options = {"tfds_name": "pets", "mapping": str(mapping), "coarse_key": "absent"}
    lines = "coarse,fine\nsmall,pug\nsmall,1\nbig,collie\n"
    mapping.write_text(lines + "small,siamese\n")
    classes = load(root, **options).taxonomy
    assert [classes.coarse[parent] for parent in classes.parents] == [
        "small",
        "small",
        "big",
        "small",
    ]
    for ending, message in (
        ("", "no parent for 'siamese'"),
        ("big,siamese\nbig,pug\n", "'pug' has 2 parents"),
        ("big,siamse\n", "line 5.*Did you mean 'siamese'"),
    ):
        mapping.write_text(lines + ending)
        with pytest.raises(InputError, match=message):
            load(root, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tfds_name": ""}, "Set data.tfds_name"),
        ({"tfds_name": "absent"}, "Cannot open the TFDS dataset absent"),
        ({"fine_key": "lable"}, "Did you mean 'label'"),
        ({"fine_key": "image"}, "not a ClassLabel"),
        ({"test_split": "validation"}, "Unknown TFDS split 'validation'"),
        ({"test_split": "train[80%:]"}, "share images"),
        ({"test_split": "large"}, "Set data.image_size"),
    ],
)
def test_bad_settings_are_explained(root, options, message):
    with pytest.raises(InputError, match=message):
        load(root, **{"tfds_name": "pets"} | options)


def test_the_tfds_config_runs(root, knowe, tmp_path):
    outcome = knowe(
        "run",
        "tfds",
        "--data",
        root,
        "--seeds=0",
        data__tfds_name="pets",
        data__test_split="large",
        data__image_size=16,
        encoder__widths=8,
        pretrain__epochs=2,
        pretrain__batch_size=8,
        sessions__ways=2,
        sessions__queries=2,
    )
    assert outcome.status == 0, outcome.err
    assert read_results(tmp_path / "runs" / "tfds")["classes"]["fine"] == FINE


def test_a_streamed_dataset_holds_the_same_images(root, tmp_path, monkeypatch):
    monkeypatch.setenv("KNOWE_CACHE", str(tmp_path))
    streamed, held = (load(root, tfds_name="pets", stream=stream) for stream in (True, False))
    np.testing.assert_array_equal(
        [open_picture(x) for x in streamed.train.inputs.rows], held.train.inputs.rows
    )
    assert streamed.taxonomy == held.taxonomy


def test_streaming_needs_no_home_for_its_index(root, homeless):
    assert len(load(root, tfds_name="pets", stream=True).train.labels) == 24


def test_the_cifar10_study_reads_tfds_without_a_coarse_label(root, knowe, tiny_encoder):
    small = {"encoder__name": tiny_encoder, "study__tasks": 2, "study__drift_images": 0}
    outcome = knowe("study", "cifar10", "--data", root / "pets" / "1.0.0", "--heads=knn", **small)
    assert outcome.status == 0 and "knn" in outcome.out
