"""An npm registry on loopback, which the real npm can fetch from."""

import base64
import hashlib
import io
import json
import tarfile
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote

from support.loopback import LoopbackServer


class NpmServer(LoopbackServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.packages, self.archives, self.requests = {}, {}, []

    def publish(self, name, version, programs):
        """Add the latest version of a package. `programs` has the text of each file."""
        manifest = {"name": name, "version": version}
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w:gz") as tar:
            for path, text in {"package.json": json.dumps(manifest), **programs}.items():
                member = tarfile.TarInfo(f"package/{path}")
                member.size, member.mode = len(text.encode()), 0o755
                tar.addfile(member, io.BytesIO(text.encode()))
        path, archive = f"/{name}/-/{version}.tgz", content.getvalue()
        self.archives[path] = archive
        integrity = f"sha512-{base64.b64encode(hashlib.sha512(archive).digest()).decode()}"
        package = self.packages.setdefault(f"/{name}", {"name": name, "versions": {}})
        package["dist-tags"] = {"latest": version}
        package["versions"][version] = manifest | {
            "dist": {"tarball": self.url + path, "integrity": integrity}
        }
        return path


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(self.path)
        self.server.requests.append(path)
        content = self.server.archives.get(path)
        if path in self.server.packages:
            content = json.dumps(self.server.packages[path]).encode()
        self.send_response(200 if content else 404)
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()
        self.wfile.write(content or b"")

    def log_message(self, *_):
        pass
