"""A task folder, in Harbor's format."""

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
AGENT_DATA_FOLDER = "environment/data"
TESTS_FOLDER = "tests"
"""Holds the validation and test splits, which the agent never sees."""
RULES_FILE = "metric.json"
ENTRY_FILE = "predict.py"

_LARGEST_CONFIG_BYTES = 1_000_000


class TaskInfo(BaseModel):
    """Our part of `[metadata]` in task.toml."""

    format: int
    name: str
    samples: dict[str, int]
    data_sha256: str
    synthetic: bool = False
    max_calls: int | None = Field(default=None, ge=0)
    layout: str | None = None
    seed: int | None = None
    few: int | None = None
    encoder: str | None = None
    """A task that has one is run in the deep-learning environment."""
    drawn_splits: list[str] = []
    """The held-out splits that the dataset did not have."""
    notes: list[str] = []
    """What a reader of the task's scores must know."""


class _Metadata(BaseModel):
    earthrecord: TaskInfo


class _Stage(BaseModel):
    timeout_sec: float = Field(ge=1, allow_inf_nan=False)


class _Environment(BaseModel):
    cpus: float = Field(default=4, gt=0)
    memory_mb: int = Field(default=24 << 10, ge=64)
    storage_mb: int = Field(default=50 << 10, ge=1)
    gpus: int = Field(default=0, ge=0)
    docker_image: str | None = None


class TaskConfig(BaseModel):
    """What we read of task.toml."""

    metadata: _Metadata
    agent: _Stage
    verifier: _Stage
    environment: _Environment = _Environment()


@dataclass(frozen=True)
class Task:
    """A task: its folder, its limits, its metric, and the instruction that the agent gets."""

    folder: Path
    config: TaskConfig
    rules: Rules
    instruction: str

    @classmethod
    def load(cls, folder: StrPath) -> "Task":
        """Read and check a task's folder."""
        path = Path(folder, "task.toml")
        if not path.is_file():
            raise MissingDataError(
                f"{folder} has no task.toml. `earthrecord verifier make` writes a task."
            )
        try:
            document = tomllib.loads(read_text(path, _LARGEST_CONFIG_BYTES))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{path}: not valid TOML ({error}).") from None
        config = validated(TaskConfig, document, str(path))
        if config.metadata.earthrecord.format != FORMAT_VERSION:
            raise PrerequisiteError(
                f"{path} does not state format {FORMAT_VERSION}, the one that this earthrecord "
                "reads. If a newer release wrote it, upgrade earthrecord."
            )
        instruction = read_text(path.with_name("instruction.md")).strip()
        return cls(path.parent, config, read_rules(path.parent / TESTS_FOLDER), instruction)

    @property
    def facts(self) -> TaskInfo:
        """The task's name, the sizes of its splits, and the hash of its data."""
        return self.config.metadata.earthrecord

    @property
    def harness(self) -> Path:
        """The folder with all that the agent sees."""
        return self.folder / AGENT_DATA_FOLDER

    def checked_identity(self) -> str:
        """Identify the data by two hashes: one from when the task was made, and one from now.

        The second covers the held-out labels' content, and the other files' names and sizes.

        Raises:
            InputError: A held-out split has lost or gained samples.
        """
        checksums = {}
        for part in (
            AGENT_DATA_FOLDER,
            f"{TESTS_FOLDER}/validation/inputs",
            f"{TESTS_FOLDER}/test/inputs",
        ):
            if not (self.folder / part).is_dir():
                continue
            for name, status in scan(self.folder / part).items():
                is_hidden = "/." in f"/{name}"
                if not is_hidden and "__pycache__" not in name:
                    checksums[f"{part}/{name}"] = Checksum(status.st_size, "")
        for split in ("validation", "test"):
            labels = self.folder / TESTS_FOLDER / split / "labels"
            for name, checksum in hash_files(labels, self._label_names(split)):
                checksums[f"{split}/{name}"] = checksum
        return f"{self.facts.data_sha256[:16]}, now {digest(checksums)[:16]}"

    def _label_names(self, split: str) -> list[str]:
        """List a held-out split's labels. Raise if its number of samples has changed."""
        folder = self.folder / TESTS_FOLDER / split
        inputs, labels = folder / "inputs", folder / "labels"
        if inputs.is_dir() and labels.is_dir():
            names = [name for name in scan(labels) if not name.startswith(".")]
            if len(names) == len(list(inputs.glob("[!.]*"))) == self.facts.samples.get(split):
                return names
        raise InputError(f"{folder} has lost or gained samples. Make the task again.")


def read_rules(tests_folder: Path) -> Rules:
    """Read the rules of a task's metric."""
    return validated(Rules, read_json(tests_folder / RULES_FILE), str(tests_folder / RULES_FILE))
