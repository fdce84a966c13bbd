import hashlib
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, flip_a_bit, serving, write_cifar

from knowe_jax import InputError
from knowe_jax.config.schema import DataSettings
from knowe_jax.data.sources import cifar100


def load(path=""):
    return cifar100.load_cifar100(DataSettings(path=str(path)))


@pytest.mark.parametrize("layout", ["python", "binary"])
@pytest.mark.parametrize("form", ["folder", "parent", "gztar", "zip"])
def test_every_official_form_reads_the_same(tmp_path, layout, form):
    folder = tmp_path / "data" / f"cifar-100-{layout}"
    written = write_cifar(folder, layout)
    path = {"folder": folder, "parent": folder.parent}.get(form)
    dataset = load(path or shutil.make_archive(tmp_path / "archive", form, folder.parent))
    for name, (images, labels) in written.items():
        np.testing.assert_array_equal(getattr(dataset, name).inputs.rows, images)
        np.testing.assert_array_equal(getattr(dataset, name).labels, labels)
    assert (dataset.taxonomy.coarse, dataset.taxonomy.parents) == (("even", "odd"), (0, 1, 0, 1))


def test_the_real_dataset_in_python_2_pickles(tmp_path):
    script = ROOT.parent / "shared" / "data" / "unpack-cifar100"
    if not script.exists():
        pytest.skip("the real CIFAR-100 is not beside this checkout")
    subprocess.run([sys.executable, script, "python", tmp_path], check=True)
    dataset = load(tmp_path)
    assert (dataset.train.inputs.rows.shape, len(dataset.test.labels)) == (
        (50_000, 32, 32, 3),
        10_000,
    )
    classes = dataset.taxonomy
    assert np.bincount(classes.parents).tolist() == [5] * 20
    assert classes.coarse[classes.parents[classes.fine.index("maple_tree")]] == "trees"


@pytest.mark.parametrize(
    ("layout", "name"), [("python", "train"), ("python", "meta"), ("binary", "test.bin")]
)
def test_a_truncated_or_missing_file_is_named(tmp_path, layout, name):
    write_cifar(tmp_path / "data", layout)
    path = tmp_path / "data" / name
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=f"{name} is truncated"):
        load(path.parent)
    path.unlink()
    with pytest.raises(InputError, match=f"lacks CIFAR-100's {name}"):
        load(path.parent)


def test_a_pickle_runs_no_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    write_cifar(tmp_path / "data", "python")
    (tmp_path / "data" / "train").write_bytes(pickle.dumps({"data": MakesAFolder()}))
    with pytest.raises(InputError, match=r"it would run \w+\.mkdir"):
        load(tmp_path / "data")
    assert not (tmp_path / "made").exists()


def test_a_fine_class_with_two_parents_is_named(tmp_path):
    write_cifar(tmp_path / "data", "binary")
    path = tmp_path / "data" / "test.bin"
    path.write_bytes(b"\x01" + path.read_bytes()[1:])
    with pytest.raises(InputError, match="'fine_0' has 2 parents: 'even', 'odd'"):
        load(path.parent)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """An archive that a server on loopback offers in place of the official one."""
    write_cifar(tmp_path / "source" / "cifar-100-binary", "binary")
    shutil.make_archive(tmp_path / "site" / "cifar", "gztar", tmp_path / "source")
    archive = tmp_path / "site" / "cifar.tar.gz"
    with serving(archive.parent, monkeypatch) as address:
        monkeypatch.setattr(cifar100, "URL", f"{address}/cifar.tar.gz")
        monkeypatch.setattr(cifar100, "SHA256", hashlib.sha256(archive.read_bytes()).hexdigest())
        monkeypatch.setenv("KNOWE_CACHE", str(tmp_path / "cache"))
        yield archive


def test_a_download_is_cached_and_a_damaged_copy_replaced(served, tmp_path):
    first = load().train.fingerprint
    flip_a_bit(tmp_path / "cache" / "cifar.tar.gz")
    assert load().train.fingerprint == first
    served.unlink()
    assert load().train.fingerprint == first


@pytest.mark.parametrize(("harm", "cause"), [(flip_a_bit, "checksum"), (os.remove, "404")])
def test_a_failed_download_is_explained_and_not_kept(served, knowe, tmp_path, harm, cause):
    harm(served)
    knowe("run", "cifar100").refused("Cannot download", cause, "--data")
    assert not list((tmp_path / "cache").glob("*.gz"))


def test_a_user_with_no_home_is_told_how_to_name_a_cache(
    served, homeless, knowe, tmp_path, monkeypatch
):
    knowe("run", "cifar100").refused("home", "Set KNOWE_CACHE")
    monkeypatch.setenv("HOME", str(served))  # Nothing can be made in it.
    knowe("run", "cifar100").refused(str(served), "Set KNOWE_CACHE")
    monkeypatch.delenv("HOME")
    monkeypatch.setenv("KNOWE_CACHE", "own")
    load()
    assert (tmp_path / "own" / served.name).is_file()


def test_a_truncated_archive_is_named(served):
    served.write_bytes(served.read_bytes()[:-4000])
    with pytest.raises(InputError, match=r"cifar\.tar\.gz.*truncated"):
        load(served)
