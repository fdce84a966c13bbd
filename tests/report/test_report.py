"""`knowe report`: files of tables, comparisons, and the paper's figures."""

import csv
import dataclasses
import io
import json
import shutil

import pytest
from support import REFERENCE, read_results

from knowe_jax import load_config
from knowe_jax.report.sessions import paper
from knowe_jax.report.tables import Table

TABLE = Table("100% of a_b", ["method", "mean"], [["=a|b_&", "-1.5 ± 0.2"], ["c", "-"]])


def test_csv_has_plain_numbers_and_no_formulas():
    rows = list(csv.reader(io.StringIO(TABLE.csv())))
    assert rows == [["method", "mean", "mean std"], ["'=a|b_&", "-1.5", "0.2"], ["c", "", ""]]


def test_markdown_and_latex_escape_their_own_characters():
    assert r"| =a\|b\_& | -1.5 ± 0.2 |" in TABLE.markdown()
    assert r"=a\textbar{}b\_\& & -1.5 $\pm$ 0.2 \\" in TABLE.latex()
    assert r"\caption{100\% of a\_b}" in TABLE.latex()


@pytest.mark.draws
def test_a_run_writes_its_tables_and_figures_and_removes_only_its_own(run_embeddings, tmp_path):
    run_embeddings("--seeds=0,1")
    out = tmp_path / "out"
    row = next(csv.DictReader((out / "tables" / "summary.csv").read_text().splitlines()))
    expected = read_results(out)["summary"]["knowe"]["average_accuracy"]
    assert float(row["average accuracy"]) == pytest.approx(expected["mean"], abs=0.05)
    assert float(row["average accuracy std"]) == pytest.approx(expected["std"], abs=0.05)
    assert {path.suffix for path in out.glob("tables/total.*")} == {".csv", ".md", ".tex"}
    assert (out / "figures" / "column-norms.svg").read_text().startswith("<svg")
    for name in ("mine.csv", "old.csv"):
        (out / "tables" / name).write_text("text")
    (out / ".report-files.json").write_text(json.dumps({"files": ["tables/old.csv"]}))
    run_embeddings("--seeds=0,1")
    assert (out / "tables" / "mine.csv").exists() and not (out / "tables" / "old.csv").exists()


def test_two_runs_are_compared(run_embeddings, knowe, tmp_path):
    run_embeddings("--out=five")
    run_embeddings("--out=one", sessions__shots=1, sessions__limit=2)
    outcome = knowe("report", "five", "one")
    assert "knowe (five)" in outcome.out and "knowe (one)" in outcome.out
    tables = tmp_path / "five" / "comparison" / "tables"
    assert "sessions.shots,5,1" in (tables / "differences.csv").read_text()
    assert knowe("report", "five", "one", "--out=both").out.endswith("both/report.html\n")
    knowe("report", "five", "one", "--out=one").refused("holds a run's own report")


@pytest.mark.draws
def test_results_of_the_first_release_still_draw(knowe, tmp_path):
    (tmp_path / "old").mkdir()
    shutil.copy(REFERENCE / "results-0.1.json", tmp_path / "old" / "results.json")
    assert "average accuracy" in knowe("report", "old").out


def saved(name, rows, **settings):
    config = dataclasses.asdict(load_config(name, settings))
    return {"config": config, "data": {"training data": f"{rows} rows, hash"}}


@pytest.mark.parametrize(
    ("name", "rows", "average"),
    [
        ("cifar100", 50_000, 38.50),
        ("living17", 88_400, 54.62),
        ("nonliving26", 132_000, 48.41),
        ("entity13", 334_000, 41.45),
        ("entity30", 307_000, 47.79),
        ("tiered-imagenet", 431_145, 33.24),
    ],
)
def test_each_shipped_config_is_the_papers_set_up(name, rows, average):
    assert paper.published(saved(name, rows))["knowe"].average_accuracy == average
    assert not paper.differences(saved(name, rows)["config"])


def test_the_papers_figures_stand_only_beside_its_own_data_and_sessions():
    assert not paper.published(saved("cifar100", 6_000))
    assert not paper.published(saved("cifar100", 50_000, **{"sessions.shots": 1}))
    assert not paper.published(saved("example", 50_000))
    assert "narrow, not resnet12" in paper.differences(saved("cifar100-cpu", 0)["config"])[0]
    assert "loss is soft" in paper.differences(saved("cifar100-cpu-soft", 0)["config"])[-1]
