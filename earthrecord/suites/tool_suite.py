"""The class that a suite extends if its model works with the tools of MCP servers."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from earthrecord.agent.served_tools import ToolServer
from earthrecord.records.run import ToolCall
from earthrecord.suites.suite import ItemType, SettingsType, Suite


class ToolSuite(Suite[ItemType, SettingsType]):
    """A suite whose model calls tools until it gives a reply without a call.

    Each item gets a fresh offline sandbox, in which the servers see only `tool_files` and that
    item's `item_files`, read-only. Both map a path in the sandbox, absolute or from the servers'
    working folder, to a file or folder in the data folder.
    """

    generate: ClassVar[Mapping[str, Any]] = {"temperature": 0}
    asking_settings: ClassVar[tuple[str, ...]] = ()
    """The settings that change what the model sees. Others can change without asking again."""
    packages: ClassVar[tuple[str, ...]] = ()
    """What the servers need from conda-forge, such as `mcp ==1.28.1`. It is first on PATH."""
    max_turns: ClassVar[int] = 25
    """The most replies of the model to one item."""

    @abstractmethod
    def servers(self) -> Sequence[ToolServer]:
        """List the MCP servers whose tools the model is given."""

    @abstractmethod
    def tool_files(self) -> Mapping[str, Path]:
        """Name the servers' own files. They must not change within a study."""

    @abstractmethod
    def item_files(self, item: ItemType) -> Mapping[str, Path]:
        """Name an item's data. All must exist before the first request."""

    @abstractmethod
    def prompt(self, item: ItemType) -> str:
        """Write the one message that the model is sent."""

    @abstractmethod
    def read_run(self, item: ItemType, text: str, calls: Sequence[ToolCall]) -> dict[str, Any]:
        """Turn the last reply and the calls into a row of predictions, without the id.

        The text is empty if the run met a limit.
        """

    def variant(self) -> str | None:
        """Name the settings' way of asking, if a study can hold several side by side."""
        return None

    def run_notes(self, items: Sequence[ItemType], offered_tools: Collection[str]) -> list[str]:
        """Say what a reader must know of figures that come from a run here."""
        return []
