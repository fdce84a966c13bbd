"""The report of `knowe study`."""

from knowe_jax.report.document import (
    KEEPS_FEATURES_NOTE,
    Details,
    Document,
    Figure,
    Heading,
    Paragraph,
    Part,
    marked,
    provenance_note,
    settings_parts,
    variant,
)
from knowe_jax.report.drawing import plain
from knowe_jax.report.results import StudySummary, summarise_study
from knowe_jax.report.study import plots
from knowe_jax.report.tables import Table, format_spread
from knowe_jax.storage.files import Json

# Each figure's heading and its digits.
_DIAGNOSTICS = {
    "norm_ratio": ("norm, late / early", 2),
    "bias_gap": ("bias, late - early", 2),
    "stray_change": ("stray change (%)", 1),
    "column_angle": ("angle between columns", 1),
    "angle_margin": ("angle margin", 1),
}


def document(results: Json) -> Document:
    summary, scenario = marked_summary(results), results["scenario"]
    groups = _by_layer(results, summary)
    parts: list[Part] = [
        provenance_note(results),
        ranking(summary),
        *map(Paragraph, remarks(results)),
        Heading("Accuracy after each epoch"),
        Paragraph(
            f"{scenario['tasks']} {scenario['kind']} tasks over {scenario['classes']} classes. The "
            "whole test set is scored, classes not yet seen included. Grey lines are task "
            "boundaries, and bands one standard deviation over task orders."
        ),
        Figure("accuracy", plots.curves(groups, scenario["tasks"])),
    ]
    if tables := _few_sample_tables(summary):
        parts += [Heading("Few samples"), Figure("few-samples", plots.few_samples(groups))]
        parts += tables
    parts += [*_diagnostics(results, summary), *_drift(results), *settings_parts(results)]
    return Document(f"Output layers on {results['config']['data']['source']}", parts)


def terminal_parts(results: Json) -> list[object]:
    summary = marked_summary(results)
    return [*_few_sample_tables(summary), "\n".join([str(ranking(summary)), *remarks(results)])]


def marked_summary(results: Json) -> StudySummary:
    return {marked(results, name): own for name, own in summarise_study(results["runs"]).items()}


def remarks(results: Json) -> list[str]:
    return [KEEPS_FEATURES_NOTE] * any(x["keeps_features"] for x in results["methods"].values())


def ranking(summary: StudySummary) -> Table:
    ranked = sorted(summary.items(), key=lambda item: -(item[1]["final_accuracy"]["mean"] or 0))
    orders = " or ".join(map(str, sorted({head["seeds"] for head in summary.values()})))
    rows = [
        [name, str(rank), *(format_spread(head[x]) for x in ("final_accuracy", "mean_accuracy"))]
        for rank, (name, head) in enumerate(ranked, start=1)
    ]
    title = "Test accuracy in percent: " + (
        "one task order"
        if orders == "1"
        else f"mean ± standard deviation over {orders} task orders"
    )
    return Table(title, ["head", "rank", "at the end", "mean over epochs"], rows, name="ranking")


def _by_layer(results: Json, summary: StudySummary) -> dict[str, StudySummary]:
    """Group each gradient-trained layer with its masked forms, and all other heads together."""
    groups: dict[str, StudySummary] = {}
    for name, head in summary.items():
        layer, mask = variant(results, name)
        if head["diagnostics"]:
            groups.setdefault(layer, {})[mask or "no mask"] = head
        else:
            groups.setdefault("other heads", {})[name] = head
    return groups


def _few_sample_tables(summary: StudySummary) -> list[Table]:
    sizes = list(next(iter(summary.values()))["few_samples"])
    rows = [[x, *map(format_spread, head["few_samples"].values())] for x, head in summary.items()]
    title = "Test accuracy after one task of a few random samples, in percent"
    return [Table(title, ["head", *sizes], rows, name="few-samples")] if sizes else []


def _diagnostics(results: Json, summary: StudySummary) -> list[Part]:
    pictured = results["diagnostics"]
    if not pictured["heads"]:
        return []
    rows = [
        [name, *(format_spread(head["diagnostics"][x], y) for x, (_, y) in _DIAGNOSTICS.items())]
        for name, head in summary.items()
        if head["diagnostics"]
    ]
    header = ["head", *(title for title, _ in _DIAGNOSTICS.values())]
    parts: list[Part] = [
        Heading("Forgetting and interference"),
        Table("After the last task", header, rows, name="diagnostics"),
        Paragraph(
            "Early and late are the first and last fifth of the classes to arrive. Stray change "
            "is the share of all movement of columns that came in a task without their class. The "
            "angle margin is how many degrees nearer a class's test features lie to their own "
            "column than to the nearest other; below zero, that one interferes."
        ),
        Paragraph(
            "The pictures show the first task order, with classes in the order of their arrival. "
            "The bars change shade with each task."
        ),
    ]
    layers: dict[str, Json] = {}
    for name, own in pictured["heads"].items():
        layer, mask = variant(results, name)
        layers.setdefault(layer, {})[plain(mask or "no mask")] = own
    for index, (layer, heads) in enumerate(layers.items()):
        plot = plots.diagnostics(heads, pictured["first_tasks"])
        parts.append(Details(layer, [Figure(f"diagnostics-{layer}", plot)], is_open=index == 0))
    return parts


def _drift(results: Json) -> list[Part]:
    heading, measured = Heading("Projection drift"), results["drift"]
    if not measured or not any(measured["angles"]):
        needs = "images, an encoder that stays finite, two tasks and study.drift_images above 0"
        return [heading, Paragraph(f"Not measured. It needs {needs}.")]
    config = results["config"]
    note = Paragraph(
        "Every head above has a frozen encoder, so its features never move. Here finetune tunes a "
        f"copy of it on {config['study']['drift_images']} images of each task of the first order, "
        f"for {config['tuning']['steps'] or config['head']['steps']} steps each."
    )
    return [heading, note, Figure("drift", plots.drift(measured))]
