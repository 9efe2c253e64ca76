import os
import shutil
from functools import lru_cache

import pytest
from filelock import FileLock

from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.sandbox import Mount, SandboxSpec, choose_sandbox, start_sandbox
from earthrecord.sandbox.choice import ISOLATING_BACKENDS
from earthrecord.sandbox.environment import built_environment
from earthrecord.study import StudyOptions, run_study
from earthrecord.support.files import whole_folder
from support.benchmarks import question, write_benchmark
from support.datasets import usual_views, write_dataset
from support.hub_server import Hub
from support.model_server import MODEL, ModelServer, seven, steps
from support.shared import shared


@pytest.fixture(scope="session", autouse=True)
def _own_home(tmp_path_factory):
    """No test reads the developer's keys or fills their cache."""
    with pytest.MonkeyPatch.context() as patch:
        cache = tmp_path_factory.mktemp("cache")
        if built := built_environment():
            (cache / "environments").symlink_to(built.parent)
        patch.setenv("EARTHRECORD_CACHE", str(cache))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("inspect")))
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        for name in [name for name in os.environ if name.endswith(("_API_KEY", "_BASE_URL"))]:
            patch.delenv(name)
        for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "EARTHRECORD_DATASET"):
            patch.delenv(name, raising=False)
        patch.setenv("HF_ENDPOINT", "http://127.0.0.1:9")  # a test that forgets its mock stays here
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hub")))
        yield


@lru_cache
def _why_unusable(backend):
    try:
        spec = SandboxSpec(backend=backend)
        choose_sandbox(spec, build_image=False, progress=Progress(quiet=True))
    except PrerequisiteError as error:
        return str(error).splitlines()[1].strip()
    return None


@pytest.fixture
def require_backend():
    """Skip without a backend; in CI, where all are installed, fail."""

    def require_backend(backend):
        if why := _why_unusable(backend):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(why)
        return backend

    return require_backend


@pytest.fixture(
    params=[
        pytest.param(name, marks=[pytest.mark.slow] * (name == "apptainer"))
        for name in ISOLATING_BACKENDS
    ]
)
def backend(request, require_backend):
    return require_backend(request.param)


@pytest.fixture
def model_server(monkeypatch):
    with ModelServer() as server:
        for name, value in server.environ.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("earthrecord.agent.meter.FIRST_WAIT_S", 0.01)
        yield server


@pytest.fixture
def providers(model_server, monkeypatch):
    """The scripted model also answers for OpenAI, Anthropic and Google."""
    for name, value in model_server.providers_environ.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def study_dir(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def scripted_study(model_server, data_dir, study_dir):
    """Runs the scripted model, which is right unless it is given another script."""
    model_server.script = seven

    def scripted_study(name=MODEL, **options):
        options = {"data_dir": data_dir, "out": study_dir, "sandbox": "none", **options}
        return run_study(name, StudyOptions(**options))

    return scripted_study


@pytest.fixture
def sandbox_spec(backend, data_dir):
    return SandboxSpec(
        backend=backend, mounts=(Mount(source=data_dir / "views/site", target="/data"),)
    )


@pytest.fixture
def started_sandbox(sandbox_spec):
    with start_sandbox(sandbox_spec) as sandbox:
        yield sandbox


@pytest.fixture
def scripted_run(model_server, scripted_study):
    """One run of a scripted model."""

    def scripted_run(*replies, **options):
        model_server.script = steps(*replies)
        (run,) = scripted_study(**{"ids": ["q-1"], "passes": 1, **options}).runs.values()
        return run

    return scripted_run


@pytest.fixture
def data_dir(tmp_path):
    """A benchmark of two questions, each with the answer 7."""
    return write_benchmark(tmp_path / "data", [question("q-1"), question("q-2")])


@pytest.fixture(scope="session")
def sample_folder(tmp_path_factory):
    """The sample benchmark as plain folders. Read only."""
    from earthrecord.sample import write_sample

    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "sample"
    with FileLock(folder.with_suffix(".lock")):  # the workers share one
        if not folder.exists():
            with whole_folder(folder) as draft:
                write_sample(draft, seed=0)
    return folder


@pytest.fixture
def view_files():
    return usual_views()


@pytest.fixture
def dataset_dir(tmp_path, view_files):
    """`views` as a dataset in the hub's layout."""
    return write_dataset(tmp_path / "source", view_files)


@pytest.fixture
def hub(dataset_dir, monkeypatch):
    monkeypatch.setattr("earthrecord.download.hub_client.WAITS_S", (0.0,) * 3)
    monkeypatch.setattr("earthrecord.download.hub.AHEAD_BYTES", 12 * 200_000)
    with Hub(dataset_dir).serving() as hub:
        for name, value in hub.environ.items():
            monkeypatch.setenv(name, value)
        yield hub


@pytest.fixture(scope="session")
def golden_study():
    """A complete, invented study of twelve models. Read only."""
    return shared("earthrecord/study")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            "Chromium is not installed"
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def own_site(tmp_path):
    from support.rasters import Site

    return Site(tmp_path)
