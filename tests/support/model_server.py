"""A model that plays a script, served on loopback in the form of OpenAI's Chat Completions."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "openai-api/scripted/player"
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
NOTES = {"confidence": 80, "datasets_used": [], "method_summary": "Scripted.", "caveats": "None."}


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    finish_reason: str | None = None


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


class ModelServer(ThreadingHTTPServer):
    daemon_threads = True
    block_on_close = False
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = None
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environ = {
            "SCRIPTED_BASE_URL": f"{self.url}/v1",
            "SCRIPTED_API_KEY": "sk-scripted-key",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that was killed mid-request is part of several tests."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = Request(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.requests.append(request)
        try:
            reply = self.server.script(request)
        except Exception as error:
            reply = HttpError(400, f"The script failed: {error!r}")
        if isinstance(reply, HttpError):
            error = {"message": reply.message, "type": reply.code, "code": reply.code}
            self._send(reply.status, {"error": error}, reply.headers)
        else:
            self._send(200, _completion(reply, request))

    def _send(self, status, body, headers=None):
        content = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def _completion(reply, request):
    message = {"role": "assistant", "content": reply.text}
    if reply.calls:
        message["tool_calls"] = [
            {
                "id": f"call_{request.turn}_{number}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for number, (name, arguments) in enumerate(reply.calls)
        ]
    finish_reason = reply.finish_reason or ("tool_calls" if reply.calls else "stop")
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": request.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": USAGE,
    }
