"""The pinned environments with PyTorch, which a sandbox has in place of the usual packages."""

from pathlib import Path

from earthrecord.sandbox.image import PREFIX
from earthrecord.sandbox.packages import PackageSet, read_pins
from earthrecord.support.places import bundled

IMAGES = {"cpu": "deep-learning", "cuda": "deep-learning-cuda"}
"""What `--image` calls the environment for each kind of processor."""
PURPOSE = "the deep-learning environment"

_HERE = Path(__file__).parent


def packages_for(image: str | None) -> PackageSet | None:
    """Find the deep-learning environment that a value of `--image` names, if it names one."""
    if image == IMAGES["cpu"]:
        return PackageSet(read_pins(_HERE / "deep-learning-cpu.txt"), PREFIX)
    if image == IMAGES["cuda"]:
        # PyTorch's own wheels bring CUDA's libraries, so the machine needs only the driver.
        usual = read_pins(bundled("docker") / "pins.txt")
        return PackageSet(usual, PREFIX, read_pins(_HERE / "deep-learning-cuda.txt"))
    return None


def environment_name(image: str | None) -> str | None:
    """Name such an environment as a record does."""
    packages = packages_for(image)
    return f"{image}:{packages.sha256}" if packages else None
