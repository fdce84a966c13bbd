"""A user's head, in a file outside the package."""

import re
import sys
from types import ModuleType

import numpy as np
import pytest
from support import ROOT, clustered_arrays, read_results, write_photos

from knowe_jax import Classifier, InputError
from knowe_jax.classifier.store.model_file import FORMAT
from knowe_jax.config.schema import Config
from knowe_jax.heads.examples import NearestNeighbours
from knowe_jax.methods.imported import find_method
from knowe_jax.storage.arrays import load_arrays, save_arrays

PAGE = (ROOT / "docs/using/own-head.md").read_text(encoding="utf-8")
SOURCE = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_documented_head_is_short():
    assert len(SOURCE.splitlines()) < 40


@pytest.mark.parametrize("name", ["imprinting.py:Imprinting", "imprinting:Imprinting"])
def test_the_documented_head_runs_and_is_reported(name, run_embeddings, tmp_path):
    (tmp_path / "imprinting.py").write_text(SOURCE)
    assert name in run_embeddings(f"--methods={name}").out
    run = read_results(tmp_path / "out")["runs"][0]
    assert run["method"] == name and run["sessions"][-1]["total"] > 90
    assert name in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_an_edit_is_not_hidden_by_saved_sessions(run_embeddings, tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    run_embeddings("--methods=mine.py:Imprinting")
    (tmp_path / "mine.py").write_text(SOURCE.replace("cosines /", "-cosines /"))
    run_embeddings("--methods=mine.py:Imprinting")
    assert read_results(tmp_path / "out")["runs"][0]["average_accuracy"] < 10


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("other.py:Imprinting", SOURCE, "no file other.py"),
        ("mine.py", SOURCE, "FILE.py:NAME"),
        ("absent.module:Imprinting", SOURCE, "No module named 'absent'"),
        ("mine.py:Imprint", SOURCE, "Did you mean 'Imprinting'"),
        ("mine.py:MASKED", SOURCE, "must be a knowe_jax.Head"),
        ("mine.py:Imprinting", SOURCE + "\n)", "SyntaxError"),
        ("mine.py:Imprinting", SOURCE.replace("def grow", "def widen"), "grow"),
        ("mine.py:Imprinting", SOURCE.replace("@dataclass(frozen=True)", ""), "frozen dataclass"),
        ("mine.py:Imprinting", SOURCE.replace(", MASKED)", ", MASKED)[0]"), "of shape"),
        ("mine.py:Imprinting", SOURCE.replace(", MASKED)", ", jnp.inf)"), "infinity"),
    ],
    ids=range(10),
)
def test_a_head_that_cannot_be_used_is_explained(name, source, message, run_embeddings, tmp_path):
    (tmp_path / "mine.py").write_text(source)
    run_embeddings(f"--methods={name}").refused(message)


def test_a_stored_model_cannot_name_code_to_run(tmp_path):
    Classifier.fit(np.eye(4), ["a", "b"] * 2, head="knowe").save(tmp_path / "model")
    (tmp_path / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    path = next((tmp_path / "model").glob("*.safetensors"))
    arrays, header = load_arrays(path, FORMAT)
    save_arrays(path, arrays, header | {"head": f"{tmp_path / 'code.py'}:Head"})
    with pytest.raises(InputError, match="Unknown"):
        Classifier.load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


def test_a_model_takes_a_head_and_must_be_given_it_again(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "notebook", notebook := ModuleType("notebook"))
    exec(SOURCE, vars(notebook))
    head, points = notebook.Imprinting(0.05), np.eye(4) + 0.1
    model = Classifier.fit(points, ["a", "a", "b", "b"], head=head).teach(points[:1], [("a", "x")])
    model.save(tmp_path)
    assert [answer.label for answer in model.predict(points)] == ["x", "a", "b", "b"]
    loaded = Classifier.load(tmp_path, head=notebook.Imprinting(0.05))
    assert loaded.predict(points) == model.predict(points)
    assert loaded.teach(points[2:3], [("b", "y")]).predict(points[2])[0].label == "y"

    unnamed = Classifier.load(tmp_path)
    assert (unnamed.head, unnamed.classes) == ("Imprinting(temperature=0.05)", model.classes)
    with pytest.raises(InputError, match="Name it again"):
        unnamed.predict(points)
    with pytest.raises(InputError, match=r"made with .*0\.05.*, not .*0\.1"):
        Classifier.load(tmp_path, head=notebook.Imprinting())
    with pytest.raises(InputError, match="instance of Head"):
        Classifier.fit(points, ["a"] * 4, head=notebook.Imprinting)
    with pytest.raises(InputError, match="keeps the features"):
        Classifier.fit(points, ["a"] * 4, head=NearestNeighbours())


def test_the_photo_commands_run_a_heads_file_only_when_it_is_named(knowe, tmp_path, tiny_encoder):
    write_photos(tmp_path / "photos")
    (tmp_path / "mine.py").write_text(SOURCE)
    model, head = "--model=shop", "--head=mine.py:Imprinting"
    assert knowe("fit", "photos", model, head, "--encoder", tiny_encoder).status == 0
    (tmp_path / "mine.py").write_text(SOURCE + "open('ran', 'w').close()")
    knowe("teach", "photos", model).refused("mine.py:Imprinting", "--head FILE.py:NAME")
    assert "mine.py:Imprinting" in knowe("info", model).out and not (tmp_path / "ran").exists()
    assert knowe("teach", "photos", model, head).status == 0 and (tmp_path / "ran").exists()
    test = write_photos(tmp_path / "test", seed=1)
    assert '"fine": 100' in knowe("evaluate", test, model, head, "--format=json").out
    assert "0 fine classes" in knowe("undo", model).out


def test_a_head_without_a_file_is_filed_under_its_code(monkeypatch):
    def source(text):
        monkeypatch.setitem(sys.modules, "notebook", ModuleType("notebook"))
        exec(text, vars(sys.modules["notebook"]))
        return find_method("notebook:Imprinting", Config()).source

    assert source(SOURCE) == source(SOURCE)
    assert source(SOURCE) != source(SOURCE.replace("cosines /", "-cosines /"))
    assert source(SOURCE) != source(SOURCE.replace("1e-12", "1e-6"))


def test_a_study_of_the_documented_head_stays_in_its_folder(knowe, tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    np.savez(tmp_path / "data.npz", **clustered_arrays())
    head = f"--heads={tmp_path / 'mine.py'}:Imprinting"
    knowe("study", "embeddings", "--data=data.npz", "--out=out", "--seeds=0", head)
    assert read_results(tmp_path / "out")["runs"][0]["final_accuracy"] > 90
    assert len(list(tmp_path.glob("out/heads/*/seed-0.safetensors"))) == 1
