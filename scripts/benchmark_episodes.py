"""What an episode costs beside the bare sandbox, and whether a thousand hold memory level."""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil
from benchmarking import Targets

from earthrecord.episodes import open_episode
from earthrecord.progress import Progress
from earthrecord.sandbox import Mount, SandboxSpec, choose_sandbox, start_sandbox
from earthrecord.support.formatting import format_size
from support.benchmarks import question, write_benchmark

CALLS = 10
ROUNDS = 9
EPISODES = 1000
COMMANDS = {
    "a trivial command": "cat /data/count.txt",
    "Python with numpy": "python3 -c 'import numpy'",
}


def bare(spec: SandboxSpec, command: str) -> None:
    with start_sandbox(spec) as sandbox:
        for _ in range(CALLS):
            sandbox.run(["bash", "-c", command])


def episode(data: Path, backend: str, command: str, calls: int = CALLS) -> None:
    with open_episode("q-1", data_dir=data, sandbox=backend) as opened:
        for _ in range(calls):
            opened.call("bash", {"command": command})


def seconds(work: Callable[[], None]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def memory_bytes() -> int:
    """Add up this process and the one that runs its episodes."""
    own = psutil.Process()
    return sum(process.memory_info().rss for process in (own, *own.children()))


def main(work: Path) -> None:
    targets, data = Targets(), write_benchmark(work / "data", [question("q-1")])
    view = Mount(source=data / "views/site", target="/data")
    for backend in ("docker", "apptainer", "bubblewrap"):
        wanted = SandboxSpec(backend=backend, mounts=(view,))
        spec = choose_sandbox(wanted, progress=Progress(quiet=True)).spec
        episode(data, backend, "true")
        for name, command in COMMANDS.items():
            sides = partial(episode, data, backend, command), partial(bare, spec, command)
            rounds = [list(map(seconds, sides)) for _ in range(ROUNDS)]
            ratio = statistics.median(ours / theirs for ours, theirs in rounds)
            ours_s, bare_s = map(statistics.median, zip(*rounds, strict=True))
            targets.check(
                f"{backend}, {name}: {ratio:.2f} times the bare sandbox "
                f"({ours_s:.2f} s against {bare_s:.2f} s)",
                ratio <= 1.3,
            )
    used = []
    for _ in range(EPISODES):
        episode(data, "bubblewrap", "seq 1000", calls=2)
        used.append(memory_bytes())
    early, late = statistics.median(used[:100]), statistics.median(used[-100:])
    targets.check(
        f"memory: {format_size(early)} in the first hundred of {EPISODES:,} episodes, and "
        f"{format_size(late)} in the last",
        late <= 1.1 * early,
    )
    targets.exit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
