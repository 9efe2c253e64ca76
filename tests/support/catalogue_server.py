"""The Planetary Computer on loopback: a paged search, tokens that expire, and storage."""

import json
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from support.loopback import LoopbackServer


class Catalogue(LoopbackServer):
    daemon_threads, block_on_close, request_queue_size = True, False, 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.root}/api/stac/v1"
        self.items, self.files, self.broken = [], {}, set()
        self.sent, self.busy = Counter(), {"search", "token", "storage"}
        self.searches = self.reads = self.signature = 0

    def add(self, item, rasters):
        """`rasters` has a file's name and path for each asset. The others are left out."""
        assets = {key: {"href": f"{self.root}/store/{name}"} for key, (name, _) in rasters.items()}
        self.items.append(item | {"assets": assets})
        self.files |= dict(rasters.values())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def reply(self, status, content=b"", **headers):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def is_busy(self, service):
        """Each service turns its first request away."""
        if service in self.server.busy:
            self.server.busy.discard(service)
            self.reply(429, Retry_After=0)
            return True
        return False

    def do_POST(self):
        query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.is_busy("search"):
            self.server.searches += 1
            found = [i for i in self.server.items if i["collection"] in query["collections"]]
            start = query.get("token", 0)
            link = {"rel": "next", "method": "POST", "href": f"{self.server.url}/search"}
            links = [link | {"body": query | {"token": start + 2}}] * (start + 2 < len(found))
            self.reply(
                200,
                {"type": "FeatureCollection", "features": found[start : start + 2], "links": links},
            )

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        name = url.path.rpartition("/")[2]
        if "/api/sas/v1/token/" in url.path:
            expiry = (datetime.now(UTC) + timedelta(minutes=45)).strftime("%Y-%m-%dT%H:%M:%SZ")
            if not self.is_busy("token"):
                self.reply(200, {"msft:expiry": expiry, "token": f"sig=secret{server.signature}"})
            return
        server.reads += 1
        server.signature += server.reads == 6  # sooner than it said
        if f"sig=secret{server.signature}" not in url.query or name in server.broken:
            self.reply(403)
        elif self.command == "HEAD" or not self.is_busy("storage"):
            content = server.files[name].read_bytes()
            asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            start = int(asked[1]) if asked else 0
            part = content[start : int(asked[2]) + 1] if asked else content
            server.sent[name] += len(part) * (self.command == "GET")
            span = f"bytes {start}-{start + len(part) - 1}/{len(content)}"
            self.reply(206 if asked else 200, part, Accept_Ranges="bytes", Content_Range=span)
