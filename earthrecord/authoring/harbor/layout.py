"""What every Harbor task of ours has: no network, and grading outside the agent's container."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from earthrecord.records.folder import file_name
from earthrecord.sandbox import Resources
from earthrecord.sandbox.spec import WORK

_OFFLINE = {"network_mode": "no-network"}


def task_config(
    name: str, metadata: Mapping[str, Any], artifact: str, agent_s: float, grading_s: float
) -> dict[str, Any]:
    """Make the content of task.toml. Only the path `artifact` passes from agent to grader."""
    resources = Resources()
    return {
        "schema_version": "1.4",
        "artifacts": [artifact],
        "task": {"name": f"earthrecord/{file_name(name).replace('+', '-')}"},
        "metadata": {"earthrecord": dict(metadata)},
        "agent": {"timeout_sec": agent_s},
        "verifier": {
            "timeout_sec": grading_s,
            "environment_mode": "separate",
            "environment": dict(_OFFLINE),
        },
        "environment": {
            "cpus": int(resources.cpus),
            "memory_mb": resources.memory_bytes >> 20,
            "storage_mb": resources.work_bytes >> 20,
            "gpus": 0,
            "workdir": WORK,
            **_OFFLINE,
        },
    }


def write_task(folder: Path, config: Mapping[str, Any], texts: Mapping[str, str]) -> None:
    """Write task.toml and the other texts, by their paths in the task. Scripts can be run."""
    write_texts(folder, {"task.toml": tomli_w.dumps(config), **texts})
    (folder / "environment").mkdir(exist_ok=True)


def write_texts(folder: Path, texts: Mapping[str, str]) -> None:
    for name, text in texts.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.rstrip() + "\n", "utf-8", errors="replace")
        path.chmod(0o755 if name.endswith(".sh") else 0o644)
