"""A model that plays a script, served on loopback in each provider's dialect."""

import json
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from support.dialects import Refusal, dialect_of
from support.loopback import LoopbackServer

MODEL = "openai-api/scripted/player"
NOTES = {"confidence": 80, "datasets_used": [], "method_summary": "Scripted.", "caveats": "None."}


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    finish_reason: str | None = None
    cached_tokens: int = 0
    """Of the 100 input tokens. Each reply has 10 of output."""
    changes: dict = field(default_factory=dict)
    """Keys that replace those of the reply's body."""


@dataclass
class Body:
    """Sent as it is: a dict as JSON, text as a stream of events."""

    content: object
    status: int = 200
    content_type: str | None = None


@dataclass
class HttpError:
    status: int
    message: str = "Scripted failure."
    code: str | None = None
    headers: dict = field(default_factory=dict)


def call(tool, **arguments):
    return Reply(calls=[(tool, arguments)])


def submit(request, **fields):
    """A valid submission of `fields`, with the notes that the request's schema asks for."""
    asked = request.tools["submit"]["parameters"]["properties"]
    return call("submit", **{name: NOTES[name] for name in NOTES if name in asked} | fields)


def seven(request):
    """The right answer to the usual question."""
    return submit(request, count=7)


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


@dataclass
class Request:
    body: dict
    """In the form of Chat Completions, whatever the dialect."""

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def system(self):
        return text_of(self.messages[0])

    @property
    def question(self):
        return text_of(self.messages[1])

    @property
    def tools(self):
        return {tool["function"]["name"]: tool["function"] for tool in self.body["tools"]}

    @property
    def turn(self):
        return sum(message["role"] == "assistant" for message in self.messages)

    @property
    def results(self):
        return [text_of(message) for message in self.messages if message["role"] == "tool"]

    @property
    def images(self):
        parts = [
            p for m in self.messages if isinstance(m.get("content"), list) for p in m["content"]
        ]
        return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]


def steps(*replies):
    """A script of replies, or functions that give one. The last is repeated."""

    def script(request):
        reply = replies[min(request.turn, len(replies) - 1)]
        return reply(request) if callable(reply) else reply

    return script


COUNTER = steps(
    call("bash", command="cat /data/count.txt"),
    lambda request: submit(request, count=int(request.results[0])),
)


def counting(request):
    """Reads the count from the view. In the closed book it guesses 1."""
    return COUNTER(request) if "bash" in request.tools else submit(request, count=1)


class ModelServer(LoopbackServer):
    daemon_threads = True
    block_on_close = False
    request_queue_size = 128

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.script = None
        self.requests = []
        self.refusals = []
        self.models = None
        """The reply to any GET, such as that for the list of models."""
        self.keeps_requests = True
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environ = {
            "SCRIPTED_BASE_URL": f"{self.url}/v1",
            "SCRIPTED_API_KEY": "sk-scripted-key",
        }

    @property
    def providers_environ(self):
        urls = {"OPENAI": f"{self.url}/v1", "ANTHROPIC": self.url, "GOOGLE": self.url}
        keys = {f"{name}_API_KEY": "sk-scripted-key" for name in urls}
        return {f"{name}_BASE_URL": url for name, url in urls.items()} | keys

    def handle_error(self, request, client_address):
        """A client that was killed mid-request is part of several tests."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        content, dialect = (
            self.rfile.read(int(self.headers["Content-Length"])),
            dialect_of(self.path),
        )
        body = json.loads(content)
        try:
            request = Request(dialect.read(body, len(content)))
            if self.server.keeps_requests:
                self.server.requests.append(request)
            reply = self.server.script(request)
        except Refusal as refusal:
            self.server.refusals.append(str(refusal))
            reply = HttpError(refusal.status, str(refusal))
        except Exception as error:
            reply = HttpError(400, f"The script failed: {error!r}")
        if isinstance(reply, HttpError):
            self._send(reply.status, dialect.error(reply), reply.headers)
        elif isinstance(reply, Body):
            self._send(reply.status, reply.content, content_type=reply.content_type)
        else:
            self._send(200, dialect.write(reply, request.turn, body))

    def do_GET(self):
        self._send(200 if self.server.models else 404, self.server.models or {})

    def _send(self, status, body, headers=None, content_type=None):
        is_stream = isinstance(body, str)
        content = (body if is_stream else json.dumps(body)).encode()
        self.send_response(status)
        usual_type = "text/event-stream" if is_stream else "application/json"
        self.send_header("Content-Type", content_type or usual_type)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
