"""The Hugging Face hub on loopback: one origin that checks access, and one that stores."""

import hashlib
import json
import re
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

REPOSITORY = "lab/record"
TOKEN = "hf_grantedSecret"
WAITING_TOKEN = "hf_waitingSecret"
NARROW_TOKEN = "hf_narrowSecret"
FIRST_COMMIT, SECOND_COMMIT = "a" * 40, "b" * 40

_SLICE_BYTES = 1 << 18


@dataclass
class Trouble:
    """What goes wrong with one reply."""

    status: int | None = None
    headers: dict | None = None
    cut_at: int | None = None
    """An offset in the file."""
    flip_at: int | None = None
    stall_at: int | None = None


class Throttle:
    """Holds senders to a rate, or to none if that is None."""

    def __init__(self, bytes_per_s):
        self._rate, self._free_at, self._lock = bytes_per_s, 0.0, threading.Lock()

    def take(self, size):
        if self._rate:
            with self._lock:
                # A little credit makes up for sleeps that last too long.
                self._free_at = max(self._free_at, time.monotonic() - 0.02) + size / self._rate
                delay = self._free_at - time.monotonic()
            time.sleep(max(delay, 0))


class Hub:
    """Serves a folder as a gated dataset. Set `trouble` to make some replies go wrong."""

    def __init__(self, folder, link_rate=None, connection_rate=None):
        self.commits, self.branches = {FIRST_COMMIT: folder}, {"main": FIRST_COMMIT}
        self.link, self.connection_rate = Throttle(link_rate), connection_rate
        self.honours_ranges = True
        self.longest_reply_bytes = None
        """A longer range is answered with its start only."""
        self.signature = "signedSecret1"
        self.trouble = lambda origin, path, start, end: None
        self.requests, self.leaks, self.sent = [], [], []
        self.stalled, self.released = threading.Event(), threading.Event()
        self._servers = [_Server(self, handler) for handler in (_Front, _Storage)]
        self.url, self.storage_url = (f"http://127.0.0.1:{s.server_port}" for s in self._servers)
        self.environ = {
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": TOKEN,
            "EARTHRECORD_DATASET": REPOSITORY,
        }

    @contextmanager
    def serving(self):
        for server in self._servers:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield self
        finally:
            self.released.set()
            for server in self._servers:
                server.shutdown()
                server.server_close()
        assert not self.leaks, "storage saw the token"

    def archive_bytes(self):
        """Count the bytes of archives that have been sent since the last call."""
        sent, self.sent = self.sent, []
        return sum(size for path, size in sent if path.endswith(".tar"))

    def once(self, path, trouble, origin="storage", times=1):
        """Spoil the next replies for a file, or those that hold the byte that `trouble` names."""
        left = [trouble] * times
        at = trouble.cut_at or trouble.flip_at or trouble.stall_at

        def decide(asked_origin, asked_path, start, end):
            hit = (asked_origin, asked_path) == (origin, path) and (not at or start <= at < end)
            return left.pop() if hit and left else None

        self.trouble = decide


class _Server(ThreadingHTTPServer):
    daemon_threads, block_on_close, request_queue_size = True, False, 128

    def __init__(self, hub, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.hub = hub

    def handle_error(self, request, client_address):
        """Clients are killed mid-request."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.hub = self.server.hub
        self.throttle = Throttle(self.hub.connection_rate)

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass

    def reply(self, status, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": 0, **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def send_file(self, origin, file, path, headers):
        size = file.stat().st_size
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        status, start, end = 200, 0, size
        if asked and self.hub.honours_ranges:
            if not asked[2]:
                return self.reply(400)  # as storage does for a large file
            status, start, end = 206, int(asked[1]), min(int(asked[2]) + 1, size)
            end = min(end, start + (self.hub.longest_reply_bytes or size))
            headers = {**headers, "Content-Range": f"bytes {start}-{end - 1}/{size}"}
        trouble = self.hub.trouble(origin, path, start, end) or Trouble()
        if trouble.status or start >= end > 0:
            return self.reply(trouble.status or 416, trouble.headers)
        self.reply(status, {**headers, "Content-Length": end - start})
        if self.command == "GET":
            self._send_body(file, path, start, trouble.cut_at or trouble.stall_at or end, trouble)
        return None

    def _send_body(self, file, path, start, end, trouble):
        with file.open("rb") as content:
            for at in range(start, end, _SLICE_BYTES):
                size = min(_SLICE_BYTES, end - at)
                self.throttle.take(size)
                self.hub.link.take(size)
                self.hub.sent.append((path, size))
                if trouble.flip_at and at <= trouble.flip_at < at + size:
                    content.seek(at)
                    block = bytearray(content.read(size))
                    block[trouble.flip_at - at] ^= 1
                    self.wfile.write(block)
                else:
                    self.connection.sendfile(content, at, size)
        if trouble.stall_at:
            self.hub.stalled.set()
            self.hub.released.wait(60)
        self.close_connection = bool(trouble.cut_at or trouble.stall_at)


class _Front(_Handler):
    def do_GET(self):
        self.hub.requests.append((self.command, self.path))
        if self.path.startswith(f"/api/datasets/{REPOSITORY}/"):
            return self._list_files()
        asked = re.fullmatch(r"/datasets/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", self.path)
        repository, revision, path = map(unquote, asked.groups())
        commit = self.hub.branches.get(revision, revision)
        if refusal := self._refusal(repository, commit, path):
            status, code, message = refusal
            headers = {"X-Error-Code": code, "X-Error-Message": message}
            return self.reply(status, {name: value for name, value in headers.items() if value})
        file = self.hub.commits[commit] / path
        headers = {"X-Repo-Commit": commit, "RateLimit": '"resolvers";r=4000;t=200'}
        if not path.endswith((".tar", ".gz")):
            content = file.read_bytes()
            blob = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
            return self.send_file("hub", file, path, {**headers, "ETag": f'"{blob}"'})
        if trouble := self.hub.trouble("hub", path, 0, 0):
            return self.reply(trouble.status, trouble.headers)
        signed = f"{self.hub.storage_url}/{commit}/{quote(path)}?{self.hub.signature}"
        linked = {
            "X-Linked-Size": file.stat().st_size,
            "X-Linked-Etag": f'"{hashlib.md5(path.encode()).hexdigest()}"',
        }
        return self.reply(302, {**headers, **linked, "Location": signed})

    def _list_files(self):
        commit = self.hub.branches["main"]
        folder = self.hub.commits[commit]
        sizes = {str(p.relative_to(folder)): p.stat().st_size for p in folder.rglob("*.*")}
        tree = [{"type": "file", "path": path, "size": sizes[path], "oid": "0"} for path in sizes]
        facts = {"id": REPOSITORY, "sha": commit, "siblings": [{"rfilename": p} for p in sizes]}
        content = json.dumps(tree if "/tree/" in self.path else facts).encode()
        self.reply(200, {"Content-Length": len(content), "Content-Type": "application/json"})
        self.wfile.write(content)

    def _refusal(self, repository, commit, path):
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in ("", TOKEN, WAITING_TOKEN, NARROW_TOKEN):
            return 401, None, "Invalid credentials in Authorization header"
        if repository != REPOSITORY:
            return 404 if token else 401, "RepoNotFound", "Repository not found"
        if token == NARROW_TOKEN:
            return 403, None, "Please enable access to public gated repositories in your token"
        if token != TOKEN:
            return 403 if token else 401, "GatedRepo", "You are not in the authorized list"
        if commit not in self.hub.commits:
            return 404, "RevisionNotFound", "Invalid rev id"
        if not (self.hub.commits[commit] / path).is_file():
            return 404, "EntryNotFound", "Entry not found"
        return None


class _Storage(_Handler):
    def do_GET(self):
        if "Authorization" in self.headers:
            self.hub.leaks.append(self.path)
        url = urlsplit(self.path)
        _, commit, path = unquote(url.path).split("/", 2)
        if url.query != self.hub.signature:
            return self.reply(403)
        return self.send_file("storage", self.hub.commits[commit] / path, path, {})
