"""A user's head, in a file outside the package."""

import re

import numpy as np
import pytest
from support import ROOT, read_results

from knowe_jax import Classifier, InputError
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
    ],
    ids=range(9),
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
