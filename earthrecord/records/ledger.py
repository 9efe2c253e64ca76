"""What has been spent, request by request: a killed run costs money and leaves no record."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from earthrecord.errors import InputError
from earthrecord.records.folder import StudyFolder
from earthrecord.records.run import RunKey, Tokens, timestamp

_KEY_NAMES = ("model", "setting", "version", "question", "pass")


class Spending(NamedTuple):
    key: RunKey
    tokens: Tokens
    cost_usd: float | None
    other_model: str | None = None
    """Set if the run's agent called a model that is not the run's."""


class Ledger:
    """Each process appends to a file of its own, since appends can collide on network disks."""

    def __init__(self, study: StudyFolder) -> None:
        self._folder = study.path / "spending"
        self._own = self._folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(4)}.jsonl"
        self._read_up_to: dict[str, int] = {}

    def add(self, spending: Spending) -> None:
        line = {
            **dict(zip(_KEY_NAMES, spending.key, strict=True)),
            "tokens": spending.tokens._asdict(),
            "cost_usd": spending.cost_usd,
            "other_model": spending.other_model,
            "at": timestamp(),
        }
        self._folder.mkdir(exist_ok=True)
        with self._own.open("a", encoding="ascii") as file:
            file.write(json.dumps(line) + "\n")

    def news(self) -> Iterator[Spending]:
        """What any process has added since the last call."""
        names = []
        with suppress(FileNotFoundError):
            names = sorted(
                n for n in os.listdir(self._folder) if n.endswith(".jsonl") and n[0] != "."
            )
        for name in names:
            with (self._folder / name).open("rb") as file:
                file.seek(self._read_up_to.setdefault(name, 0))
                # A line without its end is being written, or was torn by a kill.
                for line in (line for line in file if line.endswith(b"\n")):
                    self._read_up_to[name] += len(line)
                    yield self._parse(line, name)

    def _parse(self, text: bytes, name: str) -> Spending:
        try:
            line = json.loads(text)
            key = RunKey(*(line[field] for field in _KEY_NAMES))
            return Spending(key, Tokens(**line["tokens"]), line["cost_usd"], line["other_model"])
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{self._folder / name} has a damaged line ({text[:60]!r}). Remove that line."
            ) from None
