"""How long work tells a person what it is doing. All of it goes to stderr."""

import re
import shutil
import sys
import textwrap
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

_LOG_INTERVAL_S = 30.0
# Broken into lines, these could not be pasted.
_COMMAND = re.compile(r"  (earthrecord|pip|git|hf|tar|modelscope) .*")


class Bar:
    """A count towards a total. Any thread may advance it."""

    def __init__(self, label: str, total: int, done: int, unit: str, shown: bool) -> None:
        amount = "{n_fmt}B/{total_fmt}B, {rate_fmt}" if unit == "B" else "{n}/{total} " + unit
        self._prints_lines = shown and not sys.stderr.isatty()
        self._label = label
        self._format = "{desc}: {percentage:.0f}%"
        if not self._prints_lines:
            self._format += " |{bar}|"
        self._format += f" {amount}{{postfix}}, {{remaining}} left"
        self._unit, self._total, self._initial, self._done = unit, total, done, done
        self._detail = ""
        self._started = self._logged_at = time.monotonic()
        self._lock = threading.Lock()
        self._terminal_bar = tqdm(
            desc=label,
            total=total,
            initial=done,
            unit=unit,
            unit_scale=unit == "B",
            bar_format=self._format,
            dynamic_ncols=True,
            smoothing=0,
            disable=not shown or self._prints_lines,
        )

    def advance(self, amount: int = 1, detail: str | None = None) -> None:
        """Add to the count. `detail` replaces the text that is shown after it."""
        with self._lock:
            amount = min(amount, self._total - self._done)  # work done twice is no progress
            self._done += amount
            if detail is not None:
                self._detail = detail
                self._terminal_bar.set_postfix_str(detail, refresh=not amount)
            self._terminal_bar.update(amount)
            if time.monotonic() - self._logged_at >= _LOG_INTERVAL_S:
                self._log()

    def close(self) -> None:
        """Show the final count."""
        self._terminal_bar.close()
        self._log()

    def _log(self) -> None:
        """Print the count as a whole line, for a file or a pipe, which cannot redraw one."""
        self._logged_at = time.monotonic()
        if self._prints_lines:
            line = tqdm.format_meter(
                self._done,
                self._total,
                self._logged_at - self._started,
                prefix=self._label,
                unit=self._unit,
                unit_scale=self._unit == "B",
                bar_format=self._format,
                postfix=self._detail,
                initial=self._initial,
            )
            print(line, file=sys.stderr, flush=True)


class Progress:
    """Prints notes and bars. Pass `Progress(quiet=True)` for silence, or a subclass of your own."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet

    def note(self, text: str) -> None:
        """Print a message, without breaking a bar that is being drawn."""
        if not self._quiet:
            tqdm.write(fit_to_terminal(text, sys.stderr.isatty()), file=sys.stderr)

    @contextmanager
    def bar(self, label: str, total: int, *, unit: str, done: int = 0) -> Iterator[Bar]:
        """Show a bar while the block runs. `unit` is a plural noun, or "B" for bytes."""
        bar = Bar(label, total, done, unit, shown=not self._quiet)
        try:
            yield bar
        finally:
            bar.close()


def fit_to_terminal(text: str, is_terminal: bool) -> str:
    """Make text from files and models safe to print, and wrap it for a terminal."""
    text = "".join(c if c.isprintable() or c == "\n" else " " for c in text)
    if not is_terminal:
        return text
    width = shutil.get_terminal_size().columns
    return "\n".join(_wrap(line, width) for line in text.split("\n"))


def _wrap(line: str, width: int) -> str:
    if _COMMAND.fullmatch(line):
        return line
    indent = "  " if line.startswith(" ") else ""
    return textwrap.fill(
        line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
