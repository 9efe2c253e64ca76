"""What can go wrong, named for what the caller does about it.

EarthRecordError
├── InputError           mend a file or an argument (also a ValueError)
├── PrerequisiteError    install, download or set something
│   └── MissingDataError     a benchmark's file or view (also a FileNotFoundError)
└── Fault                our failure or a provider's: never a wrong answer; try again
"""

import difflib
import importlib.util
from collections.abc import Collection, Sequence


class EarthRecordError(Exception):
    """Base of our errors. The message names the thing, the cause and the next step."""

    @property
    def message(self) -> str:
        """Inspect logs this in place of the error's repr."""
        return str(self)


class InputError(EarthRecordError, ValueError):
    """A file or an argument cannot be used as it is."""


class PrerequisiteError(EarthRecordError):
    """Something that the work needs is missing from this machine."""


class MissingDataError(PrerequisiteError, FileNotFoundError):
    """A file or a view is not in the data folder."""


class Fault(EarthRecordError):
    """The harness, a sandbox or an outside service failed."""


def unknown(kind: str, name: str, known: Collection[str], advice: str = "") -> InputError:
    """The error for a name that is not among `known`, with its near matches."""
    folded = {candidate.casefold(): candidate for candidate in known}
    near = [folded[match] for match in difflib.get_close_matches(name.casefold(), folded)]
    if near:
        hint = f"Did you mean {' or '.join(map(repr, near))}?"
    else:
        hint = f"Choose from: {some_of(list(known), 12)}." if known else ""
    return InputError(" ".join(filter(None, [f"Unknown {kind} {name!r}.", hint, advice])))


def some_of(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def needs_extra(extra: str, *modules: str) -> None:
    """Raise, with the line that installs it, unless the modules of an extra are there."""
    if missing := [module for module in modules if importlib.util.find_spec(module) is None]:
        raise PrerequisiteError(
            f"This needs {missing[0]}, which is not installed. In earthrecord's checkout, run:\n"
            f"  pip install '.[{extra}]'"
        )
