import errno
import os
import shutil
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from support import flip_a_bit, write_photos

from knowe_jax import Classifier, InputError, KnoweError
from knowe_jax.classifier.store.model_file import FORMAT
from knowe_jax.storage.arrays import load_arrays, save_arrays

FEATURES = np.random.default_rng(0).normal(size=(12, 16))


@pytest.fixture(scope="module")
def model():
    return Classifier.fit(FEATURES, ["a", "b"] * 6).teach(FEATURES[:2], [("a", "x")] * 2)


def teach(name):
    return lambda model: model.teach(FEATURES[2:4] + ord(name) / 100, [("b", name)] * 2)


def test_a_saved_model_answers_and_undoes_as_before(model, tmp_path):
    model.save(tmp_path)
    loaded = Classifier.load(tmp_path)
    assert (loaded.predict(FEATURES), loaded.history) == (model.predict(FEATURES), model.history)
    assert loaded.undo().predict(FEATURES) == model.undo().predict(FEATURES)
    assert teach("y")(loaded).predict(FEATURES) == teach("y")(model).predict(FEATURES)


def test_its_size_does_not_depend_on_the_number_of_photos(tmp_path):
    for copies in (1, 50):
        Classifier.fit(np.tile(FEATURES, (copies, 1)), ["a", "b"] * 6 * copies).save(
            tmp_path / str(copies)
        )
    small, large = (path.stat().st_size for path in sorted(tmp_path.glob("*/*.safetensors")))
    assert large - small <= 8


def test_saving_never_loses_someone_elses_change(model, tmp_path):
    model.save(tmp_path)
    first, second = Classifier.load(tmp_path), Classifier.load(tmp_path)
    teach("y")(first).save(tmp_path)
    with pytest.raises(InputError, match="changed after this one was loaded"):
        teach("z")(second).save(tmp_path)
    assert Classifier.load(tmp_path).classes["b"] == ("y",)
    model.save(tmp_path, overwrite=True)
    assert Classifier.load(tmp_path).classes["b"] == ()


def test_updates_at_once_all_count(model, tmp_path):
    model.save(tmp_path)
    threads = [
        threading.Thread(target=Classifier.update, args=(tmp_path, teach(name))) for name in "pqrs"
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert Classifier.load(tmp_path).classes["b"] == tuple("pqrs")


def test_a_full_disk_leaves_the_old_model(model, tmp_path, monkeypatch):
    model.save(tmp_path)

    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(KnoweError, match=r"No space left on device\. It is as it was"):
        Classifier.update(tmp_path, teach("y"))
    assert Classifier.load(tmp_path).history == model.history


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_kill_in_the_middle_of_a_write_leaves_the_old_model_unlocked(model, tmp_path):
    model.save(tmp_path)
    script = (
        "import os, sys, knowe_jax.main as m; os.fsync = lambda _: os.kill(os.getpid(), 9);"
        "m.main(['forget', 'x', '--model', sys.argv[1]])"
    )
    child = subprocess.run(
        [sys.executable, "-c", script, tmp_path],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "2", "KNOWE_CACHE": str(tmp_path / "cache")},
    )
    assert child.returncode == -signal.SIGKILL
    assert Classifier.update(tmp_path, teach("y")).classes == {"a": ("x",), "b": ("y",)}
    assert not list(tmp_path.glob("*.partial"))


def test_an_own_encoder_is_copied_in_and_any_damage_noticed(tiny_encoder, tmp_path):
    photos, source = (
        write_photos(tmp_path / "photos"),
        shutil.copytree(tiny_encoder, tmp_path / "source"),
    )
    model = Classifier.fit(photos, encoder=source)
    model.save(tmp_path / "first")
    shutil.rmtree(source)
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    assert Classifier.load(moved).predict(photos) == model.predict(photos)
    files = list(moved.glob("*.safetensors"))
    assert len(files) == 2
    for path in files:
        sound = path.read_bytes()
        for harm in (
            flip_a_bit,
            lambda p: p.write_bytes(p.read_bytes()[:-9]),
            lambda p: p.write_bytes(b""),
        ):
            harm(path)
            with pytest.raises(InputError, match=f"{path.name} is damaged"):
                Classifier.load(moved)
            path.write_bytes(sound)
    next(moved.glob("encoder-*")).unlink()
    with pytest.raises(InputError, match="is missing"):
        Classifier.load(moved)


def test_a_newer_format_asks_for_an_upgrade(model, tmp_path):
    model.save(tmp_path)
    arrays, header = load_arrays(tmp_path / "classifier.safetensors", FORMAT)
    save_arrays(tmp_path / "classifier.safetensors", arrays, header | {"format": FORMAT + 1})
    with pytest.raises(InputError, match="Upgrade knowe_jax"):
        Classifier.load(tmp_path)
