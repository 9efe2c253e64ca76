"""The items of a suite that has tools, as work for the engine."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from earthrecord.agent.job import Job
from earthrecord.agent.models import ModelEntry
from earthrecord.agent.served_tools import ServedTools
from earthrecord.errors import Fault, InputError, MissingDataError
from earthrecord.records import Conditions, Run, RunKey, RunLimits
from earthrecord.records.protocol import Protocol
from earthrecord.sandbox import SandboxSpec
from earthrecord.suites.judge import Judge
from earthrecord.suites.registry import download_instructions
from earthrecord.suites.suite import Item
from earthrecord.suites.tool_suite import ToolSuite
from earthrecord.suites.work import ItemWork
from earthrecord.support.fingerprints import files_below, fingerprint_paths
from earthrecord.support.formatting import format_list, pluralize
from earthrecord.support.tar_files import stays_inside

# The suite limits the turns. One turn may have a hundred calls, each answered by a message.
_LIMITS = RunLimits(messages=100_000)
_WHOLE_FILE_BYTES = 1 << 24
_MOST_IDS_NAMED = 20


class ToolWork(ItemWork):
    """One run in a sandbox for each item, with the tools of the suite's servers."""

    unit = "runs"
    suite: ToolSuite[Any, Any]

    def __init__(
        self, name: str, suite: ToolSuite[Any, Any], items: Sequence[Item], judge: Judge | None
    ) -> None:
        variant = suite.variant()
        super().__init__(f"{name}-{variant}" if variant else name, suite, items, judge)
        self.served_tools = self._tools_with(self._tool_files)

    def job(self, key: RunKey, sandbox: SandboxSpec | None) -> Job:
        item = self.items[key.question]
        try:
            tools = self._tools_with(self._tool_files | self._item_files(item))
        except OSError as error:  # the other items go on
            raise Fault(f"Its data cannot be read: {error}") from error
        if sandbox:
            sandbox = tools.added_to(sandbox, self.suite.folder)
        brief = self._brief(item)
        return Job(key=key, brief=brief, limits=_LIMITS, sandbox=sandbox, served_tools=tools)

    def protocol(self, model: ModelEntry, conditions: Conditions | None) -> Protocol:
        tools, folder = self._tools_with({}), self.suite.folder
        return {
            **super().protocol(model, conditions),
            "tool servers": [server.model_dump(mode="json") for server in tools.servers],
            "tool files": fingerprint_paths(folder, self._tool_files.values(), _WHOLE_FILE_BYTES),
            "tool packages": tools.package_set.sha256 if tools.package_set else None,
            "turn limit": tools.max_turns,
        }

    def check_ready(self, missing: Collection[RunKey]) -> None:
        if problem := self.missing_data(missing):
            raise MissingDataError(
                f"{problem} Nothing was asked. {download_instructions(self.suite)}"
            )
        super().check_ready(missing)

    def missing_data(self, missing: Collection[RunKey]) -> str | None:
        ids = [key.question for key in missing if not self._has_data(self.items[key.question])]
        if not ids:
            return None
        example = next(iter(self.suite.item_files(self.items[ids[0]]).values()))
        return (
            f"The data of {pluralize(len(ids), 'item')} are missing, such as {example}: "
            f"{format_list(ids, _MOST_IDS_NAMED)}."
        )

    def row_of(self, run: Run) -> dict[str, Any]:
        text = (run.answer or {}).get("text", "")
        return self.suite.read_run(self.items[run.question], text, run.calls or ())

    def notes(self, runs: Iterable[Run]) -> list[str]:
        offered = {name for run in runs for name in run.offered_tools or ()}
        return self.suite.run_notes(list(self.items.values()), offered) if offered else []

    def _inputs_sha256(self, item: Item) -> str | None:
        if not self._has_data(item):
            return None
        return fingerprint_paths(self.suite.folder, self._item_files(item).values())

    def _has_data(self, item: Item) -> bool:
        paths = self.suite.item_files(item).values()
        return all(path.exists() and any(files_below(path)) for path in paths)

    def _tools_with(self, files: Mapping[str, str]) -> ServedTools:
        suite = self.suite
        return ServedTools(
            servers=tuple(suite.servers()),
            packages=suite.packages,
            files=files,
            files_sha256=fingerprint_paths(suite.folder, files.values()),
            max_turns=suite.max_turns,
        )

    @cached_property
    def _tool_files(self) -> dict[str, str]:
        files = self.suite.tool_files()
        if absent := [path for path in files.values() if not path.exists()]:
            raise MissingDataError(f"{absent[0]} is missing. {download_instructions(self.suite)}")
        return dict(self._from_data_folder(files))

    def _item_files(self, item: Item) -> dict[str, str]:
        return dict(self._from_data_folder(self.suite.item_files(item)))

    def _from_data_folder(self, files: Mapping[str, Path]) -> Iterator[tuple[str, str]]:
        """Make the host's paths relative, since a worker has a data folder of its own."""
        folder = self.suite.folder
        for target, path in files.items():
            inner = path.relative_to(folder) if path.is_relative_to(folder) else Path()
            if not (
                stays_inside(PurePosixPath(inner))
                and stays_inside(PurePosixPath(target.lstrip("/")))
            ):
                raise InputError(f"Only a part of {folder} can be shown, not {path} at {target}.")
            yield target, str(inner)
