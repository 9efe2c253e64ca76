"""What a process works out once for all its episodes: the questions, and a sandbox that works."""

import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from earthrecord.data import Benchmark
from earthrecord.data.questions import QUESTIONS_FILE
from earthrecord.data.references import REFERENCES_FILE
from earthrecord.engine.options import EngineOptions
from earthrecord.engine.sandboxes import prepare_sandbox
from earthrecord.progress import Progress
from earthrecord.sandbox import SandboxSpec
from earthrecord.views.opening import View
from earthrecord.views.published import gated_terms

_choosing = threading.Lock()
_chosen: dict[str, SandboxSpec] = {}


def load_benchmark(data_dir: Path) -> Benchmark:
    """Read a data folder, unless it is as it was when it was last read."""
    states = []
    for name in (QUESTIONS_FILE, REFERENCES_FILE):
        with suppress(OSError):  # reading it says what is wrong
            state = (data_dir / name).stat()
            states.append((state.st_ino, state.st_size, state.st_mtime_ns))
    return _load_benchmark(data_dir, tuple(states))


@lru_cache(maxsize=16)
def _load_benchmark(data_dir: Path, _states: object) -> Benchmark:
    benchmark = Benchmark.load(data_dir)
    if terms := gated_terms(benchmark.folder, benchmark.questions):
        Progress().note(terms)
    return benchmark


def working_sandbox(options: EngineOptions, view: View) -> SandboxSpec:
    """Choose and try a backend as `run` does, once for each data folder and set of options."""
    # A view with a private file is tried by itself, since the sandbox's user may not read it.
    key = repr((options, view.private_file and view.sha256))
    with _choosing:
        if key not in _chosen:
            _chosen[key] = prepare_sandbox(options, {view.name: view}, Progress()).spec
        return _chosen[key]
