"""What the hub's refusals mean, and which failures are worth another try."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import requests

from earthrecord.errors import EarthRecordError, Fault, MissingDataError, PrerequisiteError

_LONGEST_WAIT_S = 3600
_LOG_IN = "`hf auth login`, or set HF_TOKEN"


class Transient(Fault):
    """A failure that may pass. Its text never holds a URL, since signed ones are secrets."""

    def __init__(self, cause: str, wait_s: float | None = None) -> None:
        super().__init__(cause)
        self.wait_s = wait_s


class ErrorReply(Transient):
    """An error that asks for no wait, so the size of the request may be its cause."""


def transient(response: requests.Response, who: str) -> Transient | None:
    """Make the error for a failed reply that is worth another try, or return None."""
    status = response.status_code
    if status == 429:
        return Transient(f"{who} limits the rate of requests", _asked_wait_s(response))
    if status != 408 and status < 500:
        return None
    cause, wait_s = f"{who} answered {status}", _asked_wait_s(response)
    return Transient(cause, wait_s) if wait_s else ErrorReply(cause)


def _asked_wait_s(response: requests.Response) -> float | None:
    """Read how long the server asks us to wait, if it does."""
    waits: list[float] = []
    if after := response.headers.get("Retry-After", "").strip():
        with suppress(ValueError):
            if re.fullmatch(r"[\d.]+", after):
                waits.append(float(after))
            else:
                waits.append(parsedate_to_datetime(after).timestamp() - time.time())
    # This header comes with every reply, and explains a refusal only when nothing is left.
    if spent := re.search(r";\s*r=0\s*;\s*t=(\d+)", response.headers.get("RateLimit", "")):
        waits.append(int(spent[1]))
    return min(max(*waits, 1), _LONGEST_WAIT_S) if waits else None


def refusal(
    response: requests.Response, endpoint: str, repository: str, thing: str, token: str | None
) -> EarthRecordError:
    """Make the error for a request that the hub refuses, with what the user can do about it."""
    status, code = response.status_code, response.headers.get("X-Error-Code")
    said = response.headers.get("X-Error-Message", "")
    if token:
        said = said.replace(token, "<token>")
    page, tokens = f"{endpoint}/datasets/{repository}", f"{endpoint}/settings/tokens"
    if code == "EntryNotFound":
        return MissingDataError(f"The dataset {repository} has no {thing}.")
    if code == "RevisionNotFound":
        cause = f"{repository} has no such revision ({thing}). Name another with --revision."
    elif status == 401 and token and code != "RepoNotFound":
        cause = (
            f"The hub rejected your token. Make a new one at {tokens}, then run {_LOG_IN}. "
            "HF_TOKEN, if set, overrides a login."
        )
    elif code == "GatedRepo" and not token:
        cause = (
            f"{repository} is gated, and you are not logged in. Accept its terms at {page}, "
            f"then run {_LOG_IN}."
        )
    elif status == 403 and "gated repositories" in said:
        cause = f"Your token may not read gated repositories. Allow that for it at {tokens}."
    elif code == "GatedRepo":
        cause = (
            f"Your account has not been granted access to {repository}. Accept its terms at "
            f"{page}; if you have, wait for the approval."
        )
    elif status in (401, 404):
        cause = (
            f"{repository} is neither a folder here nor a dataset that the hub shows you. "
            f"Check the name; for a private dataset, run {_LOG_IN}."
        )
    else:
        cause = f"The hub refused {thing} of {repository} with status {status}. {said}".strip()
    return PrerequisiteError(cause)
