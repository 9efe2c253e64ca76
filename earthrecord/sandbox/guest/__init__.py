"""The program that runs inside every sandbox.

It is sent in as source, so it may use the standard library only, of Python 3.10 or later.
"""

import json
from functools import cache
from pathlib import Path

# Each comes after those that it imports.
_MODULES = ("wire", "processes", "folders", "watch", "server")

_LOADER = """\
import json, sys
for name, source in json.loads(sys.stdin.buffer.read({size})):
    module = sys.modules[name] = type(sys)(name)
    exec(source, vars(module))
module.main()"""


@cache
def sources() -> bytes:
    """Pack the guest's modules, as the first bytes for its stdin."""
    folder = Path(__file__).parent
    texts = [(f"{__name__}.{m}", (folder / f"{m}.py").read_text("utf-8")) for m in _MODULES]
    return json.dumps(texts).encode()


def python_arguments() -> list[str]:
    """Make the arguments with which `python3` reads `sources()` and runs the server."""
    return ["-I", "-S", "-c", _LOADER.format(size=len(sources()))]
