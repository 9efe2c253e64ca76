"""What the benchmarks share. They use the tests' servers, so they run from a checkout."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

EARTHRECORD = [sys.executable, "-m", "earthrecord"]


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    peak_memory_bytes: int


def measure(command: list[str | Path], env: dict[str, str] | None = None) -> Measured:
    """Run a command to its end. The memory is the peak of its own process, on Linux."""
    started, peak_kib = time.perf_counter(), 0
    process = subprocess.Popen(
        command,
        env={**os.environ, **(env or {})},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    # Not ru_maxrss, which starts from the size of the parent.
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                peak_kib = int(line.split()[1])
        time.sleep(0.02)
    _, status, usage = ended
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Measured(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_kib * 1024)


class Targets:
    def __init__(self) -> None:
        self._missed = 0

    def check(self, text: str, met: bool) -> None:
        print(f"{'met   ' if met else 'MISSED'} {text}", flush=True)
        self._missed += not met

    def exit(self) -> None:
        sys.exit(1 if self._missed else 0)
