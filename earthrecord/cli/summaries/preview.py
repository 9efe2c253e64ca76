"""What `--dry-run` prints."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from earthrecord.engine.estimates import UNKNOWN, Range
from earthrecord.engine.preview import Part
from earthrecord.engine.status import spending
from earthrecord.render.blocks import Block, Table
from earthrecord.study import Preview
from earthrecord.support.formatting import format_dollars, format_duration, format_list, pluralize


def preview_summary(preview: Preview) -> Iterator[Block]:
    def totals(parts: list[Part]) -> tuple[str, str, str]:
        """Write the tokens, the cost and the time of the parts' runs to do."""
        left = [part.estimate or UNKNOWN for part in parts if part.to_do]
        return (
            _total([each.tokens for each in left], "{:,.0f}".format),
            _total([each.cost_usd for each in left], format_dollars),
            _total(
                [each.working_time_s for each in left],
                lambda seconds: format_duration(seconds / preview.at_once),
            ),
        )

    parts = preview.parts
    yield Table(
        ("model", "setting", "done", "to do", "tokens", "cost", "time"),
        [(p.model, p.setting, f"{p.done:,}", f"{p.to_do:,}", *totals([p])) for p in parts],
    )
    lines = [
        f"{pluralize(sum(part.to_do for part in parts), 'run')} to do, {preview.at_once} at once."
    ]
    if any(part.estimate for part in parts):
        _, cost, time = totals(parts)
        lines.append(f"Estimated: cost {cost}, time {time}.")
    if any(part.done for part in parts):
        lines.append(spending(preview.spent))
    if missing := preview.missing_views:
        lines.append(
            f"Missing: {pluralize(len(missing), 'view')} ({format_list(missing)}). "
            "`earthrecord download` fetches them."
        )
    yield "\n".join([*lines, *filter(None, [preview.sandbox_problem])])
    for paragraph in (preview.prices, [*_bases(parts), *preview.caveats], [preview.comparability]):
        if any(paragraph):
            yield "\n".join(paragraph)


def _bases(parts: list[Part]) -> Iterator[str]:
    """Say on what each estimate rests, once for all the models that share a basis."""
    models = defaultdict[tuple[str, str], list[str]](list)
    for part in parts:
        if part.estimate:
            models[part.setting, part.estimate.basis].append(part.model)
    for (setting, basis), names in models.items():
        yield f"The estimate for {format_list(names)} ({setting}) rests on {basis}."


def _total(values: list[Range | None], shown: Callable[[float], str]) -> str:
    known = [value for value in values if value]
    low, high = sum(value.low for value in known), sum(value.high for value in known)
    if len(known) < len(values):
        return f"over {shown(low)}" if low else "unknown"
    if low != high:  # more digits would claim what is not known
        low, high = float(f"{low:.2g}"), float(f"{high:.2g}")
    return " to ".join(dict.fromkeys([shown(low), shown(high)]))
