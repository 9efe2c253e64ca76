"""What `--dry-run` prints."""

from collections.abc import Callable, Iterator

from earthrecord.engine.status import spending
from earthrecord.render.blocks import Block, Table
from earthrecord.study import Preview
from earthrecord.support.formatting import format_dollars, format_duration, format_list, pluralize


def preview_summary(preview: Preview) -> Iterator[Block]:
    def duration(seconds: float) -> str:
        return format_duration(seconds / preview.at_once)

    parts = preview.parts
    yield Table(
        ("model", "setting", "done", "to do", "tokens", "cost", "time"),
        [
            (
                *(part.model, part.setting, f"{part.done:,}", f"{part.to_do:,}"),
                _total([part.tokens], "{:,.0f}".format),
                _total([part.cost_usd], format_dollars),
                _total([part.working_time_s], duration),
            )
            for part in parts
        ],
    )
    lines = [
        f"{pluralize(sum(part.to_do for part in parts), 'run')} to do, {preview.at_once} at once."
    ]
    if any(part.done for part in parts):
        cost = _total([part.cost_usd for part in parts], format_dollars)
        time = _total([part.working_time_s for part in parts], duration)
        lines.append(f"Projected from the finished runs: cost {cost}, time {time}.")
        lines.append(spending(preview.spent))
    else:
        lines.append("Cost and time can be projected once some runs exist.")
    if missing := preview.missing_views:
        lines.append(
            f"Missing: {pluralize(len(missing), 'view')} ({format_list(missing)}). "
            "`earthrecord download` fetches them."
        )
    yield "\n".join([*lines, *filter(None, [preview.sandbox_problem])])
    if preview.comparability:
        yield preview.comparability


def _total(values: list[float | None], shown: Callable[[float], str]) -> str:
    known = [value for value in values if value is not None]
    if len(known) == len(values):
        return shown(sum(known))
    return f"over {shown(sum(known))}" if sum(known) else "unknown"
