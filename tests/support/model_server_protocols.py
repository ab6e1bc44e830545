"""The four wire formats of `model_server`, each with the tools of the CLI that speaks it."""

import json
import uuid
from dataclasses import dataclass, field

from scate.adapters.base import Tokens

USAGE = Tokens(input=600, cached=400, output=50)
"""What every reply is billed for, unless a server is given other figures."""


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Write:
    """Create a file. The path is relative to the agent's working directory."""

    path: str
    text: str


@dataclass(frozen=True)
class Read:
    path: str


@dataclass(frozen=True)
class Shell:
    command: str


@dataclass(frozen=True)
class CallTool:
    """Call any tool. An MCP tool's own name is enough: the CLI's prefix is added."""

    name: str
    args: dict = field(default_factory=dict)


def protocol_for(path, usage):
    endings = {
        "/messages": Anthropic,
        ":streamGenerateContent": Gemini,
        ":generateContent": Gemini,
        "/responses": Responses,
        "/chat/completions": Chat,
    }
    path = path.partition("?")[0]
    return next((kind(usage) for end, kind in endings.items() if path.endswith(end)), None)


class _Protocol:
    def __init__(self, usage):
        self.usage = usage
        self.prompt_tokens = usage.input + usage.cached
        self.total_tokens = self.prompt_tokens + usage.output

    def model(self, path, body):
        return body.get("model")

    def aside(self, path, body):
        """Return the answer to a request that the CLI makes for itself, outside the script."""
        return ""

    def native(self, step, offered):
        match step:
            case Write(path, text):
                return self.write(path, text)
            case Read(path):
                return self.read(path)
            case Shell(command):
                return self.shell(command)
            case CallTool(name, args) if name not in offered:
                return CallTool(next((t for t in offered if t.endswith(name)), name), args)
        return step


class Anthropic(_Protocol):
    def write(self, path, text):
        return CallTool("Write", {"file_path": path, "content": text})

    def read(self, path):
        return CallTool("Read", {"file_path": path})

    def shell(self, command):
        return CallTool("Bash", {"command": command})

    def tools(self, body):
        return [tool["name"] for tool in body.get("tools", [])]

    def inputs(self, body):
        for message in body["messages"]:
            for block in _blocks(message["content"]) if message["role"] == "user" else ():
                text = block.get("text", "")
                if block["type"] == "tool_result":
                    yield False, _text(block.get("content", ""))
                elif not text.startswith("<system-reminder>") or "Stop hook" in text:
                    yield True, text

    def whole(self, step, body):
        if isinstance(step, Say):
            block, reason = {"type": "text", "text": step.text}, "end_turn"
        else:
            block = {"type": "tool_use", "id": _id("toolu"), "name": step.name, "input": step.args}
            reason = "tool_use"
        usage = {
            "input_tokens": self.usage.input,
            "cache_read_input_tokens": self.usage.cached,
            "cache_creation_input_tokens": 0,
            "output_tokens": self.usage.output,
        }
        head = {"id": _id("msg"), "type": "message", "role": "assistant", "model": body["model"]}
        return head | {"content": [block], "stop_reason": reason, "usage": usage}

    def stream(self, step, body):
        message = self.whole(step, body)
        [block], usage = message["content"], message["usage"]
        if isinstance(step, Say):
            empty, delta = {"text": ""}, {"type": "text_delta", "text": step.text}
        else:
            empty = {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(step.args)}
        start = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        end = {"stop_reason": message["stop_reason"]}
        yield {"type": "message_start", "message": message | start}
        yield {"type": "content_block_start", "index": 0, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": end, "usage": {"output_tokens": self.usage.output}}
        yield {"type": "message_stop"}


class Gemini(_Protocol):
    def write(self, path, text):
        return CallTool("write_file", {"file_path": path, "content": text})

    def read(self, path):
        return CallTool("read_file", {"file_path": path})

    def shell(self, command):
        return CallTool("run_shell_command", {"command": command})

    def model(self, path, body):
        return path.rpartition("/models/")[2].partition(":")[0]

    def aside(self, path, body):
        """It asks how hard the task is, to choose a model."""
        easy = '{"complexity_reasoning": "Routine.", "complexity_score": 10}'
        return easy if ":generateContent" in path else ""

    def tools(self, body):
        groups = body.get("tools", [])
        return [tool["name"] for group in groups for tool in group.get("functionDeclarations", [])]

    def inputs(self, body):
        for content in body["contents"]:
            for part in content["parts"] if content.get("role") == "user" else ():
                if "functionResponse" in part:
                    yield False, json.dumps(part["functionResponse"]["response"])
                elif "text" in part:
                    yield True, part["text"]

    def whole(self, step, body):
        if isinstance(step, Say):
            part = {"text": step.text}
        else:
            part = {"functionCall": {"name": step.name, "args": step.args}}
        return {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": self.prompt_tokens,
                "cachedContentTokenCount": self.usage.cached,
                "candidatesTokenCount": self.usage.output,
                "totalTokenCount": self.total_tokens,
            },
        }

    def stream(self, step, body):
        yield self.whole(step, body)


class Responses(_Protocol):
    def write(self, path, text):
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"
        return CallTool("apply_patch", {"input": patch})

    def read(self, path):
        return self.shell(f"cat {path}")

    def shell(self, command):
        return CallTool("exec_command", {"cmd": command, "yield_time_ms": 30_000})

    def native(self, step, offered):
        """The newest models have one tool, which runs JavaScript that calls the others."""
        step = super().native(step, offered)
        if isinstance(step, Say) or step.name in offered or "functions.exec" not in offered:
            return step
        given = json.dumps(step.args["input"] if step.name == "apply_patch" else step.args)
        return CallTool("exec", {"input": f"text(await tools.{step.name}({given}))"})

    def tools(self, body):
        names = []
        for tool in (tool for part in (body, *body["input"]) for tool in part.get("tools", [])):
            inner = [f"{tool['name']}.{each['name']}" for each in tool.get("tools", [])]
            names += inner or [tool.get("name", tool["type"])]
        return names

    def inputs(self, body):
        for item in body["input"]:
            if item.get("role") == "user":
                yield True, _text(item["content"])
            elif item.get("type", "").endswith("_call_output"):
                yield False, _text(item["output"])

    def whole(self, step, body):
        if isinstance(step, Say):
            content = [{"type": "output_text", "text": step.text}]
            item = {"type": "message", "role": "assistant", "content": content}
        else:
            namespace, _, name = step.name.rpartition(".")
            item = {"name": name, "call_id": _id("call")}
            item |= {"namespace": namespace} if namespace else {}
            if name in ("apply_patch", "exec"):
                item |= {"type": "custom_tool_call", **step.args}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(step.args)}
        usage = {
            "input_tokens": self.prompt_tokens,
            "input_tokens_details": {"cached_tokens": self.usage.cached},
            "output_tokens": self.usage.output,
            "total_tokens": self.total_tokens,
        }
        return {"id": _id("resp"), "output": [item | {"id": _id("item")}], "usage": usage}

    def stream(self, step, body):
        response = self.whole(step, body)
        yield {"type": "response.created", "response": {"id": response["id"]}}
        yield {"type": "response.output_item.done", "item": response["output"][0]}
        yield {"type": "response.completed", "response": response}


class Chat(_Protocol):
    def write(self, path, text):
        return CallTool("write", {"filePath": path, "content": text})

    def read(self, path):
        return CallTool("read", {"filePath": path})

    def shell(self, command):
        return CallTool("bash", {"command": command, "description": "Run a command"})

    def aside(self, path, body):
        return "Title" if "title generator" in _text(body["messages"][0]["content"]) else ""

    def tools(self, body):
        return [tool["function"]["name"] for tool in body.get("tools", [])]

    def inputs(self, body):
        for message in body["messages"]:
            if message["role"] in ("user", "tool"):
                yield message["role"] == "user", _text(message["content"])

    def whole(self, step, body):
        if isinstance(step, Say):
            message, reason = {"content": step.text}, "stop"
        else:
            function = {"name": step.name, "arguments": json.dumps(step.args)}
            call = {"index": 0, "id": _id("call"), "type": "function", "function": function}
            message, reason = {"content": None, "tool_calls": [call]}, "tool_calls"
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
        usage = {
            "prompt_tokens": self.prompt_tokens,
            "prompt_tokens_details": {"cached_tokens": self.usage.cached},
            "completion_tokens": self.usage.output,
            "total_tokens": self.total_tokens,
        }
        head = {"id": _id("chat"), "object": "chat.completion", "created": 0}
        return head | {"model": body.get("model"), "choices": [choice], "usage": usage}

    def stream(self, step, body):
        chunk = self.whole(step, body) | {"object": "chat.completion.chunk"}
        [choice], usage = chunk["choices"], chunk.pop("usage")
        yield chunk | {"choices": [{"index": 0, "delta": choice["message"]}]}
        last = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
        yield chunk | {"choices": [last], "usage": usage}
        yield "[DONE]"


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(content):
    return "".join(block.get("text", "") for block in _blocks(content))


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:16]}"
