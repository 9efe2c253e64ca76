import os
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from support.command import without_sandboxes
from support.shared import CHECKOUT


def wheel_in(folder):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory"]
    subprocess.run([*build, folder], cwd=CHECKOUT, check=True)
    (wheel,) = folder.glob("*.whl")
    return wheel


def test_the_wheel_carries_what_the_code_reads(tmp_path):
    with zipfile.ZipFile(wheel_in(tmp_path)) as archive:
        archive.extractall(tmp_path / "site")
    program = (
        "import earthrecord; from earthrecord.agent.models import load_models;"
        "from earthrecord.agent.briefs import system_prompt;"
        "from earthrecord.sandbox.image import image_tag;"
        "print(earthrecord.__file__, len(load_models()), image_tag(), system_prompt('record'))"
    )
    said = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path / "site", text=True
    )
    assert said.startswith(f"{tmp_path}/site/earthrecord/__init__.py 12 earthrecord-sandbox:")


def modules_loaded_by(package):
    program = f"import sys, earthrecord.{package}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


def test_help_loads_nothing_heavy():
    assert not modules_loaded_by("cli") & {"inspect_ai", "numpy", "docker", "pydantic", "rasterio"}


def test_analysis_loads_nothing_heavy():
    assert not modules_loaded_by("analysis") & {"inspect_ai", "numpy", "pydantic", "pandas"}


@pytest.mark.parametrize("package", ["study", "report", "suites", "verifier"])
def test_a_package_loads_the_large_libraries_only_when_it_uses_them(package):
    assert not modules_loaded_by(package) & {"inspect_ai", "xarray", "dask", "pandas"}


@pytest.mark.real
@pytest.mark.timeout(1200)
def test_an_installed_wheel_makes_the_demos_point_with_no_key_no_sandbox_and_no_root():
    python = os.environ.get("EARTHRECORD_TEST_PYTHON")
    user = {"user": 65534, "group": 65534} if python and os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="mes données ") as name:  # pytest's own are private
        home = Path(name)
        subprocess.run([python or sys.executable, "-m", "venv", home / "venv"], check=True)
        subprocess.run(
            [home / "venv/bin/python", "-m", "pip", "install", "-q", wheel_in(home)], check=True
        )
        env = without_sandboxes(home) | {"HOME": name, "LANG": "C.UTF-8"}
        home.chmod(0o777)
        first, again = (
            subprocess.run(
                [home / "venv/bin/earthrecord", "demo"],
                cwd=home,
                env=env,
                capture_output=True,
                text=True,
                **user,
            )
            for _ in range(2)
        )
        assert first.returncode == 0, first.stderr
        assert "Private: this page holds" in (home / "demo/results/report.html").read_text()
    assert re.search(r"naive: pass\^3 .*, moved by 3 of 3", first.stdout)
    assert re.search(r"careful: pass\^3 100.0% .*, moved by 0 of 3", first.stdout)
    assert re.search(r"placebo +not moved +not moved", first.stdout)
    assert "synthetic" in first.stdout
    assert "no isolation" in first.stdout
    assert "Warning" not in first.stderr
    assert (again.stdout, "Nothing to do" in again.stderr) == (first.stdout, True)


def test_nothing_private_is_imported_from_inspect():
    files = [
        path
        for part in ("earthrecord", "examples", "scripts")
        for path in (CHECKOUT / part).rglob("*.py")
    ]
    private = re.compile(r"inspect_ai[\w.]*\._[a-z]|from inspect_ai\S* import .*\b_[a-z]")
    assert [path for path in files if private.search(path.read_text())] == []


WITHOUT_UNIX = "import sys; sys.modules.update(dict.fromkeys(['fcntl', 'termios', 'resource']));"


def test_answers_can_be_scored_without_the_modules_that_windows_lacks(
    scripted_study, data_dir, study_dir
):
    scripted_study()
    program = WITHOUT_UNIX + (
        "from earthrecord import analysis, data, scoring;"
        f"lines = data.load_questions({str(data_dir)!r}), data.load_references({str(data_dir)!r});"
        f"results = analysis.StrictResults(analysis.load_runs({str(study_dir)!r}), *lines);"
        "print(results.score('player', results.answerable))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "100.0\n"


def test_on_windows_a_command_says_in_one_line_to_use_wsl():
    program = WITHOUT_UNIX + (
        "import signal; del signal.SIGHUP; from earthrecord.cli import main;"
        "sys.platform = 'win32'; main(['report'])"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "WSL 2" in done.stderr
