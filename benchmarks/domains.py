"""The head `tree` across domains, against scikit-learn.

    python benchmarks/domains.py DATA                 # The tables of docs/reproducing/tree.md
    python benchmarks/domains.py DATA --choose        # Each constant, with one domain left out
    python benchmarks/domains.py DATA --ablate        # Each mechanism, switched off

DATA has a folder for each domain, with `train/` and `test/` trees of classes. Beside those,
`catalogue/` may hold one studio picture of each class.
"""

import argparse
import contextlib
import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from pathlib import Path

import jax
import numpy as np
from parts import domain_trials as trials
from parts.domain_photos import Domain, Embedding, Photos, read_names_once
from parts.domain_trials import LESSONS, Answers

from knowe_jax import Classifier
from knowe_jax.heads.tree.constants import CONSTANTS
from knowe_jax.metrics import calibration_error
from knowe_jax.storage.files import digest

Rows = Iterator[tuple[str, Sequence[str]]]
# These decide what a model stores, so they are not chosen anew.
OF_THE_SUMS = ("photos_per_centroid", "most_centroids", "fewest_photos")
OF_THE_SUMS += ("most_directions", "fewest_directions", "withheld_directions")
OF_THE_SUMS += ("burst_distance", "burst_share", "burst_dimensions")
# The value of a constant that switches its mechanism off, by the measures that it is meant for.
OFF = {
    "few photos": {
        "standardising": 0,
        "least_shaped": 1,
        "lift": 1e-3,
        "tails": 0,
        "most_spread": 1,
    },
    "many photos": {"most_centroids": 1, "centroid_prior": 0, "attenuation": 0, "lone_ridge": 0},
    "one photo": {"name_overlap": 0, "lone_typical": 0, "vouching_trust": 1, "most_stretch": 1},
    "names": {"trust_power": 1, "code_slack": 1e3, "photos_first": 0},
    "parents": {"turning": 0, "host_worth": 0, "noise_margin": 1e6}
    | {"other_families": 0, "untaught_focus": 0, "most_directions": 0},
    "doubt": {"limit_gap": 0, "farthest": 1e6, "untaught": 1e-9}
    | {"above_strangers": -1e3, "below_known": 1e3},
}
SWITCHES = {name: (group, value) for group, own in OFF.items() for name, value in own.items()}


@contextlib.contextmanager
def changed(name: str, value: float) -> Iterator[None]:
    usual = getattr(CONSTANTS, name)
    object.__setattr__(CONSTANTS, name, type(usual)(value))
    jax.clear_caches()  # Compiled scores hold the constants.
    yield
    object.__setattr__(CONSTANTS, name, usual)
    jax.clear_caches()


def drawn(trial: Callable, draws: int, *arguments: object) -> list:
    return [trial(*arguments, np.random.default_rng(seed)) for seed in range(draws)]


def mean_of(trial: Callable, draws: int, *arguments: object) -> np.ndarray:
    return np.nanmean(drawn(trial, draws, *arguments), 0)


def answered(domain: Domain, kind: str, draws: int) -> tuple[float, float, float]:
    """Return the accuracy, the calibration error and the share of photos marked unfamiliar."""
    lessons = drawn(trials.lesson_of, draws, domain, kind)
    found = [Answers.of(domain.taught(lesson), asked) for lesson, asked in lessons]
    error = calibration_error([(x.confidence, x.is_right) for x in found])
    return (
        np.mean([x.accuracy for x in found]),
        error,
        100 * np.mean([x.is_marked.mean() for x in found]),
    )


def best_baseline(lessons: list[tuple[Photos, Photos]], cache: Path) -> float:
    """The best mean accuracy over lessons and their questions. It is slow, so it is kept."""
    sets = [photos for lesson in lessons for photos in lesson]
    key = digest(*(x.features for x in sets), *(str(x.labels.tolist()) for x in sets))
    if not (file := cache / "baselines" / f"{key}.npy").exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, [trials.baselines(*lesson) for lesson in lessons])
    return np.load(file).mean(0).max()


def draws_for(domain: Domain, options: argparse.Namespace) -> int:
    """Draws of a few classes differ more, and cost less."""
    return options.draws * (1 if len(domain.classes) > 30 else 4)


def taught_classes(domains: list[Domain], options: argparse.Namespace) -> Rows:
    cells = np.zeros((len(LESSONS), len(domains), 7))
    for row, kind in zip(cells, LESSONS, strict=True):
        for cell, domain in zip(row, domains, strict=True):
            draws = 4 * options.draws if "two" in kind else draws_for(domain, options)
            lessons = drawn(trials.lesson_of, draws, domain, kind)
            cell[0] = best_baseline(lessons, options.cache)
            cell[1::2], cell[2::2] = (
                answered(x, kind, draws) for x in (domain, domain.without_names())
            )
    cells[..., 1:3] -= cells[..., :1]
    for title, form in (
        ("Baseline: gain with names / with codes", "{0:.1f}: {1:+.1f} / {2:+.1f}"),
        ("Calibration error", "{3:.2f} / {4:.2f}"),
        ("Known photos marked", "{5:.1f} / {6:.1f}"),
    ):
        yield f"**{title}**", []
        for row, kind in zip(cells, LESSONS, strict=True):
            yield kind, [form.format(*cell) for cell in (*row, row.mean(0))]


def across(measure: Callable[[Domain], np.ndarray | None], domains: list[Domain]) -> list[str]:
    found = [measure(domain) for domain in domains]
    found.append(np.mean([x for x in found if x is not None], 0))
    return ["" if cell is None else " / ".join(f"{x:.1f}" for x in cell) for cell in found]


def doubts(domains: list[Domain], options: argparse.Namespace) -> Rows:
    def row(trial: Callable, *arguments: object, needs_kinds: bool = False) -> list[str]:
        def measure(domain: Domain) -> np.ndarray | None:
            if needs_kinds and not domain.has_kinds:
                return None
            return mean_of(trial, 4 * options.draws, domain, *arguments)

        return across(measure, domains)

    yield "Untaught kinds: marked / named at 0.9", row(trials.untaught, 1, needs_kinds=True)
    yield "Untaught siblings: marked / named at 0.9", row(trials.untaught, 2)
    yield "Half taught: right / “kind unknown”", row(trials.kind_unknown, needs_kinds=True)
    yield "Alone / coarse first / “kind unknown”", row(trials.coarse_first, needs_kinds=True)
    yield "Own estimate / same source / test photos", row(trials.own_estimate)


def lone_classes(domains: list[Domain], options: argparse.Namespace) -> Rows:
    def measure(domain: Domain) -> np.ndarray:
        taken, found = np.transpose(drawn(trials.lone_class, 4 * options.draws, domain))
        return np.array([taken.mean(), taken.max(), found.mean()])

    yield (
        "A class of one: others' photos taken / at worst / its own found",
        across(measure, domains),
    )


def strangers(domain: Domain, domains: list[Domain]) -> Photos | None:
    """A few photos of each other domain."""
    others = [x.test.take(np.s_[:: len(x.test.labels) // 20]) for x in domains if x is not domain]
    return functools.reduce(Photos.plus, others) if others else None


def small_models(domains: list[Domain], options: argparse.Namespace) -> Rows:
    for count, title in ((1, "One class"), (2, "Two classes")) * (len(domains) > 1):

        def measure(x: Domain, count: int = count) -> np.ndarray:
            return mean_of(trials.few_classes, 4 * options.draws, x, count, strangers(x, domains))

        yield f"{title}: own / the domain's / other domains' marked", across(measure, domains)
    for count in (1, 2) * (len(domains) > 1):

        def marked(x: Domain, count: int = count) -> np.ndarray:
            return mean_of(trials.unrelated, options.draws, x, count, strangers(x, domains))

        yield f"{count} of each class: other domains' / own marked", across(marked, domains)
    yield (
        "A mixed class forgotten: answers changed / marked before / after",
        across(lambda x: mean_of(trials.forgetting, draws_for(x, options), x), domains),
    )


def from_catalogue(domain: Domain, options: argparse.Namespace) -> np.ndarray | None:
    if not (folder := options.data / domain.name / "catalogue").exists():
        return None
    lesson = options.embedding.of(folder)
    found = Answers.of(domain.taught(lesson), domain.test)
    best = best_baseline([(lesson, domain.test)], options.cache)
    return np.array([best, found.accuracy, 100 * found.is_marked.mean()])


def names(domains: list[Domain], options: argparse.Namespace) -> Rows:
    def alone(domain: Domain) -> np.ndarray:
        model = Classifier.new(names=domain.classes, encoder=domain.encoder, force=True)
        found = Answers.of(model, domain.test)
        return np.array([found.accuracy, 100 * found.is_marked.mean()])

    def halves(count: int) -> list[str]:
        return across(
            lambda x: mean_of(trials.half_by_name, draws_for(x, options), x, count), domains
        )

    yield "Names alone: right / marked", across(alone, domains)
    yield (
        "A catalogue picture: baseline / right / marked",
        across(lambda x: from_catalogue(x, options), domains),
    )
    yield "Half by five photos / half by name", halves(5)
    yield "Half by one photo / half by name", halves(1)


def sessions(domains: list[Domain], options: argparse.Namespace) -> Rows:
    for method in ("tree", "parent-first"):

        def measure(domain: Domain, method: str = method) -> list[float] | None:
            return trials.sessions(domain, method) if domain.name == "groceries" else None

        yield f"The paper's sessions, `{method}`: average / last", across(measure, domains)


def discovery(domains: list[Domain], options: argparse.Namespace) -> Rows:
    found = {x.name: mean_of(trials.discovery, options.draws, x) for x in domains}
    for title, part in (
        ("Untaught pile: purity of the first ten groups / of all / ungrouped", np.s_[:3]),
        ("Mixed pile: purity of the first ten / known set aside / untaught set aside", np.s_[3:]),
    ):
        yield title, across(lambda x, part=part: found[x.name][part], domains)
    few = across(lambda x: mean_of(trials.few_known, 2 * options.draws, x), domains)
    yield "Two to four of each known class: known / untaught set aside", few


def shortfall(domain: Domain, draws: int) -> float:
    """One number to choose by, in points: mistakes, and a smaller share of each other fault."""
    accuracy, error, marked = np.mean(
        [answered(domain, x, draws) for x in LESSONS[:3] + LESSONS[4:5]], 0
    )
    strangers_marked, siblings_named = mean_of(trials.untaught, draws, domain, 2)
    faults = 100 * error + marked + (siblings_named + (100 - strangers_marked)) / 5
    halves = mean_of(trials.half_by_name, draws, domain, 5).mean()
    if domain.has_kinds:
        halves += mean_of(trials.kind_unknown, draws, domain).mean()
        halves += mean_of(trials.coarse_first, draws, domain)[1]
    return 100 - accuracy + faults / 2 - halves / 5


def choose(domains: list[Domain], options: argparse.Namespace) -> Rows:
    """For each domain, the factor on a constant that the other domains prefer, and what it would
    gain this one."""

    def shortfalls(name: str, factor: float) -> list[float]:
        with changed(name, getattr(CONSTANTS, name) * factor):
            return [shortfall(domain, draws_for(domain, options)) for domain in domains]

    factors, shipped = (1, 2 / 3, 3 / 2), shortfalls("ridge", 1)
    for name in options.choose or [x.name for x in fields(CONSTANTS) if x.name not in OF_THE_SUMS]:
        found = np.array([shipped, *(shortfalls(name, factor) for factor in factors[1:])])
        best = (found.sum(1, keepdims=True) - found).argmin(0)
        gains = found[0] - found[best, np.arange(len(domains))]
        cells = [f"×{factors[i]:.2g}: {gain:+.1f}" for i, gain in zip(best, gains, strict=True)]
        yield f"`{name}`", [*cells, f"{gains.mean():+.1f}"]


def measures(
    group: str, domain: Domain, domains: list[Domain], options: argparse.Namespace
) -> dict[str, float]:
    """What a group of mechanisms could be good for, in points."""
    draws, found = options.draws, {}

    def add(titles: Sequence[str], trial: Callable, *arguments: object) -> None:
        found.update(zip(titles, mean_of(trial, draws, domain, *arguments), strict=True))

    lessons = {"few photos": ("2", "5", "5 of two classes"), "many photos": ("16", "1 or 16")}
    for kind in (lessons | {"one photo": ("1",), "doubt": ("5",)}).get(group, ()):
        scores = np.array(answered(domain, kind, draws)) * [1, 100, 1]
        titles = f"right at {kind}", f"calibration error at {kind}", f"known marked at {kind}"
        found |= dict(zip(titles, scores, strict=True))
    if group == "one photo" and (scores := from_catalogue(domain, options)) is not None:
        found |= {"catalogue right": scores[1], "catalogue marked": scores[2]}
    if group == "names":
        add(("right by five photos", "right by name beside five"), trials.half_by_name, 5)
        add(("right with a code among names",), trials.code_among_names)
    if group == "parents" and domain.has_kinds:
        add(("half taught right", "half taught unknown"), trials.kind_unknown)
        add(("", "coarse first right", ""), trials.coarse_first)
    if group == "doubt":
        add(("untaught marked", "untaught named"), trials.untaught, 2)
        if far := strangers(domain, domains):
            add(("own marked", "", "far from one class marked"), trials.few_classes, 1, far)
    return {title: score for title, score in found.items() if title}


def ablate(domains: list[Domain], options: argparse.Namespace) -> None:
    """Print the measures that each mechanism moves most, in the mean over domains."""

    def means(group: str) -> dict[str, float]:
        found = [measures(group, domain, domains, options) for domain in domains]
        titles = {title for x in found for title in x}
        return {title: np.mean([x[title] for x in found if title in x]) for title in titles}

    shipped = functools.cache(means)
    print("| Switched off | What moves most |\n|---|---|")
    for name in options.ablate or SWITCHES:
        group, value = SWITCHES[name]
        usual = shipped(group)
        with changed(name, value):
            moves = [(score - usual[title], title) for title, score in means(group).items()]
        most = sorted(moves, key=lambda x: -abs(x[0]))[:4]
        print(f"| `{name}` |", ", ".join(f"{y} {x:+.1f}" for x, y in most if x), "|", flush=True)


TABLES = {
    x.__name__: x
    for x in (taught_classes, doubts, lone_classes, small_models, names, sessions, discovery)
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--domains", nargs="+", help="by default, every folder in DATA")
    parser.add_argument("--encoder", default="siglip2-base")
    parser.add_argument("--image-size", type=int)
    parser.add_argument("--no-texture", action="store_false", dest="texture")
    parser.add_argument("--cache", type=Path, default=Path("runs/domains"), help="of features")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=[*TABLES])
    parser.add_argument("--draws", type=int, default=5, help="four times as many for few classes")
    parser.add_argument("--validation", action="store_true", help="use no test photo")
    parser.add_argument("--choose", nargs="*", metavar="CONSTANT", help="implies --validation")
    parser.add_argument(
        "--ablate", nargs="*", choices=SWITCHES, metavar="CONSTANT", help="likewise"
    )
    options = parser.parse_args()
    logging.getLogger("knowe_jax").setLevel(logging.ERROR)  # Not the lessons' warnings.
    read_names_once(options.cache)
    options.embedding = Embedding(
        options.encoder, options.image_size, options.texture, options.cache
    )

    is_choosing = options.choose is not None
    validation = options.validation or is_choosing or options.ablate is not None
    domains = [
        Domain.load(options.data / name, options.embedding, validation)
        for name in options.domains or sorted(path.name for path in options.data.iterdir())
    ]
    if options.ablate is not None:
        return ablate(domains, options)
    print("| |", " | ".join(domain.name for domain in domains), "| Mean |")
    print("|---" * (len(domains) + 2) + "|")
    for table in [choose] if is_choosing else map(TABLES.get, options.tables):
        for title, cells in table(domains, options):
            print("|", title, "|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
