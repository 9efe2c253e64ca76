"""A task folder, in Harbor's format. docs/verifier-tasks.md describes it."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field

from earthrecord.errors import InputError, MissingDataError, PrerequisiteError
from earthrecord.support.files import StrPath
from earthrecord.support.text import read_json, read_text, validated
from earthrecord.verifier.metrics import Rules
from earthrecord.views.checksums import Checksum, digest, hash_files, scan

FORMAT_VERSION = 1
HARNESS = "environment/data"
SEALED = "tests"
RULES_FILE = "metric.json"
ENTRY_FILE = "predict.py"

_LARGEST_CONFIG_BYTES = 1_000_000


class Facts(BaseModel):
    """Our part of `[metadata]`."""

    format: int
    name: str
    samples: dict[str, int]
    data_sha256: str
    synthetic: bool = False
    max_calls: int | None = Field(default=None, ge=0)


class _Metadata(BaseModel):
    earthrecord: Facts


class _Stage(BaseModel):
    timeout_sec: float = Field(ge=1, allow_inf_nan=False)


class _Environment(BaseModel):
    cpus: float = Field(default=4, gt=0)
    memory_mb: int = Field(default=24 << 10, ge=64)
    storage_mb: int = Field(default=50 << 10, ge=1)
    gpus: int = Field(default=0, ge=0)
    docker_image: str | None = None


class Config(BaseModel):
    metadata: _Metadata
    agent: _Stage
    verifier: _Stage
    environment: _Environment = _Environment()


@dataclass(frozen=True)
class Task:
    folder: Path
    config: Config
    rules: Rules
    instruction: str

    @classmethod
    def load(cls, folder: StrPath) -> "Task":
        path = Path(folder, "task.toml")
        if not path.is_file():
            raise MissingDataError(
                f"{folder} has no task.toml. `earthrecord verifier make` writes a task."
            )
        try:
            document = tomllib.loads(read_text(path, _LARGEST_CONFIG_BYTES))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{path}: not valid TOML ({error}).") from None
        config = validated(Config, document, str(path))
        if config.metadata.earthrecord.format != FORMAT_VERSION:
            raise PrerequisiteError(
                f"{path} does not state format {FORMAT_VERSION}, the one that this earthrecord "
                "reads. If a newer release wrote it, upgrade earthrecord."
            )
        instruction = read_text(path.with_name("instruction.md")).strip()
        return cls(path.parent, config, read_rules(path.parent / SEALED), instruction)

    @property
    def facts(self) -> Facts:
        return self.config.metadata.earthrecord

    @property
    def harness(self) -> Path:
        """All that the agent sees."""
        return self.folder / HARNESS

    def checked_identity(self) -> str:
        """Hashes of the data as made, and now: of the labels, and of the other files' sizes."""
        parts = (HARNESS, f"{SEALED}/validation/inputs", f"{SEALED}/test/inputs")
        labels = {
            f"{part}/{name}": Checksum(state.st_size, "")
            for part in parts
            for name, state in (
                scan(self.folder / part) if (self.folder / part).is_dir() else {}
            ).items()
            if "/." not in f"/{name}" and "__pycache__" not in name
        }
        for split in ("validation", "test"):
            inputs, own = (self.folder / SEALED / split / part for part in ("inputs", "labels"))
            if not (inputs.is_dir() and own.is_dir()) or {
                len(list(inputs.glob("[!.]*"))),
                len(names := [name for name in scan(own) if name[0] != "."]),
            } != {self.facts.samples.get(split)}:
                raise InputError(f"{own.parent} has lost or gained samples. Make the task again.")
            labels |= {f"{split}/{name}": entry for name, entry in hash_files(own, names)}
        return f"{self.facts.data_sha256[:16]}, now {digest(labels)[:16]}"


def read_rules(sealed: Path) -> Rules:
    return validated(Rules, read_json(sealed / RULES_FILE), str(sealed / RULES_FILE))
