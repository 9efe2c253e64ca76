"""The tokens without which the Planetary Computer's storage serves nothing."""

import threading
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from earthrecord.authoring.catalogue.search import RETRY


class _Token(NamedTuple):
    query: str
    expires: datetime


class Signer:
    """Adds the Planetary Computer's tokens to addresses. Other catalogues need none.

    The `planetary-computer` package (1.0.0) does not fit. It asks for a token with no timeout,
    has no call to replace one that was refused before its expiry, takes one token service for the
    whole process, and signs only Azure's host names, so no local server can stand in for storage.
    """

    def __init__(self, catalogue: str) -> None:
        root, api_path, _ = catalogue.partition("/api/stac/v1")
        self._service = f"{root}/api/sas/v1/token" if api_path else None
        self._hosts = (".blob.core.windows.net", urlsplit(catalogue).netloc)
        self._tokens: dict[str, _Token] = {}
        self._lock = threading.Lock()
        self._session = requests.Session()
        self._session.mount(root, HTTPAdapter(max_retries=RETRY))

    def signed(self, href: str, *, renew: bool) -> str:
        """Add its container's token to an address that needs one, a new token if `renew`."""
        parts = urlsplit(href)
        if not self._service or not parts.netloc.endswith(self._hosts) or parts.query:
            return href
        account = parts.netloc.partition(".")[0]
        container = f"{account}/{parts.path.split('/')[1]}"
        with self._lock:
            token = self._tokens.get(container)
            soon = datetime.now(UTC) + timedelta(seconds=60)
            if renew or token is None or token.expires < soon:
                token = self._request_token(container)
                self._tokens[container] = token
        return f"{href}?{token.query}"

    def _request_token(self, container: str) -> _Token:
        response = self._session.get(f"{self._service}/{container}", timeout=60)
        response.raise_for_status()
        reply = response.json()
        return _Token(reply["token"], datetime.fromisoformat(reply["msft:expiry"]))
