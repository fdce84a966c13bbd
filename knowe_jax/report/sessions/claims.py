"""The Knowe paper's propositions and conjectures, each judged on a run's own measurements.

A method takes part through its `factors`, not its name. Only contrastive encoders count.
"""

import itertools
import math
from dataclasses import dataclass

from knowe_jax.report.results import Spread, spread
from knowe_jax.report.tables import Table, format_spread
from knowe_jax.storage.files import Json

NOT_MEASURED = "not measured"

_SMALLEST_GAIN = 1.0  # Points of average accuracy.
# By whether columns are normalised and whether old ones are frozen: Proposition 1's a to d.
_HEADS = {
    (False, False): "linear",
    (True, False): "normalised",
    (False, True): "frozen",
    (True, True): "normalised and frozen",
}

Runs = list[Json]
# Runs by (frozen encoder, normalised, frozen columns).
Grid = dict[tuple[bool, bool, bool], Runs]


@dataclass(frozen=True)
class Claim:
    name: str
    statement: str
    held: bool | None = None
    finding: str = "It needs --methods all, and a fine session."
    method: str = ""
    table: Table | None = None

    @property
    def verdict(self) -> str:
        return NOT_MEASURED if self.held is None else "held" if self.held else "did not hold"

    def entry(self) -> Json:
        return {"claim": self.name, "held": self.held, "finding": self.finding}


def judge_claims(results: Json) -> list[Claim]:
    grid, methods = _grid(results), results.get("methods", {}).values()
    tuning_steps = next((x["tuning_steps"] for x in methods if "tuning_steps" in x), None)
    at_equal_steps = _grid(results, tuning_steps)
    return [_stability(grid), _descent(grid), _growth(grid), *_freezing(at_equal_steps)]


def claims_table(claims: list[Claim]) -> Table:
    rows = [[claim.name, claim.statement, claim.verdict] for claim in claims]
    return Table("The paper's claims", ["claim", "in short", "here"], rows, (0, 1, 2), "claims")


def _grid(results: Json, steps: int | None = None) -> Grid:
    runs, grid = results["runs"] + results.get("supplementary_runs", []), Grid()
    for name, facts in results.get("methods", {}).items():
        factors = facts.get("factors")
        own = [run for run in runs if run["method"] == name and len(run["sessions"]) > 1]
        if factors and factors["contrast"] and own and steps in (None, facts.get("steps")):
            cell = (factors["frozen_encoder"], factors["normalised"], factors["frozen_columns"])
            grid.setdefault(cell, own)
    return grid


def _stability(grid: Grid) -> Claim:
    about = ("Proposition 1", "Normalising or freezing is more stable, and both is the most")
    if any((True, *head) not in grid for head in _HEADS):
        return Claim(*about)
    rows, decay = [], {}
    for letter, (head, words) in zip("abcd", _HEADS.items(), strict=True):
        runs = grid[True, *head]
        old, every = (spread(run["stability_decay"][i] for run in runs) for i in (0, 1))
        decay[letter] = every["mean"] or 0.0
        rows.append([f"{letter}: {words}", runs[0]["method"], _decay(every), _decay(old)])
    broken = [f"{x} < {y}" for x, y in ("db", "ba", "dc", "ca") if not decay[x] < decay[y]]
    return Claim(
        *about,
        held=not broken,
        finding="The paper expects d < b < a and d < c < a. "
        + (f"Not true here: {', '.join(broken)}." if broken else "All four inequalities are true."),
        method="Stability decay (Definition 1) from session 0 to the last, for the median query. "
        "The verdict uses all columns: as in the paper's proof, a column not yet taught starts "
        "at the query's lowest logit. Over the coarse columns alone, freezing makes it zero by "
        "construction.",
        table=Table(
            "Stability decay; lower is more stable",
            ["model", "method", "all columns", "coarse columns"],
            rows,
            (0, 1),
            "stability",
        ),
    )


def _decay(value: Spread) -> str:
    return format_spread(value, 2 if (value["mean"] or 0) < 100 else 0)


def _descent(grid: Grid) -> Claim:
    about = ("Proposition 2", "With normalised weights, a gradient step lowers the loss")
    if not (runs := grid.get((True, True, True))):
        return Claim(*about)
    steps, fell = (round(sum(run["descent_steps"][i] for run in runs)) for i in (0, 1))
    return Claim(
        *about,
        held=fell == steps,
        finding=f"The loss fell in {fell:,} of {steps:,} steps.",
        method=f"Up to 50 plain gradient steps from the start of each session of "
        f"{runs[0]['method']}, at its rate, without momentum or decay. The proof promises "
        "descent only for a rate that is small enough.",
    )


def _growth(grid: Grid) -> Claim:
    about = ("Conjecture 1", "A linear layer's new weights grow from session to session")
    rows, findings, rises = [], [], []
    for frozen_encoder in (True, False):
        runs = [x for x in grid.get((frozen_encoder, False, False), []) if "diverged_in" not in x]
        if not runs:
            continue
        counts = [session["fine_classes"] for session in runs[0]["sessions"]]
        ways = [after - before for before, after in itertools.pairwise(counts)]
        sessions = range(len(counts) - (ways[-1] < ways[0]))
        norms = [spread(run["new_weight_norms"][t] for run in runs) for t in sessions]
        means = [norm["mean"] or 0.0 for norm in norms]
        own = [after > before for before, after in itertools.pairwise(means[1:])]
        rows.append([runs[0]["method"], *(format_spread(norm, 2, False) for norm in norms)])
        findings.append(f"in {sum(own)} of {len(own)} sessions under {runs[0]['method']}")
        rises += own
    if not rises:
        return Claim(*about, finding="It needs --methods all, and two fine sessions of equal size.")
    header = ["method", *map(str, range(len(rows[0]) - 1))]
    return Claim(
        *about,
        held=all(rises),
        finding=f"The norm rose {', and '.join(findings)}.",
        method="The Frobenius norm of the columns that a session adds, at its end, with nothing "
        "normalised or frozen in the head; a mean over seeds. Only sessions that add equally many "
        "columns are compared, so session 0 and a short last one do not count.",
        table=Table("Norm of each session's new columns", header, rows, name="weight-growth"),
    )


def _freezing(grid: Grid) -> list[Claim]:
    second = ("Conjecture 2", "Freezing the encoder helps a plain linear head")
    third = ("Conjecture 3", "It helps no head that is normalised or frozen")
    rows, helps, gains = [], {}, {}
    for head, words in _HEADS.items():
        if (True, *head) in grid and (False, *head) in grid:
            fixed, tuned = ([x["average_accuracy"] for x in grid[y, *head]] for y in (True, False))
            gain = spread(a - b for a, b in zip(fixed, tuned, strict=True))
            noise = 2 * (gain["std"] or 0) / math.sqrt(len(fixed))
            helps[head] = (gain["mean"] or 0) > max(_SMALLEST_GAIN, noise)
            gains[head] = f"{words} {gain['mean']:+z.1f}"
            figures = map(format_spread, (spread(fixed), spread(tuned), gain))
            rows.append([words, *figures, "yes" if helps[head] else "no"])
    linear, *others = _HEADS
    lacking = "It needs --methods all on images, and a fine session."
    claims = [Claim(*second, finding=lacking), Claim(*third, finding=lacking)]
    if linear in helps:
        claims[0] = Claim(
            *second,
            held=helps[linear],
            finding=f"Points of average accuracy gained by freezing the encoder: {gains[linear]}.",
            method=f"Freezing helps if it gains over {_SMALLEST_GAIN:g} point and over two "
            "standard errors, paired by seed. Both sides take equally many steps.",
            table=Table(
                "Average accuracy with a frozen and with a tuned encoder",
                ["head", "frozen encoder", "tuned encoder", "gain", "helps"],
                rows,
                name="encoder-freezing",
            ),
        )
    if len(helps) == len(_HEADS):
        claims[1] = Claim(
            *third,
            held=helps[linear] and not any(helps[head] for head in others),
            finding=f"Points gained: {', '.join(gains[head] for head in others)}.",
            method='The paper says "if and only if", so this needs Conjecture 2 as well.',
        )
    return claims
