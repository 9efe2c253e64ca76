"""What has been spent, request by request: a killed run costs money and leaves no record."""

import json
import os
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, NamedTuple

from pydantic import AwareDatetime, Field

from earthrecord.errors import InputError
from earthrecord.records.folder import StudyFolder
from earthrecord.records.run import Keyed, RunKey, Tokens, timestamp
from earthrecord.support.files import check_is_file

_Count = Annotated[int, Field(ge=0, strict=True)]


class Spending(NamedTuple):
    key: RunKey
    tokens: Tokens
    cost_usd: float | None
    other_model: str | None = None
    """Set if the run's agent called a model that is not the run's."""
    cache_write_1h_tokens: int = 0
    """The part of the cache writes that is kept for an hour, and costs more."""
    at: datetime | None = None
    """When it was entered, in UTC. Set only on what is read from the ledger."""

    @property
    def is_known(self) -> bool:
        """False if the provider reported no usage, or zeros."""
        return any(self.tokens) or self.cost_usd is not None


class _Line(Keyed, frozen=True):
    tokens: dict[str, _Count]
    cache_write_1h_tokens: _Count = 0
    cost_usd: Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)] | None
    other_model: str | None
    at: AwareDatetime | None = None


class Ledger:
    """Each process appends to a file of its own, since appends can collide on network disks."""

    def __init__(self, study: StudyFolder) -> None:
        self._folder = study.path / "spending"
        self._own = self._folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(4)}.jsonl"
        self._bytes_read, self._lines_read = Counter[str](), Counter[str]()

    def add(self, spending: Spending) -> None:
        line = _Line(
            **spending.key._asdict(),
            tokens=spending.tokens._asdict(),
            cache_write_1h_tokens=spending.cache_write_1h_tokens,
            cost_usd=spending.cost_usd,
            other_model=spending.other_model,
        )
        self._folder.mkdir(exist_ok=True)
        size_bytes = self._own.stat().st_size if self._own.exists() else 0
        try:
            with self._own.open("a", encoding="ascii") as file:
                file.write(json.dumps(line.model_dump() | {"at": timestamp()}) + "\n")
        except OSError:
            with suppress(OSError):  # or half a line would spoil the next
                os.truncate(self._own, size_bytes)
            raise

    def news(self) -> Iterator[Spending]:
        """Read what other processes, past or present, have added since the last call."""
        names: list[str] = []
        with suppress(FileNotFoundError):
            names = sorted(os.listdir(self._folder))
        for name in names:
            if name.endswith(".jsonl") and not name.startswith(".") and name != self._own.name:
                yield from self._news_in(name)

    def _news_in(self, name: str) -> Iterator[Spending]:
        check_is_file(self._folder / name)
        with (self._folder / name).open("rb") as file:
            file.seek(self._bytes_read[name])
            for line in file:
                if not line.endswith(b"\n"):  # it is being written, or was torn by a kill
                    return
                spending = self._parse(line, name) if line.strip() else None
                self._bytes_read[name] += len(line)
                self._lines_read[name] += 1
                if spending:
                    yield spending

    def _parse(self, text: bytes, name: str) -> Spending:
        try:
            line = _Line.model_validate(json.loads(text))
            tokens = Tokens(**line.tokens)
        except (ValueError, TypeError):
            shown = text.decode(errors="replace").strip()[:240]
            raise InputError(
                f"{self._folder / name}, line {self._lines_read[name] + 1}, is damaged, so what "
                f"the study has spent is not known:\n  {shown}\nMend or remove that line. The "
                "study's records make up for the lines of finished attempts."
            ) from None
        at = line.at and line.at.astimezone(UTC)
        return Spending(
            line.key, tokens, line.cost_usd, line.other_model, line.cache_write_1h_tokens, at
        )
