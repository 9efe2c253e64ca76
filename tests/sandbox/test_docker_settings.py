"""Whatever is wrong with Docker's settings is explained, and `auto` goes on to the next backend."""

import json
import os

import pytest

from earthrecord.errors import PrerequisiteError
from earthrecord.sandbox import SandboxSpec, choose_sandbox
from earthrecord.sandbox.backends.docker_engine import Engine
from earthrecord.sandbox.upkeep import build_sandbox
from support.command import earthrecord

FAILING = "#!/bin/sh\necho 'the keychain is locked'; exit 1\n"
BABBLING = "#!/bin/sh\necho 'not JSON'\n"


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.delenv("DOCKER_CONTEXT", raising=False)
    return tmp_path / "config.json"


@pytest.fixture
def passed_over(require_backend, data_dir):
    """Why `auto` did not take Docker."""
    require_backend("bubblewrap")

    def passed_over():
        said = earthrecord("sandbox", "shell", "q-1", "--data-dir", data_dir, "-c", "true").stderr
        assert "Sandbox: bubblewrap" in said
        assert "Warning" not in said
        return said.partition("Passed over docker:")[2]

    return passed_over


@pytest.mark.parametrize(
    ("settings", "helper", "cause"),
    [
        ({"credsStore": "test"}, None, "docker-credential-test not installed"),
        ({"credsStore": "test"}, FAILING, "the keychain is locked"),
        ({"credsStore": "test"}, BABBLING, "Expecting value"),
        ({"credHelpers": {"registry.invalid": "test"}}, FAILING, "the keychain is locked"),
    ],
    ids=["missing", "failing", "babbling", "of one registry"],
)
def test_a_broken_credential_helper(
    require_backend, config, tmp_path, monkeypatch, capsys, settings, helper, cause
):
    require_backend("docker")
    require_backend("bubblewrap")
    config.write_text(json.dumps(settings))
    if helper:
        (tmp_path / "docker-credential-test").write_text(helper)
        (tmp_path / "docker-credential-test").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    # A first use: the settings are read afresh, and the image has yet to be built.
    monkeypatch.setattr("earthrecord.sandbox.backends.docker_engine.engine", Engine)
    monkeypatch.setattr("earthrecord.sandbox.choice.image_tag", lambda: "not-built-yet")

    assert choose_sandbox(SandboxSpec(backend="auto")).spec.backend == "bubblewrap"
    with pytest.raises(PrerequisiteError) as caught:
        build_sandbox("docker")
    for said in (capsys.readouterr().err, str(caught.value)):
        for part in ("credential helper", cause, "`credsStore`", str(config)):
            assert part in said


@pytest.mark.parametrize(
    "settings",
    [["a list"], {"auths": {"registry.invalid": {"auth": "?"}}}, {"auths": 1}, {"proxies": 1}],
    ids=json.dumps,
)
def test_a_damaged_config_file(passed_over, config, tmp_path, monkeypatch, settings):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    config.write_text(json.dumps(settings))
    assert f"Check {config}" in passed_over()
    assert str(config) in earthrecord("doctor", "--sandbox", "docker", status=1).stdout


def test_a_missing_context(passed_over, config, monkeypatch):
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    config.write_text('{"currentContext": "gone"}')
    said = passed_over()
    assert "no context named 'gone'" in said
    assert "docker context use default" in said


def test_missing_tls_files(passed_over, config, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    monkeypatch.setenv("DOCKER_TLS_VERIFY", "1")
    monkeypatch.setenv("DOCKER_CERT_PATH", str(tmp_path / "certificates"))
    said = passed_over()
    assert "certificate" in said
    assert "DOCKER_CERT_PATH" in said


@pytest.mark.parametrize("method", ["inspect_image", "create_container", "attach_socket"])
def test_any_error_of_the_sdk_passes_docker_over(require_backend, monkeypatch, capsys, method):
    def fail(*_, **__):
        raise KeyError("Id")

    require_backend("docker")
    require_backend("bubblewrap")
    monkeypatch.setattr(f"docker.APIClient.{method}", fail)
    assert choose_sandbox(SandboxSpec(backend="auto")).spec.backend == "bubblewrap"
    assert "KeyError: 'Id'" in capsys.readouterr().err
