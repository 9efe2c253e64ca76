"""A report's figures as tables."""

from collections.abc import Iterator, Mapping
from typing import Any

from earthrecord.analysis import REPORTS, STEPS, PassScore
from earthrecord.analysis.results import PASSES
from earthrecord.analysis.tables import counts_null_as_zero, runs_on
from earthrecord.engine.endings import ending_tables
from earthrecord.render.blocks import (
    MISSING,
    Block,
    Table,
    format_count,
    format_interval,
    format_number,
    format_signed,
    with_width,
    without_rows_of_dashes,
)
from earthrecord.report.coded import MODEL_LABELLED
from earthrecord.report.methods import describe_prices, methods_table
from earthrecord.report.ranking import published_figures
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.support.formatting import format_dollars, pluralize
from earthrecord.views.published import why_not_published

NOT_RUN = "not run"
UNKNOWN = "unknown"
FEW_QUESTIONS = 30

TABLES = {
    "coverage": "a model's runs are incomplete",
    "scores": "the benchmark has answerable questions",
    "ranking": "a model ran under the published conditions",
    "behaviour": "a model has runs",
    "endings": "the runs come from a study folder",
    "attempts": "the runs come from a study folder",
    "controls": "a model has runs",
    "references": "the questions name the source of their references, and a model has a score",
    "pairs": "a model has run the pairs",
    "no-image": "a model has run without the viewer",
    "failure-steps": "wrong runs have been labelled",
    "sensor-reports": "runs on altered data have been labelled",
    "robustness": "a model has runs",
    "costs": "all of a model's runs have a price",
    "methods": "a model has runs",
}
"""The names of the tables, each with what must be true for a report to have it."""

_CLASSES = ("computable", "recognition")
_EFFORT = ("tool_calls", "working_time_s", "image_views")


def report_blocks(report: ScoredRuns) -> Iterator[Block]:
    """Give the paragraphs and tables of a report, in order."""
    return without_rows_of_dashes(_all_blocks(report))


def _all_blocks(report: ScoredRuns) -> Iterator[Block]:
    if warnings := list(report.warnings()):
        yield "\n".join(warnings)
    yield from coverage(report)
    yield scores(report)
    yield from ranking(report)
    yield behaviour(report)
    yield from endings(report)
    yield controls(report)
    yield from further_tables(report)
    yield methods_table(report)


def further_tables(report: ScoredRuns) -> Iterator[Table]:
    yield from _reference_types(report)
    yield from _pair_groups(report)
    yield from _no_image(report)
    yield from _coded(report)
    yield from _robustness(report)
    yield from _costs(report)


def coverage(report: ScoredRuns) -> Iterator[Table]:
    """Tabulate what is known so far of the models whose runs are incomplete."""
    results, rows = report.results, []
    for model in report.models:
        own, strict = report.standing(model), results.standing(model, results.answerable)
        if own and strict and strict.percent is None:
            covered = [q for q in results.answerable if results.tally(model, q).runs >= own.k]
            so_far = results.at(own.k).score(model, covered)
            rows.append(
                (
                    report.name(model),
                    f"{own.covered:,} of {own.questions:,}",
                    f"pass^{own.k} {format_number(so_far)}" if covered else MISSING,
                    "{:.1f} to {:.1f}".format(*strict.percent_range),
                )
            )
    if rows:
        yield Table(
            ("model", "questions run", "on those", "pass^3 still possible"),
            rows,
            "Incomplete: pass^3 is unavailable",
            "A question with fewer than three runs is neither solved nor dropped. "
            "--ids reports on a subset.",
            name="coverage",
        )


def scores(report: ScoredRuns) -> Table:
    """Tabulate pass^3 overall and by task."""
    table = report.figures["table2"]
    tasks = table["task_order"]

    def row(name: str, figures: Mapping[str, Any]) -> list[str]:
        overall = format_number(figures["overall"])
        if interval := with_width(figures.get("interval")):
            overall += f" {format_interval(interval)}"
        return [name, overall, *(format_number(figures["tasks"][task]) for task in tasks)]

    return Table(
        ["model", "overall", *(f"{task} ({table['task_questions'][task]})" for task in tasks)],
        [row(report.name(model), table["models"][model]) for model in report.models]
        + [row(name, figures) for name, figures in table["baselines"].items()],
        f"{report.measure} in percent, on {pluralize(table['questions'], 'answerable question')}",
        interval_note(report),
        name="scores",
    )


def interval_note(report: ScoredRuns) -> str:
    """Say how the intervals of the scores were made, and why one is left out."""
    table, sentences = report.figures["table2"], []
    intervals = [row["interval"] for row in table["models"].values() if row["interval"]]
    if any(map(with_width, intervals)):
        sentences.append("The 95% interval resamples questions.")
        if table["questions"] < FEW_QUESTIONS:
            sentences.append("With so few, it is too narrow.")
    if not all(map(with_width, intervals)):
        sentences.append("A score has no interval if resampling the questions does not change it.")
    return " ".join(sentences)


def ranking(report: ScoredRuns) -> Iterator[Block]:
    """Rank the models that can be among the published ones, and say why the others cannot."""
    if why := why_not_published(report.benchmark.folder):
        yield f"Not ranked among the published figures: {why}."
        return
    ranked = [model for model, found in report.footings.items() if not found.obstacles]
    if ranked and report.shown.k == PASSES:
        yield _ranks(report, ranked)
    lines = []
    for model, found in report.footings.items():
        name = report.name(model)
        if found.obstacles:
            reasons = "; ".join(found.obstacles)
            lines.append(f"{name} is not ranked among the published figures: {reasons}.")
        elif found.differences:
            lines.append(f"{name} differs from their protocol in: {'; '.join(found.differences)}.")
    if lines:
        yield "\n".join(lines)


def _ranks(report: ScoredRuns, models: list[str]) -> Table:
    own = report.to_dict()["table2"]["models"]
    entries = [(figures["name"], figures, "published") for figures in published_figures()["models"]]
    entries += [(report.name(model), own[model], "this study") for model in models]
    entries.sort(key=lambda entry: -entry[1]["overall"])
    # Scores that print alike share a rank.
    printed = [round(figures["overall"], 1) for _, figures, _ in entries]
    rows = []
    for name, figures, origin in entries:
        rank = 1 + printed.index(round(figures["overall"], 1))
        interval = format_interval(figures["interval"])
        rows.append((name, str(rank), format_number(figures["overall"]), interval, origin))
    return Table(
        ("model", "rank", "pass^3", "95% interval", "from"),
        rows,
        "Among the published figures",
        "Those are from Zhang et al. (2026), arXiv:2611.12934.",
        name="ranking",
    )


def behaviour(report: ScoredRuns) -> Table:
    def row(model: str, figures: Mapping[str, Any]) -> list[str]:
        abstentions = MISSING
        if unanswerable := figures["insufficient_evidence_runs"]:
            abstentions = f"{figures['insufficient_evidence_abstained']}/{unanswerable}"
        return [
            report.name(model),
            format_number(figures["one_run"]),
            format_number(figures["pass3"]),
            format_count(figures["right_in_one_or_two"]),
            format_number(figures["auroc"], 2),
            format_number(figures["recognition_abstention"]),
            abstentions,
            effort(model, figures["tool_calls"], 1),
            effort(model, figures["minutes"], 1),
            effort(model, figures["image_views"], 2),
        ]

    def effort(model: str, mean: float | None, digits: int) -> str:
        if mean is None and runs_on(report.shown, model, report.shown.answerable):
            return UNKNOWN
        return format_number(mean, digits)

    return Table(
        (
            *("model", "one run", report.measure, "right 1-2", "AUROC", "abstains"),
            *("no evidence", "tool calls", "minutes", "images"),
        ),
        [row(model, report.figures["table3"][model]) for model in report.models],
        "Behaviour, over the runs that exist",
        "Right 1-2: questions with one or two right runs. AUROC: of the stated confidence. "
        "Abstains: percent of recognition runs. No evidence: right abstentions."
        + "".join(_notes_on_unknown_effort(report)),
        name="behaviour",
    )


def _notes_on_unknown_effort(report: ScoredRuns) -> Iterator[str]:
    """Say what the means make of runs whose tool calls, time or images are not known."""
    left_out = as_zero = 0
    for model in report.models:
        runs = runs_on(report.shown, model, report.shown.answerable)
        recorded = [name for name in _EFFORT if any(run.get(name) is not None for run in runs)]
        for run in runs:
            if any(run.get(name) is None for name in recorded):
                if counts_null_as_zero(run):
                    as_zero += 1
                else:
                    left_out += 1
    if left_out:
        yield f" The means leave out what is unknown of {pluralize(left_out, 'run')}."
    if as_zero:
        yield (
            f" What is unknown of {pluralize(as_zero, 'run')} in the authors' format counts as 0, "
            "as in their paper."
        )


def endings(report: ScoredRuns) -> Iterator[Table]:
    by_name = {report.name(model): found for model, found in report.figures["endings"].items()}
    yield from ending_tables(by_name, report.measure)


def moved(counts: Mapping[str, Any]) -> str:
    """State how many of the solved pairs moved, as in 2/5."""
    if counts["right"] is None:
        return NOT_RUN
    rest = f", {counts['not_run']} {NOT_RUN}" if "not_run" in counts else ""
    return (f"{counts['moved']}/{counts['right']}" if counts["right"] else MISSING) + rest


def controls(report: ScoredRuns) -> Table:
    """Tabulate the closed book against the record, and what the pairs did."""
    table, results, rows = report.figures["table4"], report.shown, []
    for model in report.models:
        figures, cells = table["models"][model], []
        for name in _CLASSES:
            closed, record = figures[name]["closed_book"], figures[name]["record"]
            ids = results.ids(name)
            is_untried = ids and not any(
                results.runs[model, "closed_book", "original", q] for q in ids
            )
            gain = None if closed is None or record is None else record - closed
            cells += [
                NOT_RUN if is_untried else format_number(closed),
                format_number(record),
                format_signed(gain),
            ]
        pairs = figures["pairs"]
        cells += [moved(pairs), format_count(pairs["held"]), format_count(pairs["beyond"])]
        rows.append([report.name(model), *cells, moved(figures["placebo"])])
    for name, figures in table["baselines"].items():
        cells = [cell for c in _CLASSES for cell in (MISSING, format_number(figures[c]), MISSING)]
        pairs = moved({"moved": 0, "right": figures["pairs_right"]})
        placebo = moved({"moved": 0, "right": figures["placebo_right"]})
        rows.append([name, *cells, pairs, format_count(figures["pairs_right"]), MISSING, placebo])
    classes = [
        f"{name} {part}" for name in ("comp.", "recog.") for part in ("closed", "record", "gain")
    ]
    return Table(
        ("model", *classes, "moved", "held", "beyond", "placebo moved"),
        rows,
        f"Controls: {report.measure} on computable and recognition questions, and pairs",
        "Comp. and recog. are those two classes of question. Closed is the closed book, and gain "
        "is what the record adds to it. Of the questions solved on the original data: moved, if no "
        "longer solved once a satellite was altered; held, if still solved, but the closed book "
        "or 'no change' solves it too; beyond, if still solved, and guessing does not explain "
        "that.",
        name="controls",
    )


def _reference_types(report: ScoredRuns) -> Iterator[Table]:
    table = report.figures["figure4"]
    if labels := [label for label, questions in table["questions"].items() if questions]:
        yield Table(
            ["model", *(f"{label} ({table['questions'][label]})" for label in labels)],
            [
                [report.name(m), *(format_number(table["models"][m][x]) for x in labels)]
                for m in report.models
            ],
            f"{report.measure} by the source of the reference",
            name="references",
        )


def _pair_groups(report: ScoredRuns) -> Iterator[Table]:
    pairs = report.figures["pairs"]
    if any(counts["right"] is not None for counts in pairs["groups"].values()):
        changed = pairs["changed_answers_with_alteration"]
        note = (
            f"In percent of those solved: moved {format_number(pairs['moved_share'])}, "
            f"beyond {format_number(pairs['beyond_share'])}, "
            f"moved by a placebo {format_number(pairs['placebo_moved_share'])}."
        )
        if total := sum(changed.values()):
            share = 100 * changed.get("with", 0) / total
            note += f" Of {total:,} changed directions, {share:.1f}% followed the alteration."
        rows = [
            (
                str(group),
                moved(counts),
                format_count(counts["held"]),
                format_count(counts["beyond"]),
            )
            for group, counts in pairs["groups"].items()
            if moved(counts) != MISSING  # none was solved, so nothing could move or hold
        ]
        header = ("alteration", "moved", "held", "beyond")
        yield Table(header, rows, "Pairs, pooled over the models", note, name="pairs")


def _no_image(report: ScoredRuns) -> Iterator[Table]:
    if table := report.figures["no_image"]:
        yield Table(
            ("model", "questions", "with images", "without", "closed book"),
            [
                [
                    report.name(m),
                    *(NOT_RUN if n is None else format_count(n) for n in table[m].values()),
                ]
                for m in report.models
                if m in table
            ],
            "Recognition questions solved without the viewer",
            name="no-image",
        )


def _coded(report: ScoredRuns) -> Iterator[Table]:
    def credit(rows: list[dict[str, Any]]) -> str:
        judged = sum(MODEL_LABELLED in str(row.get("labelled_by")) for row in rows)
        if not judged:
            return ""
        return f"{judged:,} of the {pluralize(len(rows), 'row')} are {MODEL_LABELLED}."

    if steps := report.figures["failure_steps"]:
        yield Table(
            ("step", "six leading models", "others"),
            [
                (step, format_count(steps["leading"][step]), format_count(steps["other"][step]))
                for step in STEPS
            ],
            "Where wrong runs first go astray",
            credit(report.coded.failures),
            name="failure-steps",
        )
    if sensors := report.figures["sensor_reports"]:
        counts = sensors["counts"]
        yield Table(
            ("report", "moved", "beyond"),
            [
                (
                    r.replace("_", " "),
                    format_count(counts["moved"][r]),
                    format_count(counts["beyond"][r]),
                )
                for r in REPORTS
            ],
            "What runs on altered data say of the sensors",
            f"In percent of moved runs, {format_number(sensors['moved_runs_reporting_the_break'])} "
            "report the break, and "
            f"{format_number(sensors['moved_runs_attributing_it_to_the_instrument'])} blame the "
            f"instrument. {credit(report.coded.sensors)}",
            name="sensor-reports",
        )


def _robustness(report: ScoredRuns) -> Iterator[Table]:
    def effect(cause: Mapping[str, Any] | None, sign: int) -> str:
        if not cause:
            return MISSING
        if not cause["runs"]:
            return "0"
        return f"{cause['runs']:,} ({format_signed(sign * (cause['points'] or 0))})"

    figures = {report.name(model): report.figures["robustness"][model] for model in report.models}
    hindrances = ("time_outs", "refused_format", "memory_kills", "context_overflow")
    yield Table(
        (
            *("model", "95% by site", "5% slack", "no answer"),
            *("time-outs", "format", "memory", "context"),
        ),
        [
            [
                *(name, format_interval(each["site_interval"])),
                *(effect(each[cause], -1) for cause in ("slack", "missing_answer")),
                *(effect(each[cause], 1) for cause in hindrances),
            ]
            for name, each in figures.items()
        ],
        "How firm the scores are",
        "By site: an interval that resamples whole sites. Slack, no answer: runs that are right "
        "only through those rules of the scorer. Format: wrong runs whose submits were all "
        "refused. The rest: wrong runs that met that limit. In "
        f"brackets, the points of {report.measure} had those runs gone the other way.",
        name="robustness",
    )


def _costs(report: ScoredRuns) -> Iterator[Table]:
    rows, prices = [], []
    for model in report.models:
        figures = report.figures["robustness"][model]
        if figures["cost_usd"]:
            rate = figures["cost_per_solved_usd"]
            per_solved = MISSING if rate is None else format_dollars(rate)
            rows.append((report.name(model), format_dollars(figures["cost_usd"]), per_solved))
            prices.append(f"{report.name(model)}: {describe_prices(report, model)}.")
    if rows:
        yield Table(
            ("model", "cost", "per solved question"),
            rows,
            "Cost of the runs on answerable questions",
            " ".join(prices),
            name="costs",
        )


def format_score(score: PassScore) -> str:
    """State a score, or the range in which it will lie once the missing runs are done."""
    if score.percent is not None:
        return f"{score.percent:.1f}% ({round(score.solved, 2):g} of {score.questions:,} solved)"
    low, high = score.percent_range
    return (
        f"not known yet; it will be {low:.1f}% to {high:.1f}% "
        f"({score.covered:,} of {score.questions:,} have all their runs)"
    )
