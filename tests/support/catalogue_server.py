"""A STAC catalogue on loopback: a paged search, tokens that expire, and storage."""

import json
import re
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from support.loopback import LoopbackServer

PAGE = b"<!DOCTYPE html><html><body>The service is unavailable.</body></html>"


class Catalogue(LoopbackServer):
    """Serves the items that were added: as the Planetary Computer, or else as Earth Search.

    `mishaps` has what befalls the requests for a file, by its name: a status, "busy page",
    "login", "cut off" or "silence". `token_status` is the token service's.
    `sent` counts the bytes of each file, and `searches` and `reads` the requests.
    """

    daemon_threads = True
    block_on_close = False
    request_queue_size = 128

    def __init__(self, *, needs_tokens=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.root}/api/stac/v1" if needs_tokens else f"{self.root}/v1"
        self.needs_tokens = needs_tokens
        self.token_status = 200
        self.items = []
        self.files = {}
        self.mishaps = {}
        self.busy = {"search", "token", "storage"}
        self.sent = Counter()
        self.searches = self.reads = self.signature = 0

    def add(self, item, rasters):
        """Add an item. `rasters` has a file's name and path for each asset to keep."""
        assets = {
            key: item["assets"].get(key, {}) | {"href": f"{self.root}/store/{name}"}
            for key, (name, _) in rasters.items()
        }
        self.items.append(item | {"assets": assets})
        self.files |= dict(rasters.values())

    def handle_error(self, request, client_address):
        """Say nothing of a client that hangs up."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, status, content=b"", **headers):
        if not isinstance(content, bytes):
            content = json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def turn_away_once(self, service):
        """Refuse the request if it is the service's first, and say whether it was."""
        if service in self.server.busy:
            self.server.busy.discard(service)
            self.reply(429, Retry_After=0)
            return True
        return False

    def do_POST(self):
        query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.turn_away_once("search"):
            return
        self.server.searches += 1
        found = [item for item in self.server.items if item["collection"] in query["collections"]]
        start = query.get("token", 0)
        end = start + 2
        links = []
        if end < len(found):
            href = f"{self.server.url}/search"
            body = query | {"token": end}
            links.append({"rel": "next", "method": "POST", "href": href, "body": body})
        self.reply(200, {"type": "FeatureCollection", "features": found[start:end], "links": links})

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        server = self.server
        url = urlsplit(self.path)
        if "/api/sas/v1/token/" in url.path:
            self.send_token()
            return
        server.reads += 1
        if server.reads == 6:
            server.signature += 1  # the token expires sooner than it said
        name = url.path.rpartition("/")[2]
        mishap = server.mishaps.get(name)
        if name == "login":
            self.send_bytes(name, PAGE)
        elif server.needs_tokens and f"sig=secret{server.signature}" not in url.query:
            self.reply(403)
        elif isinstance(mishap, int):
            self.reply(mishap, PAGE)
        elif mishap == "busy page":
            self.reply(200, PAGE)
        elif mishap == "login":
            self.reply(302, Location=f"{server.root}/login")
        elif mishap == "silence":
            self.close_connection = True
        elif self.command == "HEAD" or not self.turn_away_once("storage"):
            self.send_bytes(name, server.files[name].read_bytes())

    def send_token(self):
        if self.turn_away_once("token"):
            return
        expiry = (datetime.now(UTC) + timedelta(minutes=45)).strftime("%Y-%m-%dT%H:%M:%SZ")
        token = {"msft:expiry": expiry, "token": f"sig=secret{self.server.signature}"}
        self.reply(self.server.token_status, token)

    def send_bytes(self, name, content):
        status, start, part = 200, 0, content
        if asked := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            status, start = 206, int(asked[1])
            part = content[start : int(asked[2] or len(content)) + 1]
            if not part:
                self.reply(416, Content_Range=f"bytes */{len(content)}")
                return
        span = f"bytes {start}-{start + len(part) - 1}/{len(content)}"
        headers = {"Accept_Ranges": "bytes", "Content_Range": span, "Content_Length": len(part)}
        if self.server.mishaps.get(name) == "cut off":
            part = part[:100]
            self.close_connection = True
        if self.command == "GET":
            self.server.sent[name] += len(part)
        self.reply(status, part, **headers)
