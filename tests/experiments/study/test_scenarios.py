"""Scenarios, and the two datasets that only the study reads, on made-up files in their layouts."""

import dataclasses
import hashlib
import pickle
import shutil
import tarfile

import numpy as np
import pytest
from support import clustered_dataset, picture, read_results, serving

from knowe_jax import InputError, load_config
from knowe_jax.config.schema import DataSettings, StudySettings
from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.data.inputs import Embeddings
from knowe_jax.data.sources import cifar10
from knowe_jax.data.sources.catalogue import load_dataset
from knowe_jax.experiments.study.scenarios import make_scenario
from knowe_jax.taxonomy import Taxonomy

DATA = clustered_dataset(coarse=4, children=3)


def tasks_of(dataset, seed=0, **settings):
    scenario = make_scenario(dataset, StudySettings(**settings))
    return scenario, scenario.tasks(seed)


def kinds(values, tasks):
    return [sorted(set(values[rows].tolist())) for rows in tasks]


@pytest.mark.parametrize("seed", range(30))
def test_any_scenario_uses_each_row_once_within_its_bound(seed):
    random = np.random.default_rng(seed)
    parents = (0, 0, 1, *random.integers(0, 2, random.integers(0, 6)).tolist())
    labels = np.repeat(np.arange(len(parents)), random.integers(8, 30, len(parents)))
    conditions = random.integers(0, 3, len(labels)) if seed % 2 else None
    split = Split(Embeddings(np.zeros((len(labels), 1))), labels, conditions)
    dataset = Dataset(Taxonomy(("a", "b"), tuple(map(str, parents)), parents), split, split)
    for kind in ("class-incremental", "lifelong", "mixed"):
        scenario, tasks = tasks_of(dataset, seed, scenario=kind, tasks=seed % 3)
        assert sorted(np.concatenate(tasks)) == list(range(len(labels)))
        assert 0 < min(map(len, tasks)) <= max(map(len, tasks)) <= scenario.most_rows
        if kind == "lifelong":
            assert all(own == [0, 1] for own in kinds(scenario.train_labels, tasks))


def test_class_incremental_tasks_share_no_class_and_differ_by_seed():
    first, second = (kinds(DATA.train.labels, tasks_of(DATA, seed, tasks=4)[1]) for seed in (0, 1))
    assert list(map(len, first)) == [3] * 4 and len(np.unique(first)) == 12 and first != second


def test_a_lifelong_task_has_one_child_of_every_parent():
    scenario, tasks = tasks_of(DATA, scenario="lifelong")
    assert scenario.classes == DATA.taxonomy.coarse
    assert list(map(len, kinds(DATA.train.labels, tasks))) == [4] * 3


def test_a_scenario_without_its_labels_is_refused():
    flat = Dataset.flat(DATA.taxonomy.fine, DATA.train, DATA.test)
    for kind in ("lifelong", "mixed"):
        with pytest.raises(InputError, match="add parent or train_conditions"):
            tasks_of(flat, scenario=kind)
    with pytest.raises(InputError, match="at most 12"):
        tasks_of(flat, tasks=13)
    seen = dataclasses.replace(DATA.train, conditions=np.arange(144) % 2)
    assert len(tasks_of(dataclasses.replace(flat, train=seen), scenario="lifelong")[1]) == 2


@pytest.fixture(scope="module")
def core50(tmp_path_factory):
    root = tmp_path_factory.mktemp("core50")
    for recording, thing in np.ndindex(11, 50):
        folder = root / "core50_128x128" / f"s{recording + 1}" / f"o{thing + 1}"
        folder.mkdir(parents=True)
        colour = np.random.default_rng(thing // 5).integers(0, 255, 3)
        name = f"C_{recording + 1:02}_{thing + 1:02}_000.png"
        picture([recording, thing], colour, (16, 16)).save(folder / name)
    return root


@pytest.mark.parametrize(
    ("name", "count", "classes", "objects", "recordings"),
    [("core50", 10, 50, 5, 8), ("core10-lifelong", 8, 10, 50, 1), ("core10-mix", 50, 10, 1, 8)],
)
def test_each_core50_config_runs_and_never_trains_on_a_test_recording(
    name, count, classes, objects, recordings, core50, knowe, tiny_encoder, tmp_path
):
    config = load_config(name, {"data.path": str(core50)}, study=True)
    dataset = load_dataset(config.data)
    tasks = make_scenario(dataset, config.study).tasks(0)
    folders = np.array([image.folder.parts[-2:] for image in dataset.train.inputs.rows])
    assert not {"s3", "s7", "s10"} & set(folders[:, 0]) and len(config.seeds) == 8
    assert {image.folder.parent.name for image in dataset.test.inputs.rows} == {"s3", "s7", "s10"}
    assert list(map(len, kinds(folders[:, 0], tasks))) == [recordings] * count
    assert list(map(len, kinds(folders[:, 1], tasks))) == [objects] * count

    small = {"encoder__name": tiny_encoder, "study__drift_images": 0, "study__samples": 0}
    outcome = knowe("study", name, "--data", core50, "--heads=nearest-mean", **small)
    assert outcome.status == 0, outcome.err
    results = read_results(tmp_path / "studies" / name)
    assert results["scenario"]["classes"] == classes
    assert results["runs"][0]["final_accuracy"] > (90 if classes == 10 else 10)


def test_a_missing_core50_folder_is_named(core50, knowe, tmp_path):
    shutil.copytree(core50 / "core50_128x128", tmp_path / "data", ignore=lambda *_: ["o7"])
    knowe("study", "core50", "--data=data").refused("no images in s1/o7")
    knowe("study", "core50").refused("Point --data")
    knowe("run", "core50").refused("knowe study core50")


def write_cifar10(root, layout):
    folder = root / f"cifar-10-batches-{layout}"
    folder.mkdir()
    random, names, labels = np.random.default_rng(0), list("abcdefghij"), np.arange(10)
    colours, written = random.integers(0, 200, (10, 1, 1, 3)), []
    for name in [f"data_batch_{number}" for number in range(1, 6)] + ["test_batch"]:
        written.append((colours + random.integers(0, 50, (10, 32, 32, 3))).astype(np.uint8))
        planes = np.concatenate([written[-1][..., c].reshape(10, -1) for c in range(3)], axis=1)
        if layout == "bin":
            np.column_stack([labels, planes]).astype(np.uint8).tofile(folder / f"{name}.bin")
        else:
            (folder / name).write_bytes(pickle.dumps({b"data": planes, b"labels": [*range(10)]}, 2))
    if layout == "bin":
        (folder / "batches.meta.txt").write_text("\n".join(names) + "\n\n")
    else:
        (folder / "batches.meta").write_bytes(pickle.dumps({b"label_names": names}, 2))
    return folder, np.concatenate(written)


@pytest.mark.parametrize("layout", ["py", "bin"])
def test_cifar10_is_read_from_a_folder_or_downloaded(layout, tmp_path, monkeypatch):
    folder, images = write_cifar10(tmp_path, layout)
    with tarfile.open(tmp_path / "cifar.tar.gz", "w:gz") as archive:
        archive.add(folder, folder.name)
    digest = hashlib.sha256((tmp_path / "cifar.tar.gz").read_bytes()).hexdigest()
    with serving(tmp_path, monkeypatch) as address:
        monkeypatch.setenv("KNOWE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(cifar10, "URL", f"{address}/cifar.tar.gz")
        monkeypatch.setattr(cifar10, "SHA256", digest)
        for path in (tmp_path, folder, ""):
            dataset = load_dataset(DataSettings("cifar10", str(path)))
            np.testing.assert_array_equal(
                np.vstack([dataset.train.inputs.rows, dataset.test.inputs.rows]), images
            )
            assert dataset.train.labels.tolist() == [*range(10)] * 5
            assert dataset.taxonomy.fine[9] == "j"
    next(folder.glob("data_batch_3*")).unlink()
    with pytest.raises(InputError, match="lacks CIFAR-10's data_batch_3"):
        load_dataset(DataSettings("cifar10", str(folder)))


def test_the_cifar10_config_runs(knowe, tmp_path, tiny_encoder):
    write_cifar10(tmp_path, "bin")
    small = {"encoder__name": tiny_encoder, "study__drift_images": 0}
    assert knowe("study", "cifar10", "--data=.", "--heads=knn", **small).status == 0
    curve = read_results(tmp_path / "studies" / "cifar10")["runs"][0]["curve"]
    assert curve == np.repeat([20, 40, 60, 80, 100], 5).tolist()
    knowe("run", "cifar100-cpu", "--data=.", data__source="cifar10").refused("lacks parent")
