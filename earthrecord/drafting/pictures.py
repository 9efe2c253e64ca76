"""The chart and the maps that show a person what a question is about."""

import base64
import io
from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from PIL import Image

from earthrecord.drafting.arrays import Floats, mean_of_seen
from earthrecord.drafting.case import Case
from earthrecord.drafting.evidence import Answer, Chart, Line, Maps
from earthrecord.drafting.months import MONTH_OF_DAY
from earthrecord.drafting.panel import Panel
from earthrecord.drafting.points import DEGREES, Points, reproject_points
from earthrecord.drafting.reading import Reading, Source
from earthrecord.drafting.satellites import Preparation
from earthrecord.drafting.wording import fill_slots, format_years

_LEVELS = 32
_GROUND = ("#543005", "#bf812d", "#f6e8c3", "#7fbc41", "#00441b")
_WATER = ("#8c510a", "#f6e8c3", "#74add1", "#08306b")


def chart_of(panel: Panel) -> Chart:
    """Draw each satellite's series by itself, over the whole record."""
    template, case, years = panel.template, panel.case, panel.record.years
    lines = []
    for satellite in panel.satellites:
        source = Source(satellite.label, (satellite,), (), is_levelled=False)
        if template.uses_scenes:
            for period in case.periods:
                _, days, means = Reading(case, source, Preparation(), {}).scenes(period)
                month_of = MONTH_OF_DAY[days - 1]
                by_month = [mean_of_seen(means[month_of == month]) for month in range(1, 13)]
                label = f"{satellite.label}, {format_years(period)}"
                lines.append(_line(label, range(1, 13), np.array(by_month)))
            continue
        for name, plot in (case.compared_plots or {"": case.plot}).items():
            reading = Reading(replace(case, plot=plot), source, Preparation(), {})
            label = ", ".join(filter(None, (satellite.label, name)))
            lines.append(_line(label, years, template.charted(reading, years)))
    lines = [line for line in lines if line.x]
    if template.uses_scenes:
        return Chart(x_label="month", y_label=f"mean {case.index}", lines=lines, periods=[])
    return Chart(
        x_label="year",
        y_label=fill_slots(template.charted_label, case),
        lines=lines,
        periods=[(period[0], period[-1]) for period in case.periods],
    )


def _line(label: str, places: range, values: Floats) -> Line:
    seen = np.flatnonzero(~np.isnan(values))
    return Line(label=label, x=[places[at] for at in seen], y=values[seen].round(4).tolist())


def maps_of(panel: Panel, answer: Answer) -> Maps:
    """Map the index over the whole study area, before and after."""
    case, record = panel.case, panel.record
    satellites = [each for each in record.on_own_grid if each.has(case.index)]
    source = Source("all", (), satellites, is_levelled=False)
    reading = Reading(replace(case, plot=record.area), source, Preparation(), panel.trusted_until)
    images = {
        format_years(years): mean_of_seen(reading.images(years))
        for years in _before_and_after(case, answer)
    }
    values = np.concatenate(list(images.values()))
    values = values[~np.isnan(values)]
    low, high = np.percentile(values, (1, 99)).round(2) if len(values) else (0, 1)
    high = max(high, low + 0.1)
    colours = _WATER if case.index == "NDWI" else _GROUND

    site = record.area.site
    outlines = {"study area": _rings(record.outline.shape(), site)}
    for name, plot in (case.compared_plots or {"plot": case.plot}).items():
        if not plot.is_whole:
            outlines[name] = _rings(shapely.box(*plot.box), site)
    height, width = (-(-side // site.stride) for side in (site.grid.height, site.grid.width))
    rows, columns = (each[record.area.points] // site.stride for each in (site.rows, site.columns))
    pictures = {}
    for title, image in images.items():
        levels = np.zeros((height, width), "uint8")
        shares = np.clip((image - low) / (high - low), 0, 1)
        levels[rows, columns] = np.nan_to_num(1 + np.rint(shares * (_LEVELS - 1)))
        pictures[title] = _png(levels, colours)
    return Maps(
        images=pictures,
        width=width,
        height=height,
        quantity=fill_slots("{months} {index}", case),
        low=low,
        high=high,
        colours=list(colours),
        outlines=outlines,
    )


def _before_and_after(case: Case, answer: Answer) -> list[range]:
    if case.earlier or case.other_plot:
        return case.periods
    if year := case.year_of_the_event(answer):
        return [range(year - 3, year), range(year, year + 1)]
    third = max(1, min(5, len(case.years) // 3))
    return [case.years[:third], case.years[-third:]]


def _rings(shape: Any, site: Points) -> list[list[tuple[float, float]]]:
    """Trace a shape in degrees on the lattice of the points."""

    def on_the_lattice(degrees: Floats) -> Floats:
        x, y = reproject_points(DEGREES, site.grid.crs, degrees[:, 0], degrees[:, 1])
        return np.column_stack([each / site.stride for each in site.grid.column_and_row(x, y)])

    traced = shapely.transform(shape.segmentize(shape.length / 50), on_the_lattice).simplify(0.05)
    rings = shapely.get_rings(shapely.get_parts(traced))
    return [[(round(x, 2), round(y, 2)) for x, y in ring.coords] for ring in rings]


def _png(levels: Any, colours: tuple[str, ...]) -> str:
    """Encode levels from 1 as colours, and 0 as transparent."""
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in colours])
    places = np.linspace(0, len(colours) - 1, _LEVELS)
    palette = np.column_stack([np.interp(places, range(len(colours)), each) for each in stops.T])
    image = Image.fromarray(levels)
    image.putpalette(bytes(3) + palette.round().astype("uint8").tobytes())
    content = io.BytesIO()
    image.save(content, "PNG", transparency=0)
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()
