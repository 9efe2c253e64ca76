"""A suite's items, as work for the engine."""

import base64
import hashlib
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from earthrecord.agent.job import Brief, Job
from earthrecord.agent.models import ModelEntry
from earthrecord.engine.work import Work, model_protocol
from earthrecord.errors import Fault, MissingDataError
from earthrecord.rasters.stretching import as_8_bit_png, is_16_bit_png
from earthrecord.records import Conditions, Run, RunKey
from earthrecord.records.protocol import Protocol
from earthrecord.sandbox import SandboxSpec
from earthrecord.suites.judge import Judge
from earthrecord.suites.registry import download_instructions
from earthrecord.suites.suite import AskedSuite, Item
from earthrecord.suites.tool_suite import ToolSuite
from earthrecord.support.fingerprints import fingerprint_file
from earthrecord.support.formatting import pluralize

_FINGERPRINT_BYTES = 1 << 16


class ItemWork(Work):
    """One run for each item of a suite."""

    def __init__(
        self,
        setting: str,
        suite: AskedSuite[Any, Any] | ToolSuite[Any, Any],
        items: Sequence[Item],
        judge: Judge | None,
    ) -> None:
        self.suite = suite
        self.items = {item.id: item for item in items}
        self._setting = setting
        self._judge = judge

    def keys(self, model: ModelEntry) -> Iterable[RunKey]:
        return (RunKey(model.id, self._setting, "original", item_id, 1) for item_id in self.items)

    def protocol(self, model: ModelEntry, conditions: Conditions | None) -> Protocol:
        suite = self.suite
        asking = suite.settings.model_dump(mode="json", include=set(suite.asking_settings))
        return model_protocol(model) | {f"option {key}": value for key, value in asking.items()}

    def changed_inputs(self, runs: Iterable[Run]) -> Iterator[str]:
        for run in runs:
            item = self.items.get(run.question)
            if item is None or run.setting != self._setting:  # the model may be the judge too
                continue
            has_same_prompt = run.question_sha256 == self._brief(item).question_sha256
            if not has_same_prompt or self._inputs_sha256(item) not in (None, run.view_sha256):
                yield f"item {item.id}: its prompt or its images have changed"

    def check_ready(self, missing: Collection[RunKey]) -> None:
        for key in missing:
            self._brief(self.items[key.question])  # its wording may come from a file
        if self._judge:
            self._judge.check()

    def record_fields(self, run: Run) -> dict[str, object]:
        return {"view_sha256": self._inputs_sha256(self.items[run.question])}

    def missing_data(self, missing: Collection[RunKey]) -> str | None:
        """Say which of these runs lack their data, where a preview should tell."""
        return None

    def notes(self, runs: Iterable[Run]) -> list[str]:
        """Say what a reader must know of the figures from these runs."""
        return []

    @abstractmethod
    def row_of(self, run: Run) -> dict[str, Any]:
        """Turn a run into a row of the suite's predictions, without the id."""

    def _brief(self, item: Item) -> Brief:
        """Write an item's message, without its images."""
        text = self.suite.prompt(item)
        return Brief(system_prompt="", user_message=text, tools=(), answer_schema=None)

    @abstractmethod
    def _inputs_sha256(self, item: Item) -> str | None:
        """Hash an item's files. None if one is gone, as it may be once its reply is there."""


class ReplyWork(ItemWork):
    """One request for each item, with no tools and no sandbox."""

    unit = "replies"
    suite: AskedSuite[Any, Any]

    def __init__(
        self, name: str, suite: AskedSuite[Any, Any], items: Sequence[Item], judge: Judge | None
    ) -> None:
        super().__init__(name, suite, items, judge)
        self._fingerprints: dict[Path, bytes] = {}

    def job(self, key: RunKey, sandbox: SandboxSpec | None) -> Job:
        item = self.items[key.question]
        try:
            images = tuple(map(_data_url, self.suite.render(item)))
        except (OSError, ValueError) as error:  # the other items go on
            raise Fault(f"Its image cannot be read: {error}") from error
        return Job(key=key, brief=self._brief(item).model_copy(update={"images": images}))

    def check_ready(self, missing: Collection[RunKey]) -> None:
        items = [self.items[key.question] for key in missing]
        files = {path for item in items for path in self.suite.image_files(item)}
        if not all(path.is_file() for path in files):
            self.suite.fetch_inputs(items, None)
        if absent := sorted(path for path in files if not path.is_file()):
            raise MissingDataError(
                f"{len(absent):,} of {pluralize(len(files), 'image file')} are missing, such as "
                f"{absent[0]}. Nothing was asked. {download_instructions(self.suite)}"
            )
        super().check_ready(missing)

    def row_of(self, run: Run) -> dict[str, Any]:
        return self.suite.read_reply(self.items[run.question], (run.answer or {}).get("text", ""))

    def _inputs_sha256(self, item: Item) -> str | None:
        try:
            fingerprints = map(self._fingerprint, self.suite.image_files(item))
            return hashlib.sha256(b"".join(fingerprints)).hexdigest()
        except OSError:
            return None

    def _fingerprint(self, path: Path) -> bytes:
        if path not in self._fingerprints:  # many items share an image
            self._fingerprints[path] = fingerprint_file(path, _FINGERPRINT_BYTES)
        return self._fingerprints[path]


def _data_url(image: bytes) -> str:
    """Wrap a PNG or JPEG image as the URL that a request carries."""
    if not image.startswith((b"\x89PNG", b"\xff\xd8")):
        raise ValueError("it is neither PNG nor JPEG")
    if is_16_bit_png(image):
        image = as_8_bit_png(image)
    kind = "png" if image.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
