"""What a run's score means beside the starter's, the published ones and those with more labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from earthrecord.verifier.result import VerifierResult
from earthrecord.verifier.task import TESTS_FOLDER, Task
from earthrecord.views.checksums import Checksum, digest, hash_files, scan, without_clutter


class Published(NamedTuple):
    """A benchmark's best published score, and the size of the split that it is for."""

    score: float
    test_samples: int


PUBLISHED = {
    "openearthmap": Published(67.5, 500),
    "bright": Published(68.9, 878),
    "hrsid": Published(63.9, 1962),
    "pastis": Published(67.1, 496),
    "open-canopy": Published(2.52, 13_675),
}
"""As RSI4EO's paper lists them."""


@dataclass(frozen=True, eq=False)
class Row:
    """One run, among others."""

    result: VerifierResult
    dataset: str
    """The first task that has the same test split and metric."""
    with_most_labels: VerifierResult | None
    """The same model's run on that dataset with the most labels, if they are more than here."""

    @property
    def task_name(self) -> str:
        return self.result.task.facts.name

    @property
    def name(self) -> str:
        return f"{self.result.model} on {self.task_name}"

    @property
    def labels(self) -> int:
        return _labels(self.result)

    @property
    def published(self) -> float | None:
        return published_score(self.result.task)

    @property
    def gain_over_starter(self) -> float | None:
        """By how much the test score is better than the starter's."""
        own, starter = self.result.test_score, self.result.starter_score
        if own is None or starter is None:
            return None
        return self.result.task.rules.sign * (own - starter)

    @property
    def few_label_share(self) -> float | None:
        """The test score in percent of that with the most labels, and for an error the inverse."""
        few = self.result.test_score
        full = self.with_most_labels.test_score if self.with_most_labels else None
        if few is None or full is None:
            return None
        part, whole = (few, full) if self.result.task.rules.sign > 0 else (full, few)
        return 100 * part / whole if whole else None


def rows_of(results: Sequence[VerifierResult]) -> Iterator[Row]:
    """Relate each run to those on the same test split."""
    tasks = {result.task.facts.name: result.task for result in results}
    first_with: dict[str, str] = {}
    datasets = {
        name: first_with.setdefault(_test_identity(task), name) if len(tasks) > 1 else name
        for name, task in tasks.items()
    }
    for result in results:
        dataset = datasets[result.task.facts.name]
        with_more = [
            other
            for other in results
            if other.model == result.model
            and datasets[other.task.facts.name] == dataset
            and _labels(other) > _labels(result)
        ]
        yield Row(result, dataset, max(with_more, key=_labels, default=None))


def published_score(task: Task) -> float | None:
    """Give the best published score, unless the task's test split is clearly another."""
    published = PUBLISHED.get(task.rules.name)
    if not published or "test" in task.facts.drawn_splits:
        return None
    return published.score if task.facts.samples["test"] == published.test_samples else None


def _labels(result: VerifierResult) -> int:
    return result.task.facts.samples["train"]


def _test_identity(task: Task) -> str:
    """Hash the metric, the test labels, and the names and sizes of their inputs."""
    folder = task.folder / TESTS_FOLDER / "test"
    files = without_clutter(scan(folder))
    checksums = {name: Checksum(status.st_size, "") for name, status in files.items()}
    checksums.update(hash_files(folder, [name for name in files if name.startswith("labels/")]))
    return task.rules.model_dump_json(exclude={"convention"}) + digest(checksums)
