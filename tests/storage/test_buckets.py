import errno
import os
import signal
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from object_store import BUCKET, serving_bucket

from knowe_jax import InputError, KnoweError
from knowe_jax.encoders.pretrained import open_encoder
from knowe_jax.errors import DamagedError
from knowe_jax.pretrain.history import TrainingCurves
from knowe_jax.pretrain.step import METRICS
from knowe_jax.storage.checkpoints import Checkpoints
from knowe_jax.storage.files import atomic_file
from knowe_jax.storage.paths import user_location, user_path


@pytest.fixture
def store(monkeypatch):
    with serving_bucket(monkeypatch) as store:
        yield store


@pytest.fixture
def folder(store):
    return user_location(f"{BUCKET}/a")


@pytest.fixture
def mounted(tmp_path, monkeypatch):
    """A folder that, as gcsfuse does, renames files but no folder that holds another."""
    for name in ("rename", "replace"):

        def rename(source, target, real=getattr(os, name)):  # noqa: B008
            if Path(source).is_dir() and any(x.is_dir() for x in Path(source).iterdir()):
                raise OSError(errno.EMFILE, "Too many open files")
            real(source, target)

        monkeypatch.setattr(os, name, rename)
    return tmp_path


def tree(seed):
    weights = np.random.default_rng(seed).normal(size=(64, 64))
    odd = np.int32(seed), np.ones(2, bool), np.zeros((0, 3)), weights[0].astype(jnp.bfloat16)
    return {"w": weights.T, "odd": odd}


def assert_restores(checkpoints, step):
    found, restored = checkpoints.restore(tree(0))
    assert found == step
    for own, wanted in zip(*map(jax.tree.leaves, (restored, tree(step))), strict=True):
        assert (own.dtype, own.shape) == (wanted.dtype, wanted.shape)
        assert own.tobytes() == wanted.tobytes()


def names_in(folder):
    return sorted(path.name for path in folder.glob("*"))


@pytest.mark.parametrize("place", ["folder", "mounted"])
def test_checkpoints_need_no_renamed_folder(place, request, caplog):
    folder = request.getfixturevalue(place)
    checkpoints = Checkpoints(folder)
    assert checkpoints.restore(tree(0)) is None
    (folder / ".1.partial").write_bytes(b"what a kill left")
    for step in (1, 9, 10):  # The first is how the name of the last begins.
        checkpoints.save(step, tree(step))
    assert names_in(folder) == ["10", "9"]
    assert_restores(checkpoints, 10)

    torn = (folder / "10").read_bytes()[:-1]
    (folder / "10").write_bytes(torn)
    assert_restores(checkpoints, 9)
    assert f"{folder / '10'} is damaged" in caplog.text
    assert names_in(folder) == ["9", "damaged-10"] and (folder / "damaged-10").read_bytes() == torn
    checkpoints.save(10, tree(10))
    assert names_in(folder) == ["10", "9"]


def test_checkpoints_move_from_a_disk_to_a_bucket_and_back(store, folder, tmp_path, caplog):
    for step in (1, 2):
        Checkpoints(tmp_path / "first").save(step, tree(step))
    store.upload(tmp_path / "first", "a")
    store.objects |= dict.fromkeys(store.names("a/2/.*/d/.+"), b"")
    assert_restores(Checkpoints(folder), 1)
    assert f"{BUCKET}/a/2 is damaged" in caplog.text and not store.names("a/2/.*")
    for step in (2, 3):
        Checkpoints(folder).save(step, tree(step))
    assert store.names(".*") == ["a/2", "a/3"]

    store.download("a", tmp_path / "back")
    assert_restores(checkpoints := Checkpoints(tmp_path / "back"), 3)
    checkpoints.save(4, tree(4))
    assert names_in(tmp_path / "back") == ["3", "4"] and (tmp_path / "back" / "4").is_dir()


def test_a_failing_bucket_harms_no_checkpoint(store, folder):
    checkpoints = Checkpoints(folder)
    for step in (1, 2):
        checkpoints.save(step, tree(step))
    store.before_commit = lambda name: True
    with pytest.raises(KnoweError, match=r"Cannot write gs://runs/a/3: .*same command") as raised:
        checkpoints.save(3, tree(3))
    assert raised.value.exit_status == 1
    store.refusal = 403, "No."
    with pytest.raises(InputError, match="objectUser"):
        checkpoints.restore(tree(0))
    store.refusal = None
    assert store.names(".*") == ["a/1", "a/2"]
    assert_restores(checkpoints, 2)


def test_a_file_of_many_pieces_comes_back_whole(folder):
    content = np.random.default_rng(0).bytes(11 * 2**20 + 1)
    (folder / "large").write_bytes(content)
    assert (folder / "large").read_bytes() == content


def test_a_write_that_is_cut_short_commits_no_part(store, folder, monkeypatch):
    from gcsfs.core import GCSFile

    store.objects["a/file"] = b"old"
    with pytest.raises(ZeroDivisionError), atomic_file(folder / "file") as file:
        file.write(b"half")
        raise ZeroDivisionError
    assert store.objects == {"a/file": b"old"}

    def write(self, data, real=GCSFile.write):
        signal.raise_signal(signal.SIGINT)
        return real(self, data)

    monkeypatch.setattr(GCSFile, "write", write)
    with pytest.raises(KeyboardInterrupt):
        (folder / "file").write_bytes(b"new")
    assert store.objects == {"a/file": b"new"}


def test_what_another_host_writes_is_seen_at_once(store, folder):
    store.objects["a/first"] = b"1"
    assert names_in(folder) == ["first"] and not (folder / "second").exists()
    store.objects |= {"a/first": b"longer", "a/second": b"2"}
    assert [(folder / name).read_bytes() for name in ("first", "second")] == [b"longer", b"2"]


def test_scalars_are_uploaded_as_they_come_and_never_stop_a_run(store, folder):
    history, row = TrainingCurves(3, 3), np.ones((1, len(METRICS)))
    with history.writing_to(folder, 0):
        history.record(1, row)
        (name,) = store.names(r"a/events\.out\.tfevents\..*")
        history.record(2, row)
        assert store.objects[name].count(b"pretrain/loss") == 1  # It is too soon for another.
    assert store.objects[name].count(b"pretrain/loss") == 2
    store.refusal = 403, "No."
    with history.writing_to(folder, 2):
        history.record(3, row)
    assert history.curves()["loss"] == [1, 1, 1]


def test_an_encoder_of_several_files_is_kept_and_fetched(
    store, folder, tiny_siglip, tmp_path, monkeypatch
):
    monkeypatch.setenv("KNOWE_CACHE", str(tmp_path))
    encoder = open_encoder(str(tiny_siglip))
    encoder.save(folder / "encoder.safetensors")
    name = "a/encoder/model.safetensors"
    store.objects[name] = store.objects[name][:-1]
    with pytest.raises(DamagedError, match=f"{BUCKET}/{name} is damaged"):
        open_encoder(str(folder))
    encoder.save(folder / "encoder.safetensors")
    fetched = open_encoder(str(folder))
    assert fetched.fingerprint == encoder.fingerprint
    assert fetched.weights.folder.is_relative_to(tmp_path)
    fetched.weights.check_files()


@pytest.mark.parametrize(
    ("refusal", "words"),
    [
        ((401, "Anonymous caller."), ["no credentials", "application-default login"]),
        ((403, "a@b may not write."), ["a@b may not write", "roles/storage.objectUser"]),
    ],
)
def test_a_refusal_is_explained(store, run_embeddings, caplog, refusal, words):
    store.refusal = refusal
    run_embeddings(f"--out={BUCKET}/a").refused(f"Cannot read {BUCKET}/a", *words)
    assert "Traceback" not in caplog.text


def test_a_missing_bucket_package_or_run_is_named(store, knowe, run_embeddings, tmp_path):
    run_embeddings("--out=gs://absent/a").refused("no bucket gs://absent", "buckets create")
    knowe("report", f"{BUCKET}/a").refused(f"{BUCKET}/a has no results.json")
    knowe("run", encoder__name=f"{BUCKET}/a").refused(f"{BUCKET}/a is not the --out folder")
    with mock.patch("etils.epath.Path", side_effect=ImportError("Install gcsfs")):
        run_embeddings(f"--out={BUCKET}/a").refused("Install gcsfs", "`pip install gcsfs`")
    assert not store.objects and not list(tmp_path.glob("gs*"))


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("gs://", "names no bucket"),
        ("gs:///a", "names no bucket"),
        ("gs://Runs/a", "in lower case"),
        ("gs://runs/a[1]", "Choose a name without"),
        ("gs://runs/../other", "Choose a name without"),
        *((f"{typo}runs/a", "Write gs://BUCKET") for typo in ("gs:", "gs//", "gs;//", "gs:\\\\")),
        ("s3://runs/a", "Mount other storage"),
        (Path("https://example.org/a"), "Mount other storage"),
    ],
)
def test_a_bad_address_is_refused(address, message):
    with pytest.raises(InputError, match=message):
        user_location(address)


def test_a_local_folder_may_have_a_name_like_an_address(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert user_location("gs/a") == Path("gs/a")
    user_location(tmp_path / "gs:old").mkdir()
    assert user_location("gs:old") == Path("gs:old")


def test_an_address_is_never_taken_for_a_local_folder(folder):
    assert user_location(Path(f"{BUCKET}/a")) == user_location(f"{BUCKET}/a/") == folder
    with pytest.raises(InputError, match="Give a local path"):
        user_path(f"{BUCKET}/model")
