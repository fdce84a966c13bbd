"""A user's head, in a file outside the package."""

import re
import sys
from types import ModuleType

import numpy as np
import pytest
from support import ROOT, clustered_arrays, read_results

from knowe_jax import Classifier, InputError
from knowe_jax.config import Config
from knowe_jax.methods.imported import find_method
from knowe_jax.storage import load_arrays, save_arrays

PAGE = (ROOT / "docs" / "own-head.md").read_text(encoding="utf-8")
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
    arrays, header = load_arrays(path, 1)
    save_arrays(path, arrays, header | {"head": f"{tmp_path / 'code.py'}:Head"})
    with pytest.raises(InputError, match="Unknown"):
        Classifier.load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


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
