"""Reading a large file from the web in order, without storing it."""

import io
from typing import Any

import requests
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential
from urllib3.exceptions import HTTPError

from earthrecord.errors import MissingDataError

_TIMEOUT_S = 60
_TRIES = 8
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class WebStream(io.RawIOBase):
    """A file at a URL. When its connection breaks, it goes on from where it was."""

    def __init__(self, url: str) -> None:
        self._url, self._offset = url, 0
        self._response: requests.Response | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        retrying = Retrying(
            retry=retry_if_exception(_may_pass),
            stop=stop_after_attempt(_TRIES),
            wait=wait_exponential(0.5, max=60),
            reraise=True,
        )
        try:
            chunk = retrying(self._read, len(buffer))
        except (requests.RequestException, HTTPError) as error:
            raise MissingDataError(f"Cannot read {self._url}: {error}") from error
        buffer[: len(chunk)] = chunk
        self._offset += len(chunk)
        return len(chunk)

    def close(self) -> None:
        if self._response is not None:
            self._response.close()
        super().close()

    def _read(self, size_bytes: int) -> bytes:
        response, self._response = self._response, None  # after an error, it is opened again
        if response is None:
            response = self._open()
        chunk: bytes = response.raw.read(size_bytes)
        self._response = response
        return chunk

    def _open(self) -> requests.Response:
        headers = {"Accept-Encoding": "identity"}
        if self._offset:
            headers["Range"] = f"bytes={self._offset}-"
        response = requests.get(self._url, headers=headers, stream=True, timeout=_TIMEOUT_S)
        response.raise_for_status()
        if self._offset and response.status_code != 206:
            raise MissingDataError(
                f"{self._url} broke off, and its server cannot go on from there."
            )
        return response


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code in _PASSING_STATUSES
    return isinstance(error, requests.ConnectionError | requests.Timeout | HTTPError)
