"""Errors that many packages raise: an unknown name, and a missing extra."""

import difflib
import importlib.util
from collections.abc import Collection

from earthrecord.errors import InputError, PrerequisiteError
from earthrecord.support.formatting import format_list


def unknown_name_error(
    kind: str, name: str, known: Collection[str], advice: str = ""
) -> InputError:
    """Make the error for a name that is not among `known`, with its near matches."""
    folded = {candidate.casefold(): candidate for candidate in known}
    near = [folded[match] for match in difflib.get_close_matches(name.casefold(), folded)]
    sentences = [f"Unknown {kind} {name!r}."]
    if near:
        sentences.append(f"Did you mean {' or '.join(map(repr, near))}?")
    elif known:
        sentences.append(f"Choose from: {format_list(list(known), 12)}.")
    if advice:
        sentences.append(advice)
    return InputError(" ".join(sentences))


def require_extra(extra: str, *modules: str) -> None:
    """Raise unless an extra's modules are installed. The error says how to install them."""
    if missing := [module for module in modules if importlib.util.find_spec(module) is None]:
        raise PrerequisiteError(
            f"This needs {missing[0]}, which is not installed. In earthrecord's checkout, run:\n"
            f"  pip install '.[{extra}]'"
        )
