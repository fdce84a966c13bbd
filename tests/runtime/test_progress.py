import itertools
import logging
import sys

from knowe_jax.runtime import progress


def count_to_ten():
    with (
        progress.console_logging(logging.INFO),
        progress.Progress("Work", 10, "steps", done=2) as bar,
    ):
        for _ in range(8):
            bar.advance(note="loss 1")


def test_without_a_terminal_progress_is_plain_lines_with_time_left(capsys, monkeypatch):
    monkeypatch.setattr(progress, "monotonic", itertools.count(0, 10).__next__)
    count_to_ten()
    out, err = capsys.readouterr()
    assert err.splitlines()[0] == "Work: 4/10 steps, 60 s left, loss 1"
    assert err.splitlines()[-1] == "Work: 10/10 steps in 80 s, loss 1"
    assert not out and "\r" not in err


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(progress, "_SECONDS_BEFORE_BAR", 0)
    count_to_ten()
    assert "\rWork: 100%" in capsys.readouterr().err


def test_the_time_left_leaves_out_a_slow_start(capsys, monkeypatch):
    monkeypatch.setattr(progress, "monotonic", iter([0, 600, 630]).__next__)
    with (
        progress.console_logging(logging.INFO),
        progress.Progress("Work", 5, "steps", warms_up=True) as bar,
    ):
        bar.advance()
        bar.advance(2)
    assert capsys.readouterr().err == "Work: 1/5 steps\nWork: 3/5 steps, 30 s left\n"
