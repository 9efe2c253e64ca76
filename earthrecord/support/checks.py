"""Errors that many packages raise: an unknown name, and a missing extra."""

import difflib
import importlib.util
from collections.abc import Collection

from earthrecord.errors import InputError, PrerequisiteError
from earthrecord.support.formatting import format_list


def unknown(kind: str, name: str, known: Collection[str], advice: str = "") -> InputError:
    """The error for a name that is not among `known`, with its near matches."""
    folded = {candidate.casefold(): candidate for candidate in known}
    near = [folded[match] for match in difflib.get_close_matches(name.casefold(), folded)]
    if near:
        hint = f"Did you mean {' or '.join(map(repr, near))}?"
    else:
        hint = f"Choose from: {format_list(list(known), 12)}." if known else ""
    return InputError(" ".join(filter(None, [f"Unknown {kind} {name!r}.", hint, advice])))


def require_extra(extra: str, *modules: str) -> None:
    """Raise, with the line that installs it, unless the modules of an extra are there."""
    if missing := [module for module in modules if importlib.util.find_spec(module) is None]:
        raise PrerequisiteError(
            f"This needs {missing[0]}, which is not installed. In earthrecord's checkout, run:\n"
            f"  pip install '.[{extra}]'"
        )
