"""The runs of the twelve published models, from the authors' repository."""

import os
import shutil
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from earthrecord.analysis import load_runs
from earthrecord.download.source import LARGEST_SMALL_FILE_BYTES, too_large
from earthrecord.errors import Fault, InputError
from earthrecord.support.files import StrPath, whole_file
from earthrecord.support.sheets import read_sheet
from earthrecord.support.temp_folders import temp_folder
from earthrecord.views.published import PUBLISHED_FOLDER

_URL = "https://raw.githubusercontent.com/ranranrannervous/EarthRecord/a2c30cd9/results"
_SHEETS = ("no_image.csv", "failure_steps.csv", "sensor_reports.csv")
_RUNS = "runs.jsonl.gz"
_FILES = (*_SHEETS, _RUNS)


def published_plan(data_dir: StrPath = "data") -> str:
    """Say what `download_published` would fetch, without a request."""
    lines = [
        f"The published runs at {_address()}",
        f"To fetch:    {', '.join(_FILES)}",
        f"Into:        {Path(data_dir, PUBLISHED_FOLDER)}",
    ]
    return "\n".join(lines)


def download_published(data_dir: StrPath = "data") -> Path:
    """Fetch the published runs, and give their folder. It gets all four files or none."""
    address, folder = _address(), Path(data_dir, PUBLISHED_FOLDER)
    with requests.Session() as session, temp_folder() as scratch:
        retry = Retry(3, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504))
        session.mount(address, HTTPAdapter(max_retries=retry))
        for name in _FILES:
            _fetch(session, f"{address}/{name}", scratch / name)
            try:
                if name == _RUNS:
                    load_runs(scratch / name)
                else:
                    read_sheet(scratch / name, ["model"])
            except InputError as error:
                raise Fault(str(error).replace(str(scratch), address)) from None
        for name in _FILES:
            with whole_file(folder / name) as draft:
                shutil.copyfile(scratch / name, draft)
    return folder


def _address() -> str:
    return (os.environ.get("EARTHRECORD_RESULTS_URL") or _URL).rstrip("/")


def _fetch(session: requests.Session, url: str, path: Path) -> None:
    try:
        with session.get(url, stream=True, timeout=30) as response, path.open("wb") as file:
            response.raise_for_status()
            for block in response.iter_content(1 << 20):
                file.write(block)
                if file.tell() > LARGEST_SMALL_FILE_BYTES:
                    raise too_large(url)
    except requests.RequestException as error:
        cause = "no answer"
        if error.response is not None:
            cause = f"status {error.response.status_code}"
        raise Fault(
            f"Could not fetch {url} ({cause}). Try again, or set EARTHRECORD_RESULTS_URL."
        ) from None
