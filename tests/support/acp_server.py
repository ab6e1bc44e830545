"""A tiny ACP server. Each prompt is a JSON list of steps for it to take."""

import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path


class Server:
    def __init__(self, store, can_load):
        self.store, self.can_load = store, can_load
        self.model, self.mcp = "small", []

    def serve(self):
        for line in sys.stdin:
            message = json.loads(line)
            if "id" in message:
                name = message["method"].replace("/", "_")
                emit(id=message["id"], **getattr(self, name)(**message["params"]))

    def initialize(self, **_):
        about = {"agentInfo": {"name": "tiny", "version": "1.2"}, "protocolVersion": 1}
        return {"result": about | {"agentCapabilities": {"loadSession": self.can_load}}}

    def session_new(self, mcpServers, **_):
        self.id, self.mcp, self.dollars = uuid.uuid4().hex, mcpServers, 0.0
        return {"result": {"sessionId": self.id, "configOptions": self.options()}}

    def session_load(self, sessionId, mcpServers, **_):
        if not (self.store / sessionId).exists():
            return {"error": {"code": -32002, "message": "No such session"}}
        self.id, self.mcp = sessionId, mcpServers
        self.dollars = float((self.store / sessionId).read_text())
        self.say("Something said long ago.")
        return {"result": {"configOptions": self.options()}}

    def session_set_config_option(self, value, **_):
        self.model = value
        return {"result": {"configOptions": self.options()}}

    def session_prompt(self, prompt, **_):
        self.answer = {"result": {"stopReason": "end_turn"}}
        self.spend(0)
        for name, *arguments in json.loads(prompt[0]["text"]):
            getattr(self, name)(*arguments)
        return self.answer

    def options(self):
        models = [{"value": name, "name": name} for name in ("small", "large")]
        choice = {"id": "model", "name": "Model", "category": "model", "type": "select"}
        return [choice | {"currentValue": self.model, "options": models}]

    def update(self, kind, /, **fields):
        update = {"sessionUpdate": kind, **fields}
        emit(method="session/update", params={"sessionId": self.id, "update": update})

    def say(self, text):
        self.update("agent_message_chunk", content={"type": "text", "text": text})

    def describe(self):
        self.say(json.dumps({"pid": os.getpid(), "model": self.model, "mcp": self.mcp}))

    def spend(self, dollars):
        self.dollars += dollars
        (self.store / self.id).write_text(str(self.dollars))
        self.update(
            "usage_update", used=1, size=2, cost={"amount": self.dollars, "currency": "USD"}
        )

    def ask(self, call):
        self.update("tool_call", **{"toolCallId": "1", "title": "A tool", **call})
        kinds = ("allow_always", "allow_once", "reject_once")
        options = [{"optionId": kind, "name": kind, "kind": kind} for kind in kinds]
        params = {"sessionId": self.id, "toolCall": {"toolCallId": "1"}, "options": options}
        emit(id="ask", method="session/request_permission", params=params)
        self.say(json.loads(sys.stdin.readline())["result"]["outcome"]["optionId"])

    def shell(self, script):
        """What it prints is said a line at a time."""
        with subprocess.Popen([script], stdout=subprocess.PIPE, text=True) as child:
            for line in child.stdout:
                self.say(line)

    def write(self, path, text):
        Path(path).write_text(text)

    def end_with(self, answer):
        self.answer = answer

    def raw(self, text, times=1):
        for _ in range(times):
            print(text, end="", flush=True)

    def chatter(self):
        while True:
            self.say("x" * 10_000)

    def hang(self):
        time.sleep(600)

    def leave_child(self, pid_file):
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        Path(pid_file).write_text(str(child.pid))

    def die(self, words):
        sys.exit(words)


def emit(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


if __name__ == "__main__":
    Server(Path(sys.argv[1]), can_load="--forgetful" not in sys.argv).serve()
