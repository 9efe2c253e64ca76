"""What Podman needs beyond the sandbox contract. `make test-real` runs both on it."""

import os
from pathlib import Path

import pytest

from earthrecord.sandbox import SandboxSpec, start_sandbox
from earthrecord.sandbox.backends.docker_engine import engine

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(
        "EARTHRECORD_TEST_PODMAN_LOG" not in os.environ, reason="run `make test-real`"
    ),
]


def test_a_container_is_removed_without_waiting_for_it_to_stop():
    assert engine().is_podman
    before = engine().api.containers(all=True), engine().api.volumes()["Volumes"]
    start_sandbox(SandboxSpec(backend="docker")).close()
    assert "resorting to SIGKILL" not in Path(os.environ["EARTHRECORD_TEST_PODMAN_LOG"]).read_text()
    assert (engine().api.containers(all=True), engine().api.volumes()["Volumes"]) == before
