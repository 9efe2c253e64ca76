"""The report's charts as PDF and SVG files, for a paper."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from earthrecord.render.blocks import format_number, format_signed, printable_line
from earthrecord.report import charts
from earthrecord.report.charts import Rows
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.support.files import whole_file

_WIDTH_IN, _ROW_IN = 6.5, 0.24
_MOST_PANELS_ACROSS = 4
_LONGEST_NAME = 40
_BLUE, _PALE, _GREY, _ORANGE, _INK = "#11698e", "#b3d3e1", "#b4bcc1", "#c4501b", "#1d262c"
_BARS = {
    "own": ("this study", "#5394ad"),
    "published": ("published", _PALE),
    "baseline": ("no model", _GREY),
}
_CASE_COLOURS = {
    "moved": (_ORANGE, "white"),
    "held": (_PALE, _INK),
    "beyond": (_BLUE, "white"),
    "not_moved": ("#5394ad", "white"),
    "wrong_on_original": ("#dde2e4", _INK),
    "not_run": ("white", _INK),
}
"""Of a part of a bar, and of the count in it."""
_STYLE = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#dde2e4",
    "legend.frameon": False,
    "text.parse_math": False,  # a name may hold dollar signs
    "pdf.fonttype": 42,  # many publishers refuse Type 3 fonts
    "svg.hashsalt": "earthrecord",  # the same chart gives the same file
}
_WITHOUT_DATE: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def write_figures(report: ScoredRuns, folder: Path) -> list[Path]:
    """Write each chart that has something to show, and list the files."""
    paths = []
    with matplotlib.style.context(_STYLE, after_reset=True):
        for name, figure in _figures(report):
            if charts.is_synthetic(report):  # a chart travels without the report's warnings
                figure.suptitle("Synthetic data: not EarthRecord scores", color=_ORANGE, size=8)
            for suffix, metadata in _WITHOUT_DATE.items():
                paths.append(folder / f"{name}.{suffix}")
                with whole_file(paths[-1]) as draft:
                    figure.savefig(draft, metadata=metadata)
    return paths


def _figures(report: ScoredRuns) -> Iterator[tuple[str, Figure]]:
    found = charts.all_charts(report, private=False)
    measure = f"{report.measure} (%)"
    if found.leaderboard:
        yield "leaderboard", _leaderboard(found.leaderboard, measure)
    if found.tasks:
        yield "tasks", _tasks(found.tasks, report.figures["table2"], measure)
    if found.closed_book:
        yield "closed-book", _closed_book(found.closed_book, measure)
    if found.pairs:
        yield "pairs", _pairs(found.pairs)
    if found.confidence:
        yield "confidence", _confidence(found.confidence)
    if found.cost:
        yield "cost", _cost(found.cost, measure)


def _new_figure(height_in: float) -> Figure:
    return Figure((_WIDTH_IN, height_in), layout="constrained")


def _label(name: str) -> str:
    """Shorten a name that would leave the chart no room. Its ends tell it from others."""
    line, half = printable_line(name), _LONGEST_NAME // 2
    return line if len(line) <= _LONGEST_NAME else f"{line[:half]}...{line[3 - half :]}"


def _name_rows(axes: Axes, rows: Rows) -> None:
    axes.set_yticks(range(len(rows)), [_label(row["name"]) for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def _write_beside(axes: Axes, row: int, text: str) -> None:
    axes.text(1.02, row, text, va="center", transform=axes.get_yaxis_transform())


def _panels(panels: dict[str, Rows]) -> tuple[Figure, list[tuple[Axes, Rows]]]:
    """Make a figure with a panel of named rows under each title."""
    heights = [0.5 + _ROW_IN * len(rows) for rows in panels.values()]
    figure = _new_figure(0.6 + sum(heights))
    ratios = [len(rows) for rows in panels.values()]
    column = figure.subplots(len(panels), squeeze=False, height_ratios=ratios)[:, 0]
    for axes, (title, rows) in zip(column, panels.items(), strict=True):
        axes.set_title(title.capitalize(), loc="left")
        _name_rows(axes, rows)
    return figure, list(zip(column, panels.values(), strict=True))


def _leaderboard(rows: Rows, measure: str) -> Figure:
    figure = _new_figure(1 + _ROW_IN * len(rows))
    axes = figure.subplots()
    keys: dict[str, Any] = {}
    for y, row in enumerate(rows):
        if row["overall"] is None:
            low, high = row["progress"].percent_range
            keys["still possible"] = axes.barh(
                y, high - low, left=low, color="white", edgecolor=_GREY, hatch="////"
            )
            _write_beside(axes, y, "incomplete")
            continue
        words, colour = _BARS[row["kind"]]
        keys[words] = axes.barh(y, row["overall"], color=colour)
        _write_beside(axes, y, format_number(row["overall"]))
        if interval := row.get("interval"):
            (keys["95% interval"],) = axes.plot(interval, (y, y), "|-", color=_INK, clip_on=False)
    _name_rows(axes, rows)
    axes.set(xlim=(0, 100), xlabel=measure)
    axes.grid(axis="x")
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=len(keys))
    return figure


def _tasks(rows: Rows, table: dict[str, Any], measure: str) -> Figure:
    tasks = table["task_order"]
    figure = _new_figure(1.4 + _ROW_IN * len(rows))
    axes = figure.subplots()
    colours = LinearSegmentedColormap.from_list("share", ["white", _BLUE])
    for y, row in enumerate(rows):
        for x, task in enumerate(tasks):
            score = row["tasks"].get(task)
            share = (score or 0) / 100
            axes.barh(y, 0.96, 0.92, x - 0.48, color=colours(share))
            ink = "white" if share > 0.6 else _INK
            axes.text(x, y, format_number(score, 0), ha="center", va="center", color=ink)
    labels = [f"{_label(task)} ({table['task_questions'][task]})" for task in tasks]
    axes.set_xticks(range(len(tasks)), labels, rotation=35, ha="right", rotation_mode="anchor")
    _name_rows(axes, rows)
    axes.set_xlim(-0.5, len(tasks) - 0.5)
    axes.set_title(f"{measure} by task", loc="left")
    axes.tick_params(length=0)
    axes.set_frame_on(False)
    return figure


def _closed_book(panels: dict[str, Rows], measure: str) -> Figure:
    figure, drawn = _panels(panels)
    dots: dict[str, dict[str, Any]] = {
        "closed_book": {"label": "closed book", "color": _ORANGE, "markerfacecolor": "white"},
        "record": {"label": "with the record", "color": _BLUE, "markersize": 5},
    }
    for axes, rows in drawn:
        for y, row in enumerate(rows):
            closed, record = row["closed_book"], row["record"]
            if closed is None or record is None:
                _write_beside(axes, y, "not run")
            else:
                axes.plot((closed, record), (y, y), color=_GREY)
                _write_beside(axes, y, format_signed(record - closed))
        for setting, style in dots.items():
            scores = [math.nan if row[setting] is None else row[setting] for row in rows]
            axes.plot(scores, range(len(rows)), "o", clip_on=False, **style)
        axes.set_xlim(0, 100)
        axes.grid(axis="x")
    axes.set_xlabel(measure)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def _pairs(panels: dict[str, Rows]) -> Figure:
    figure, drawn = _panels(panels)
    for axes, rows in drawn:
        for y, row in enumerate(rows):
            left = 0
            for case, count in row["cases"].items():
                colour, ink = _CASE_COLOURS[case]
                axes.barh(y, count, left=left, color=colour, edgecolor=_GREY, linewidth=0.4)
                axes.text(left + count / 2, y, str(count), ha="center", va="center", color=ink)
                left += count
        axes.set(xlim=(0, left), xticks=[])
        axes.set_frame_on(False)
    met = {case for rows in panels.values() for row in rows for case in row["cases"]}
    keys = [
        Patch(facecolor=_CASE_COLOURS[case][0], edgecolor=_GREY, linewidth=0.4, label=words)
        for case, words in charts.CASES.items()
        if case in met
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=min(len(keys), 4))
    return figure


def _confidence(models: Rows) -> Figure:
    across = min(len(models), _MOST_PANELS_ACROSS)
    down = math.ceil(len(models) / across)
    figure = Figure((0.7 + 1.45 * max(across, 1.5), 0.5 + 1.7 * down), layout="constrained")
    for number, model in enumerate(models, start=1):
        axes = figure.add_subplot(down, across, number, aspect="equal")
        axes.plot((0, 100), (0, 100), color=_GREY, linewidth=0.8, zorder=0)
        for point in model["points"]:
            place = point["confidence"], point["accuracy"]
            axes.plot(*place, "o", markersize=1.8 * point["radius"], color=_BLUE, clip_on=False)
        title = _label(model["name"])
        if model["auroc"] is not None:
            title += f"\nAUROC {format_number(model['auroc'], 2)}"
        axes.set_title(title, size=8 if len(title) < 34 else 5, pad=8)
        axes.set(xlim=(0, 100), ylim=(0, 100), xticks=(0, 50, 100), yticks=(0, 50, 100))
    figure.supxlabel("stated confidence (%)", size=8)
    figure.supylabel("right runs (%)", size=8)
    return figure


def _cost(chart: charts.CostChart, measure: str) -> Figure:
    figure = _new_figure(3.8)
    axes = figure.subplots()
    for point in chart.points:
        axes.plot(point.x, point.score, "o", color=_BLUE, clip_on=False)
        axes.annotate(
            _label(point.name),
            (point.x, point.score),
            (point.x + 3, point.label_y),
            va="center",
            arrowprops={"arrowstyle": "-", "color": _GREY, "relpos": (0, 0.5), "shrinkB": 4},
            annotation_clip=False,
        )
    axes.set_xticks(list(chart.ticks.values()), list(chart.ticks))
    axes.set(xlim=(0, 100), ylim=(0, 100), ylabel=measure)
    axes.set_xlabel(f"{chart.unit} for one run (logarithmic scale)")
    axes.grid()
    return figure
