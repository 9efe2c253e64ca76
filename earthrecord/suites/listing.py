"""What `earthrecord suite list` prints."""

from collections.abc import Iterator

from earthrecord.errors import PrerequisiteError
from earthrecord.render.blocks import Block
from earthrecord.suites.registry import suite_names, suite_type
from earthrecord.suites.suite import AskedSuite


def listing() -> Iterator[Block]:
    for name in suite_names():
        try:
            kind = suite_type(name)
        except PrerequisiteError as error:
            yield f"{name}: {error}"
            continue
        does = "run and score" if issubclass(kind, AskedSuite) else "score only"
        lines = [f"{name}: {kind.title} ({does})"]
        for key, field in kind.settings_type.model_fields.items():
            default = "..." if field.default is None else field.default
            lines.append(f"  -O {key}={default}  {' '.join((field.description or '').split())}")
        yield "\n".join(lines)
