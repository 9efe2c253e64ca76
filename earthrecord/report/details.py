"""The folder beside a private page: pictures of records, and the steps and images of runs.

The page loads each of them when a reader asks for it. A file is named by a hash of what it was
made from, so one that is there already is not made again.
"""

import base64
import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import earthrecord
from earthrecord.analysis.results import Line
from earthrecord.data.folder import view_dir
from earthrecord.errors import EarthRecordError, InputError
from earthrecord.support.files import write_whole
from earthrecord.views.checksums import scan, signature
from earthrecord.views.opening import has_view

_OWN_FILE = re.compile(r"(?P<name>(record|run)-[0-9a-f]{20})(-\d+)?\.(js|png|jpeg|gif|webp)")
_IMAGE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,(.*)", re.DOTALL)


class Detail(NamedTuple):
    """A file of the folder, or the reason why there is none."""

    url: str = ""
    """Relative to the page."""
    note: str = ""


class DetailsFolder:
    """Writes the files of one page. It touches no file whose name is not of its own pattern."""

    def __init__(self, page: Path) -> None:
        self.path = page.with_name(f"{page.stem}-details")
        self._in_use: set[str] = set()

    def create(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(
                f"{self.path} is a file, and the page needs a folder of that name for its pictures "
                "and steps. Move it away, or give the page another name."
            )
        self.path.mkdir(parents=True, exist_ok=True)

    def add_record(self, data_dir: Path, site: str, pair: str | None) -> Detail:
        """Draw the view `site`, and what the view `pair` changes in it."""
        from earthrecord.rasters.picture import draw_record

        if not has_view(data_dir, site):
            return Detail(note="There is no picture, since this site's data were not on disk.")
        folder = view_dir(data_dir, site)
        altered = view_dir(data_dir, pair) if pair else None
        try:
            contents = [signature(scan(each)) for each in (folder, altered) if each]
            path = self._reserve("record", [site, pair, *contents], ".png")
            if not path.exists():
                draw_record(f"The record of the view {site}", folder, altered, path)
        except (EarthRecordError, OSError) as error:
            return Detail(note=f"The record could not be drawn. {error}")
        return Detail(self._url(path))

    def add_steps(self, run: Line) -> Detail:
        """Write a run's steps as a script, since a page from a file may load no other text."""
        from earthrecord.agent.transcripts import read_transcript

        transcript = run.get("transcript")
        if not (transcript and isinstance(transcript, str)):
            return Detail(note=(run.get("missing") or {}).get("transcript", ""))
        if not Path(transcript).is_file():
            return Detail(note=f"Its transcript is missing: {transcript}")
        state = Path(transcript).stat()
        source = [transcript, state.st_size, state.st_mtime_ns, run.get("sample_id"), run["pass"]]
        path = self._reserve("run", source, ".js")
        if path.exists():
            return Detail(self._url(path))
        try:
            steps = read_transcript(run).steps
        except InputError as error:
            return Detail(note=str(error))
        images = dict.fromkeys(image for step in steps for image in step.images)
        files = {
            image: self._add_image(image, f"{path.stem}-{number}")
            for number, image in enumerate(images, start=1)
        }
        shown = [step._asdict() | {"images": [files[i] for i in step.images]} for step in steps]
        for step_shown in shown:
            del step_shown["arguments"]  # the page shows them as `text`
        # Last, so that a script that exists has all its images.
        write_whole(path, f"document.currentScript.steps = {json.dumps(shown)};\n", flush=False)
        return Detail(self._url(path))

    def remove_unused(self) -> None:
        """Remove the files that an earlier page needed, and the folder if that leaves it empty."""
        if not self.path.is_dir():
            return
        for path in self.path.iterdir():
            own = _OWN_FILE.fullmatch(path.name)
            if own and own["name"] not in self._in_use:
                path.unlink()
        with suppress(OSError):
            self.path.rmdir()

    def _add_image(self, data_url: str, name: str) -> str | None:
        """Save an image as the agent got it, and return its file's name. None if it is damaged."""
        found = _IMAGE.fullmatch(data_url)
        if not found:
            return None
        try:
            content = base64.b64decode(found[2])
        except ValueError:
            return None
        path = self.path / f"{name}.{found[1]}"
        write_whole(path, content, flush=False)
        return path.name

    def _reserve(self, kind: str, source: Iterable[object], suffix: str) -> Path:
        """Name the file that is made from `source`, and keep it from being removed."""
        key = json.dumps([earthrecord.__version__, *source])
        name = f"{kind}-{hashlib.sha256(key.encode()).hexdigest()[:20]}"
        self._in_use.add(name)
        return self.path / f"{name}{suffix}"

    def _url(self, path: Path) -> str:
        return f"{quote(self.path.name, errors='surrogateescape')}/{path.name}"
