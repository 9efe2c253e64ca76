"""Single requests to a Hugging Face dataset, retried where that can help.

The bytes go through requests: the hub library's own session takes more than twice the CPU.
"""

import hashlib
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urljoin, urlsplit

import requests
import urllib3
from huggingface_hub import get_token, hf_hub_url
from tenacity import RetryCallState, Retrying, retry_if_exception_type

from earthrecord import __version__
from earthrecord.download.hub_errors import ErrorReply, Transient, refusal, transient
from earthrecord.download.source import (
    LARGEST_SMALL_FILE_BYTES,
    Stopped,
    Unavailable,
    Unreachable,
    too_large,
)
from earthrecord.errors import Fault, PrerequisiteError
from earthrecord.progress import Progress

Result = TypeVar("Result")

WAITS_S = (0.0, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0)
"""Between tries that bring no byte, unless the server names a wait."""
TIMEOUT_S = 30.0

_HUB = "https://huggingface.co"
_TRIES_AT_FIRST_CONTACT = 3
_MOST_REDIRECTS = 5
_NOTED_FROM_S = 4
_MOST_PROBES = 3


@dataclass(frozen=True)
class Location:
    """Where a file's bytes are served, and what the hub says of it."""

    url: str
    size_bytes: int | None
    commit: str | None


class HubClient:
    """A session with one repository. Any thread may use it."""

    def __init__(self, repository: str, connections: int, progress: Progress) -> None:
        self.repository, self._progress = repository, progress
        self._endpoint = (os.environ.get("HF_ENDPOINT") or _HUB).rstrip("/")
        self._token = get_token()
        if self._token and not re.fullmatch(r"[!-~]+", self._token):
            raise PrerequisiteError(
                "Your hub token holds spaces or other stray characters. "
                "Copy it again into HF_TOKEN, or run `hf auth login`."
            )
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"earthrecord/{__version__}"
        self._session.auth = self._authorise
        self._session.verify = os.environ.get("SSL_CERT_FILE") or True
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=2 * connections))
        self._closed, self._has_answered = threading.Event(), False
        self._open: set[requests.Response] = set()
        self._last_note = ""
        self._settings: dict[str, Mapping[str, Any]] = {}
        """The proxies and certificates for each origin."""
        self._served: dict[str, str] = {}
        """The commit of each file that has answered, the latest last."""

    def close(self) -> None:
        """End the session, and interrupt the replies that other threads are reading."""
        self._closed.set()
        for response in self._open.copy():
            with suppress(ValueError, RuntimeError, OSError):  # it has just ended by itself
                response.raw.shutdown()
        self._session.close()

    def locate(self, revision: str, path: str) -> Location:
        """Follow the hub's redirects to a file, without fetching it."""
        url, commit = self._url(revision, path), None
        for _ in range(_MOST_REDIRECTS):
            with self.request("HEAD", url, f"{path} at {revision}") as response:
                headers = response.headers
            commit = commit or headers.get("X-Repo-Commit")
            size = headers.get("X-Linked-Size")
            if not response.is_redirect:
                size = size or headers.get("Content-Length")
                return Location(url, int(size) if size else None, commit)
            url = urljoin(url, headers["Location"])
            if size or not self._is_hub(url):
                return Location(url, int(size) if size else None, commit)
        raise Fault(f"The hub redirects {path} in a circle. Check HF_ENDPOINT.")

    def read(self, commit: str, path: str) -> bytes:
        """Fetch a small file whole, and check it against the hash that the hub states."""
        content = bytearray()
        url = self._url(commit, path)
        with self.request("GET", url, f"{path} at {commit}") as response:
            for block in response.iter_content(1 << 20):
                content += block
                if len(content) > LARGEST_SMALL_FILE_BYTES:
                    raise too_large(path)
        if not self._matches_etag(bytes(content), response):
            raise Transient("it arrived with another hash than the hub states")
        return bytes(content)

    @contextmanager
    def request(
        self, method: str, url: str, thing: str, headers: dict[str, str] | None = None
    ) -> Iterator[requests.Response]:
        """Give a successful reply with its body unread. A broken connection raises Transient."""
        if self._closed.is_set():
            raise Stopped
        try:
            with self._send(method, url, headers or {}) as response:
                self._has_answered = True
                self._check(response, thing)
                self._open.add(response)
                try:
                    yield response
                finally:
                    self._open.discard(response)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise Transient(f"{urlsplit(url).hostname}: {_cause(error)}") from None

    def retrying(self, commit: str, path: str, attempt: Callable[[], Result]) -> Result:
        """Make the attempt until it succeeds, or is not worth repeating.

        Raises:
            Unavailable: If it fails while other files still come.
            Unreachable, PrerequisiteError: If those fail too.
        """
        try:
            result = self._retry(attempt)
        except PrerequisiteError as error:
            if self._serves_others(path):
                raise Unavailable(str(error)) from None
            raise
        except Transient as error:
            cause = f"Could not fetch {path} ({error})"
            if self._serves_others(path):
                raise Unavailable(f"{cause}, though other files still come.") from None
            raise Unreachable(
                f"{cause}. A firewall must admit both the hub and its storage hosts. "
                "What has arrived is kept, and the same command goes on from there."
            ) from None
        self._served.pop(path, None)
        self._served[path] = commit
        return result

    def _send(self, method: str, url: str, headers: dict[str, str]) -> requests.Response:
        # `Session.request` would search the whole environment for proxies each time.
        origin = urljoin(url, "/")
        if origin not in self._settings:
            self._settings[origin] = self._session.merge_environment_settings(
                origin, proxies={}, stream=None, verify=None, cert=None
            )
        request = requests.Request(method, url, {"Accept-Encoding": "identity", **headers})
        return self._session.send(
            self._session.prepare_request(request),
            allow_redirects=method == "GET",
            timeout=TIMEOUT_S,
            **{**self._settings[origin], "stream": method == "GET"},
        )

    def _serves_others(self, failed: str) -> bool:
        """Say whether other files still come, by asking for a byte of those that came last."""
        self._served.pop(failed, None)
        served = self._served.copy()
        # The hub holds the text files itself, so they say nothing about its storage.
        latest_first = list(reversed(served))
        others = [path for path in latest_first if path.endswith(".tar")]
        others += [path for path in latest_first if path.endswith(".gz")]
        for path in others[:_MOST_PROBES]:
            url, first_byte = self._url(served[path], path), {"Range": "bytes=0-0"}
            with suppress(Transient, PrerequisiteError), self.request("GET", url, path, first_byte):
                return True
        return False

    def _retry(self, attempt: Callable[[], Result]) -> Result:
        def wait_s(state: RetryCallState) -> float:
            error = state.outcome.exception() if state.outcome else None
            assert isinstance(error, Transient)
            seconds = error.wait_s or WAITS_S[min(state.attempt_number, len(WAITS_S)) - 1]
            if (error.wait_s or seconds >= _NOTED_FROM_S) and not is_last_try(state):
                self._note(f"Waiting {seconds:.0f} s before the next try: {error}.")
            return seconds

        def is_last_try(state: RetryCallState) -> bool:
            tries = len(WAITS_S) + 1 if self._has_answered else _TRIES_AT_FIRST_CONTACT
            return state.attempt_number >= tries

        retry = retry_if_exception_type(Transient)
        return Retrying(self._sleep, is_last_try, wait_s, retry, reraise=True)(attempt)

    def _sleep(self, seconds: float) -> None:
        if self._closed.wait(seconds):
            raise Stopped

    def _note(self, text: str) -> None:
        # Connections meet the same trouble at the same time.
        if text != self._last_note:
            self._last_note = text
            self._progress.note(text)

    def _check(self, response: requests.Response, thing: str) -> None:
        """Raise the error that a failed reply stands for."""
        if response.ok:
            return
        if not self._is_hub(response.url):
            # Most likely the signed URL has expired, which says nothing about access.
            raise transient(response, "storage") or ErrorReply(
                f"storage answered {response.status_code}"
            )
        raise transient(response, "the hub") or refusal(
            response, self._endpoint, self.repository, thing, self._token
        )

    def _matches_etag(self, content: bytes, response: requests.Response) -> bool:
        """Say whether the content has the SHA-256 or the git hash that the hub states, if any."""
        replies = [r for r in (*response.history, response) if self._is_hub(r.url)]
        tags = [r.headers.get("X-Linked-Etag") for r in replies]
        tags += [r.headers.get("ETag") for r in replies if not r.is_redirect]
        tag = next(filter(None, tags), "").removeprefix("W/").strip('"')
        if re.fullmatch("[0-9a-f]{64}", tag):
            return tag == hashlib.sha256(content).hexdigest()
        if re.fullmatch("[0-9a-f]{40}", tag):
            return tag == hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
        return True

    def _url(self, revision: str, path: str) -> str:
        return hf_hub_url(
            self.repository, path, repo_type="dataset", revision=revision, endpoint=self._endpoint
        )

    def _is_hub(self, url: str) -> bool:
        """Say whether a URL is of the endpoint, or of the hub, to which a mirror may redirect."""
        return urlsplit(url)[:2] in (urlsplit(self._endpoint)[:2], urlsplit(_HUB)[:2])

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        # requests drops this header when a redirect leaves the origin.
        if self._token and self._is_hub(request.url or ""):
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def _cause(error: BaseException) -> str:
    """Describe a network error by its innermost cause, since the outer ones quote the URL."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, TimeoutError):
        return f"no answer in {TIMEOUT_S:.0f} s"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return "the connection broke"
