"""The seam between a study and the machines that do its runs."""

from collections.abc import Callable
from dataclasses import dataclass

from earthrecord.engine.feed import StudyFeed
from earthrecord.engine.schedule import Schedule
from earthrecord.records import Conditions


@dataclass(frozen=True)
class Executor:
    """This machine or a cluster, ready to run. No model has been asked anything yet."""

    schedule: Schedule
    conditions: Conditions | None
    """Of the sandbox that was tried. None if the runs need none."""
    run: Callable[[StudyFeed], None]
    """Does the feed's runs, and returns when it is spent or stopped."""
