"""What `earthrecord suite list` prints."""

from collections.abc import Iterator

from earthrecord.errors import PrerequisiteError
from earthrecord.render.blocks import Block
from earthrecord.suites.registry import suite_names, suite_type
from earthrecord.suites.suite import AskedSuite
from earthrecord.suites.tool_suite import ToolSuite


def listing() -> Iterator[Block]:
    """Describe each suite in a paragraph, with its own options and their defaults."""
    for name in suite_names():
        try:
            suite_class = suite_type(name)
        except PrerequisiteError as error:
            yield f"{name}: {error}"
            continue
        does = "run and score" if issubclass(suite_class, AskedSuite | ToolSuite) else "score only"
        lines = [f"{name}: {suite_class.title} ({does})"]
        for key, field in suite_class.settings_type.model_fields.items():
            default = "..." if field.default is None else field.default
            description = " ".join((field.description or "").split())
            lines.append(f"  -O {key}={default}  {description}")
        yield "\n".join(lines)
