"""A scripted model on loopback, for Anthropic, Gemini, Responses and Chat Completions clients.

    with ModelServer([Write("tests/test_a.py", "..."), Shell("./.scate/test"), Say("Done")]) as s:
        ...  # aim an agent at s.url
    s.requests, s.bill

Each step answers one request, and `Say` ends the agent's turn. A script is either

- a list, which runs on across turns, or
- a function from the latest user prompt to that turn's steps. It is called again when a turn's
  first request is retried.

Past its last step the model says "Done.". `Fail` also answers every retry. Assign `server.script`
to start another script.
"""

import json
import threading
from collections import Counter
from dataclasses import astuple, dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from scate.adapters.base import Tokens
from support.model_server_protocols import USAGE, CallTool, Read, Say, Shell, Write, protocol_for

__all__ = ["USAGE", "CallTool", "Fail", "Hang", "ModelServer", "Read", "Say", "Shell", "Write"]

DOLLARS_PER_MILLION = {"input": 3, "cached": 0.3, "output": 15}
"""Claude Code's list price for claude-sonnet-4-5."""


@dataclass(frozen=True)
class Fail:
    status: int
    message: str = "Scripted failure."
    retry_after: int | None = None


@dataclass(frozen=True)
class Hang:
    """Accept the request and never answer."""


@dataclass(frozen=True)
class Received:
    body: dict
    prompts: list[str]
    """What the user has said in this conversation, the latest last."""
    results: list[str]
    """What tools have returned since the latest prompt."""
    tools: list[str]
    model: str | None = None

    @property
    def prompt(self):
        return self.prompts[-1] if self.prompts else ""


@dataclass(frozen=True)
class Bill:
    replies: int
    usage: Tokens = USAGE

    @property
    def tokens(self):
        return Tokens(*(count * self.replies for count in astuple(self.usage)))

    @property
    def dollars(self):
        prices = DOLLARS_PER_MILLION.items()
        return sum(getattr(self.tokens, kind) * price for kind, price in prices) / 1e6


class ModelServer(ThreadingHTTPServer):
    def __init__(self, script=(), usage=USAGE):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = script
        self.requests = []
        """Every request that the script answered."""
        self.usage = usage
        self.replies = Counter()
        """How many each model has given."""
        self.headers = {}
        """Sent with each reply."""
        self.closing = threading.Event()
        self._lock = threading.Lock()
        self._turns = {}

    @property
    def bill(self):
        return Bill(self.replies.total(), self.usage)

    @property
    def script(self):
        return self._script

    @script.setter
    def script(self, script):
        self._script = script if callable(script) else list(script)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def step_for(self, received, aside):
        with self._lock:
            if not aside:
                self.requests.append(received)
            step = Say(aside) if aside else self._next_step(received) or Say("Done.")
            if not isinstance(step, Fail | Hang):
                self.replies[received.model] += 1
            return step

    def _next_step(self, received):
        if callable(self.script):
            if not received.results or received.prompt not in self._turns:
                self._turns[received.prompt] = list(self.script(received.prompt))
            return next(iter(self._turns[received.prompt][len(received.results) :]), None)
        if not self.script:
            return None
        return self.script[0] if isinstance(self.script[0], Fail) else self.script.pop(0)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send(200, json.dumps({"data": [{"id": "m", "object": "model"}], "models": []}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        protocol = protocol_for(self.path, self.server.usage)
        if protocol is None:
            self._send(404, "{}")
            return
        received = _read(protocol, self.path, body)
        step = self.server.step_for(received, protocol.aside(self.path, body))
        if isinstance(step, Hang):
            self.server.closing.wait()
        elif isinstance(step, Fail):
            error = {"code": step.status, "type": "error", "message": step.message}
            wait = {"Retry-After": str(step.retry_after)} if step.retry_after else {}
            self._send(step.status, json.dumps({"type": "error", "error": error}), wait)
        else:
            step = protocol.native(step, received.tools)
            if body.get("stream") or "alt=sse" in self.path:
                stream = "".join(map(_event, protocol.stream(step, body)))
                self._send(200, stream, {"Content-Type": "text/event-stream"})
            else:
                self._send(200, json.dumps(protocol.whole(step, body)))

    def _send(self, status, text, headers=None):
        data = text.encode()
        self.send_response(status)
        defaults = {"Content-Type": "application/json", "Content-Length": str(len(data))}
        for name, value in (defaults | self.server.headers | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)


def _read(protocol, path, body):
    prompts, results = [], []
    for is_prompt, text in protocol.inputs(body):
        if is_prompt:
            prompts.append(text)
            results.clear()
        else:
            results.append(text)
    return Received(body, prompts, results, protocol.tools(body), protocol.model(path, body))


def _event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
