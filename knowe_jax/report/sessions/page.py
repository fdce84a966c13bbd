"""The report of `knowe run`."""

from knowe_jax.report.document import (
    KEEPS_FEATURES_NOTE,
    Details,
    Document,
    Figure,
    Heading,
    Matrices,
    Paragraph,
    Part,
    marked,
    provenance_note,
    settings_parts,
    variant,
)
from knowe_jax.report.results import FLOOR, MEASURES, RunSummary, base_classes, spread, summarise
from knowe_jax.report.sessions import paper, plots
from knowe_jax.report.sessions.claims import claims_table, judge_claims
from knowe_jax.report.sessions.confusion import class_axis, confusion_image, most_confused
from knowe_jax.report.sessions.tables import (
    embedding_tables,
    measure_table,
    method_tables,
    summary_table,
)
from knowe_jax.storage.files import Json

_FEW_METHODS = 4
_MOST_LINES = 8
_MOST_MATRICES = 16  # For each method.


def document(results: Json) -> Document:
    summary = marked_summary(results)
    source = results["config"].get("data", {}).get("source", "")
    adds_classes = base_classes(results) > 0
    parts = [
        provenance_note(results),
        summary_table(summary, adds_classes),
        *map(Paragraph, remarks(results)),
        Paragraph(
            "Average accuracy is the mean total accuracy over all sessions. Forgetting is the "
            "relative loss of coarse and fine accuracy; lower is better. Calibration error is the "
            f"mean gap between confidence and accuracy. {FLOOR} never learns a fine class, so it "
            "is the floor to read every method against. All seeds share session 0."
        ),
        *_beside_the_paper(results),
        *_accuracy(results, summary),
        *_claims(results),
        *_weights(results),
        *_embedding(results),
        *_confusions(results),
        *_pretraining(results),
        *settings_parts(results),
    ]
    kind = "Class-incremental" if adds_classes else "Coarse-to-fine"
    return Document(f"{kind} sessions on {source}", parts)


def terminal_parts(results: Json) -> list[object]:
    summary, claims = marked_summary(results), judge_claims(results)
    parts: list[object] = [measure_table(summary, "total", with_std=False)]
    if len(summary) <= _FEW_METHODS:
        parts = [*method_tables(summary)]
    if len(summary) > 2:  # A method that hides behind the parents can still average well.
        parts.append(measure_table(summary, "fine", with_std=False))
    parts += embedding_tables(results)
    if sum(claim.held is not None for claim in claims) > 1:
        parts.append(claims_table(claims))
    parts += [x.text if isinstance(x, Paragraph) else x for x in _beside_the_paper(results)]
    headline = summary_table(summary, base_classes(results) > 0)
    return [*parts, "\n".join([str(headline), *remarks(results)])]


def marked_summary(results: Json) -> RunSummary:
    return {marked(results, name): own for name, own in summarise(results["runs"]).items()}


def remarks(results: Json) -> list[str]:
    """What a reader of the summary must know."""
    facts, found = results.get("methods", {}), []
    if count := base_classes(results):
        found.append(
            f"Here coarse means the {count} base classes, and fine the new ones. Each session is "
            "tested on the classes seen so far. The drop is from session 0 to the last."
        )
        lists = results["config"]["sessions"]["lists"]
        found.append(f"The shots are listed in {lists}." if lists else "Each seed drew its shots.")
    if any(own["keeps_features"] for own in facts.values()):
        found.append(KEEPS_FEATURES_NOTE)
    usual = results["config"].get("head", {}).get("steps")
    for steps in {own.get("tuning_steps", usual) for own in facts.values()} - {usual}:
        found.append(f"Methods that tune the encoder took {steps} steps a session, not {usual}.")
    found += [
        f"{run['method']} diverged in session {run['diverged_in']} of seed {run['seed']}, and "
        "scores zero from there on."
        for run in results["runs"] + results.get("supplementary_runs", [])
        if "diverged_in" in run
    ]
    return found + [
        f"{name} was left out: {why}." for name, why in results.get("skipped", {}).items()
    ]


def _beside_the_paper(results: Json) -> list[Part]:
    tables = paper.beside_the_paper(summarise(results["runs"]), paper.published(results))
    if not tables:
        return []
    found = "; ".join(paper.differences(results["config"]))
    return [
        *tables,
        Paragraph(f"The data and sessions are the paper's{f', but {found}' * bool(found)}."),
    ]


def _accuracy(results: Json, summary: RunSummary) -> list[Part]:
    parts: list[Part] = [
        Heading("Accuracy"),
        Paragraph("Bands are one standard deviation over seeds."),
    ]
    groups = {"accuracy": summary}
    if len(summary) > _MOST_LINES:
        ablations = {
            name: own
            for name, own in summary.items()
            if name != "knowe" and variant(results, name)[0] == "knowe"
        }
        groups = {"accuracy": {name: own for name, own in summary.items() if name not in ablations}}
        if ablations:
            groups["ablation"] = {x: summary[x] for x in ("knowe",) if x in summary} | ablations
    parts += [Figure(name, plots.by_measure(own)) for name, own in groups.items() if own]
    if len(summary) > 1:
        totals = {marked(results, x): row.totals for x, row in paper.published(results).items()}
        methods = {name: own for name, own in summary.items() if name != FLOOR}
        parts.append(Figure("methods", plots.by_method(methods, totals)))
    tables = [measure_table(summary, measure) for measure in MEASURES]
    return [*parts, *tables, Details("A table for each method", method_tables(summary))]


def _claims(results: Json) -> list[Part]:
    if "methods" not in results:
        return []
    claims = judge_claims(results)
    parts: list[Part] = [Heading("The paper's claims"), claims_table(claims)]
    for claim in claims:
        parts += [Heading(f"{claim.name}: {claim.verdict}", 3)]
        parts += [
            Paragraph(f"{claim.finding} {claim.method}"),
            *([claim.table] if claim.table else []),
        ]
    return parts


def _weights(results: Json) -> list[Part]:
    parts: list[Part] = []
    if norms := results.get("column_norms"):
        coarse = len(results["classes"]["coarse"])
        ends = [coarse + session["fine_classes"] for session in results["runs"][0]["sessions"]]
        parts += [Heading("Column norms"), Paragraph("Means over seeds, before any normalisation.")]
        parts.append(Figure("column-norms", plots.column_norms(norms, ends)))
    drifts: dict[str, list[list[float | None]]] = {}
    for run in results["runs"]:
        if "drift" in run:
            drifts.setdefault(run["method"], []).append([0.0, *run["drift"][1:]])
    if drifts:
        lines = {x: list(map(spread, zip(*own, strict=True))) for x, own in drifts.items()}
        title = "How far the queries' features have turned since session 0"
        plot = plots.by_session(title, "mean angle (degrees)", lines)
        parts += [Heading("Drift of a tuned encoder"), Figure("drift", plot)]
    return parts


def _embedding(results: Json) -> list[Part]:
    note = Paragraph(
        "One-shot all-way: how often a test image is nearest to its own class, given one training "
        "image of every fine class. Recall@1: how often its nearest other test image is of its "
        "fine class. Both use the cosine, and no head."
    )
    tables = embedding_tables(results)
    return [Heading("Embedding"), *tables, note] if tables else []


def _confusions(results: Json) -> list[Part]:
    if "confusions" not in results:
        return []
    axis = class_axis(results["classes"])
    order = "Each family is a parent followed by its children."
    if base_classes(results):
        order = "The base classes come first."
    parts: list[Part] = [
        Heading("Confusion matrices"),
        Paragraph(
            f"Rows are true classes and columns predictions, summed over seeds. {order} "
            "Darkness is the square root of the row's share; a label that no query carries in a "
            "session has an empty row."
        ),
    ]
    for index, (method, matrices) in enumerate(results["confusions"].items()):
        stride = -(-len(matrices) // _MOST_MATRICES)
        shown = sorted({*range(0, len(matrices), stride), len(matrices) - 1})
        images = [(f"Session {t}", confusion_image(matrices[t], axis)) for t in shown]
        content: list[Part] = [Matrices(axis, images), most_confused(matrices[-1], axis)]
        parts.append(Details(method, content, is_open=index == 0))
    return parts


def _pretraining(results: Json) -> list[Part]:
    parts: list[Part] = []
    for encoder in results.get("encoders", {}).values():
        if encoder["curves"]:
            name = f"pretraining-{encoder['methods'][0]}"
            parts += [Paragraph(f"The encoder of {', '.join(encoder['methods'])}.")]
            parts += [Figure(name, plots.training(encoder["curves"]))]
    return [Heading("Pretraining"), *parts] if parts else []
