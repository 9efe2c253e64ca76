"""The folders from which the tasks' images are built. A site's files are stored once.

Each version's image has the same two layers: the files that all of the site's versions share, and
the rest. So neither its layers nor its files' times tell which version it is.
"""

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from earthrecord.authoring.harbor.layout import write_texts
from earthrecord.sandbox.image import image_tag
from earthrecord.support.links import link_or_copy
from earthrecord.support.places import bundled
from earthrecord.views.checksums import Checksum, Checksums, digest
from earthrecord.views.opening import View

_FILE_TIME = 946_684_800
# Some stacks grade in the agent's container all the same. The agent's user cannot reach these.
_DOCKERFILE = """FROM {base}
USER root
RUN install -d -m 0700 /tests && install -d /logs/verifier
COPY shared /data
ARG VIEW
COPY $VIEW /data
"""
_BUILD_SCRIPT = """#!/bin/sh
# Builds the image of each task. Arguments go to the build of the base image.
set -e
cd "$(dirname "$0")/images"
docker image inspect {base} >/dev/null 2>&1 || docker build "$@" --tag {base} base
"""


class ImageWriter:
    """Writes the folder `images` of a pack, and the script that builds them."""

    def __init__(self, pack: Path, repository: str) -> None:
        self._pack, self._repository = pack, repository
        self._commands: list[str] = []

    def add_site(self, views: Mapping[View, Checksums]) -> dict[str, str]:
        """Write the files of all the versions of a site, and give each view's image."""
        first, *others = views
        shared = {
            path: checksum
            for path, checksum in views[first].items()
            if all(views[other].get(path) == checksum for other in others)
        }
        site = self._pack / "images" / digest(shared)[:16]
        write_texts(site, {"Dockerfile": _DOCKERFILE.format(base=image_tag())})
        written: dict[Checksum, Path] = {}
        _place(first, shared, site / "shared", {})
        images = {}
        for view in views:
            tag = digest({"view": Checksum(0, view.sha256), "base": Checksum(0, image_tag())})[:16]
            own = {path: each for path, each in views[view].items() if path not in shared}
            _place(view, own, site / tag, written)
            images[view.name] = image = f"{self._repository}:{tag}"
            command = ["docker", "build", "--build-arg", f"VIEW={tag}", "--tag", image, site.name]
            self._commands.append(shlex.join(command))
        return images

    def finish(self) -> None:
        shutil.copytree(bundled("docker"), self._pack / "images" / "base")
        script = _BUILD_SCRIPT.format(base=image_tag()) + "\n".join(sorted(set(self._commands)))
        write_texts(self._pack, {"build-images.sh": script})


def _place(view: View, files: Checksums, folder: Path, written: dict[Checksum, Path]) -> None:
    """Copy some of a view's files, all with one time and mode. Link those already `written`."""
    if folder.exists():  # its name is its content's hash
        return
    folder.mkdir(parents=True)
    placed = {}
    for name, checksum in files.items():
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if checksum in written:
            link_or_copy(written[checksum], target)
        else:
            placed[checksum] = shutil.copyfile(view.folder / name, target)
    written |= placed
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
        os.utime(path, (_FILE_TIME, _FILE_TIME))
