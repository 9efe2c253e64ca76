"""At a release: add the public interface to what later releases must keep."""

import benchmarking  # noqa: F401  (puts the tests' helpers on the path)

from support.interface import RELEASED, interface

path = RELEASED / "interface.txt"
lines = interface().union(path.read_text().splitlines())
path.write_text("".join(f"{line}\n" for line in sorted(lines)))
