"""A bare OpenAI-compatible endpoint as an agent, for models that cannot call tools.

The model is sent the source that it needs, and the code in its reply becomes a test file.
"""

import json
import re
import time
import tokenize
import uuid
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import httpx
from pydantic import BaseModel, Field

from scate.adapters.base import (
    COMMON_EFFORTS,
    AgentOptions,
    AgentUnavailable,
    Focus,
    Outcome,
    Reply,
    Request,
    Tokens,
    Workplace,
)
from scate.adapters.chat_completions import Completion, Endpoint
from scate.adapters.code_blocks import find_python_blocks
from scate.adapters.extras import read_extras
from scate.adapters.new_file import write_beside
from scate.adapters.program import make_environment
from scate.adapters.reply_tests import ModuleUnderTest, assemble
from scate.adapters.source_excerpt import make_excerpt
from scate.adapters.transcript import Redactor, Transcript

Message = dict[str, str]

_CHARACTERS_A_TOKEN = 3  # Fewer than in most code, so that a prompt errs on the short side.
_SMALLEST_PROMPT_TOKENS = 512
_REMEMBERED_TURNS = 3
_SESSION = re.compile(r"[0-9a-f]{32}")

_SOURCE = """\
This is {path}. Import from it with `from {module} import ...`.

````python
{source}
````"""
_ROLE = "You write pytest tests. You cannot open files or run commands."
# Left to itself, a small model can spend its whole reply on fixtures.
_FORM = (
    "Reply with one Python code block that holds imports and new test functions. "
    "Import the code under test from {module}; do not copy it. Write no fixtures: "
    "each test is a short `def test_...():` that makes its own values, calls the code and asserts."
)


class _OpenAIOptions(BaseModel):
    base_url: str = ""
    api_key_env: str = ""
    max_tokens: int = Field(default=2048, ge=1)
    context_tokens: int | None = Field(default=None, ge=1)
    temperature: float | None = Field(default=None, ge=0, le=2)

    @property
    def prompt_tokens(self) -> int:
        """The room for a prompt. Ollama's context is 4096, and it cuts a longer prompt silently."""
        may_be_ollama = not self.api_key_env and self.max_tokens <= 4096 - _SMALLEST_PROMPT_TOKENS
        return (self.context_tokens or (4096 if may_be_ollama else 8192)) - self.max_tokens


class OpenAIAgent:
    can_ask = True
    efforts = COMMON_EFFORTS

    def __init__(self, options: AgentOptions, workplace: Workplace) -> None:
        self._extras = read_extras("openai", options, _OpenAIOptions)
        self._model, self._effort = options.model, options.effort
        self._workplace = workplace
        self._endpoint = _make_endpoint(self._extras, make_environment(options, workplace))
        self._server = httpx.URL(self._extras.base_url).netloc.decode()
        self._secrets = {"API_KEY": self._endpoint.key or "", "URL": self._extras.base_url}
        self._limit_field = "max_tokens"
        if self._extras.prompt_tokens < _SMALLEST_PROMPT_TOKENS:
            raise AgentUnavailable(
                f"The openai agent's context_tokens must exceed max_tokens by at least "
                f"{_SMALLEST_PROMPT_TOKENS}, to leave room for the prompt."
            )
        self._room = self._extras.prompt_tokens * _CHARACTERS_A_TOKEN

    def check(self) -> str:
        models = self._endpoint.list_models()
        if self._model is None and len(models) > 1:
            raise AgentUnavailable(
                f"The server offers several models. Choose one with --model: {models[:10]}."
            )
        return self._server

    def send(self, request: Request) -> Reply:
        focus, session = request.focus, request.session or uuid.uuid4().hex
        if focus is None:
            return Reply(Outcome.CRASHED, detail="The openai agent needs a module to work on.")
        history = self._recall(session) if request.session else []
        if history is None:
            return Reply(Outcome.LOST_SESSION, detail="The session's history is gone.")
        instruction = _shorten(request.text, self._room // 2)
        prompt = f"{instruction}\n\n{_FORM.format(module=focus.module)}"
        source = self._read_source(focus)
        messages = _make_messages(
            _ROLE, _show_source(focus, source, self._room - len(prompt)), prompt
        )
        room = self._room - _length(messages)
        messages[1:1] = _keep_latest(history, room)
        reply, cut_off = self._call(messages, request)
        if reply.text:
            history += [_message("user", instruction), _message("assistant", reply.text)]
            reply = self._hand_in(reply, focus, source, cut_off=cut_off)
        self._remember(session, history)
        return replace(reply, session=session)

    def ask(self, request: Request) -> Reply:
        focus, room = request.focus, self._room - len(request.text)
        shown = _show_source(focus, self._read_source(focus), room) if focus else ""
        role = "You cannot open files or run commands."
        return self._call(_make_messages(role, shown, request.text), request)[0]

    def close(self) -> None:
        """It keeps no process and no connection."""

    def _call(self, messages: list[Message], request: Request) -> tuple[Reply, bool]:
        """Return the reply, and whether it was cut off."""
        started = time.monotonic()
        done = self._complete(messages, request, self._limit_field)
        if self._limit_field == "max_tokens" and _refuses_max_tokens(done):
            done = self._complete(messages, request, "max_completion_tokens")
            if done.outcome is Outcome.DONE:
                self._limit_field = "max_completion_tokens"
        with closing(Transcript(request.transcript, self._secrets)) as transcript:
            for message in [*messages, _message("assistant", done.text)]:
                transcript.write(f"--- {message['role']} ---\n{message['content']}\n")
            transcript.write(f"--- {done.outcome} ---\n{done.detail}\n")
        if done.outcome is Outcome.DONE and not done.text.strip():
            _explain_silence(done)
        model = done.model or self._model
        tokens = done.tokens or _estimate_tokens(messages, done)
        reply = Reply(
            done.outcome,
            done.text.strip().encode(errors="replace").decode(),
            tokens={model or "unknown": tokens} if tokens else {},
            model=model,
            seconds=time.monotonic() - started,
            detail=Redactor(self._secrets)(done.detail),
            retry_at=done.retry_at,
        )
        return reply, done.outcome is not Outcome.DONE or done.finish_reason == "length"

    def _complete(self, messages: list[Message], request: Request, limit_field: str) -> Completion:
        body = {
            "model": self._model,
            "messages": messages,
            limit_field: self._extras.max_tokens,
            "temperature": self._extras.temperature,
            "reasoning_effort": self._effort,
        }
        return self._endpoint.complete({k: v for k, v in body.items() if v is not None}, request)

    def _hand_in(self, reply: Reply, focus: Focus, source: str, *, cut_off: bool) -> Reply:
        subject = ModuleUnderTest.of(
            focus.module, source, is_package=Path(focus.path).stem == "__init__"
        )
        tests = assemble(find_python_blocks(reply.text, cut_off=cut_off), subject)
        if tests:
            write_beside(self._workplace.root / focus.test_file, "model", tests)
        elif cut_off and reply.outcome is Outcome.DONE:
            detail = "The reply was cut off before its first test ended. Raise max_tokens."
            return replace(reply, outcome=Outcome.CAPPED, detail=detail)
        return reply

    def _read_source(self, focus: Focus) -> str:
        with tokenize.open(self._workplace.root / focus.path) as file:
            return file.read()

    def _locate_history(self, session: str) -> Path:
        return self._workplace.state / "openai" / f"{session}.json"

    def _recall(self, session: str) -> list[Message] | None:
        if not _SESSION.fullmatch(session):
            return None
        try:
            return list(json.loads(self._locate_history(session).read_bytes()))
        except (OSError, ValueError):
            return None

    def _remember(self, session: str, history: list[Message]) -> None:
        path = self._locate_history(session)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".new")
        draft.write_text(json.dumps(_keep_latest(history, self._room)))
        draft.replace(path)


def _make_endpoint(extras: _OpenAIOptions, env: dict[str, str]) -> Endpoint:
    try:
        url = httpx.URL(extras.base_url)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise AgentUnavailable(
            "The openai agent needs the server's address in its option base_url, "
            "such as http://localhost:8080/v1. Set agents.openai.options.base_url in the settings."
        )
    key = env.get(extras.api_key_env, "").strip()
    if extras.api_key_env and not re.fullmatch(r"[!-~]+", key):
        raise AgentUnavailable(
            "The variable that api_key_env names does not hold a key. Export it, or remove the "
            "option if the server needs no key."
        )
    return Endpoint(url, key or None)


def _refuses_max_tokens(done: Completion) -> bool:
    """Whether the server wants `max_completion_tokens` instead.

    The old name goes first, since a server that lacks the new one ignores it and never stops.
    """
    is_refusal = done.outcome in (Outcome.CRASHED, Outcome.CONTEXT_OVERFLOW) and not done.text
    return is_refusal and re.search(r"max_(completion_)?tokens", done.detail) is not None


def _explain_silence(done: Completion) -> None:
    if done.finish_reason == "length":
        done.fail(
            Outcome.CAPPED, "The model ran out of tokens before it answered. Raise max_tokens."
        )
    else:
        done.fail(Outcome.EMPTY, "The model's reply was empty.")


def _estimate_tokens(messages: list[Message], done: Completion) -> Tokens | None:
    """Guess a reply's tokens from its length.

    Usage comes last, so a reply that dies has none, yet it is billed.
    """
    if not done.text:
        return None
    sent, received = _length(messages), len(done.text)
    return Tokens(input=sent // _CHARACTERS_A_TOKEN, output=received // _CHARACTERS_A_TOKEN)


def _make_messages(role: str, shown: str, prompt: str) -> list[Message]:
    """Return the system message and the prompt.

    The source comes first, where a server's prompt cache can keep it between turns.
    """
    return [_message("system", f"{role}\n\n{shown}".strip()), _message("user", prompt)]


def _show_source(focus: Focus, source: str, room: int) -> str:
    frame = len(_ROLE) + len(_SOURCE) + len(focus.path) + len(focus.module)
    part = make_excerpt(source, focus.lines, max(0, room - frame))
    return _SOURCE.format(path=focus.path, module=focus.module, source=part.rstrip())


def _keep_latest(history: list[Message], room: int) -> list[Message]:
    """The most recent whole turns that fit."""
    kept = history[-2 * _REMEMBERED_TURNS :]
    while kept and _length(kept) > room:
        kept = kept[2:]
    return kept


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit].rsplit("\n", 1)[0]


def _length(messages: list[Message]) -> int:
    return sum(len(message["content"]) for message in messages)


def _message(role: str, content: str) -> Message:
    return {"role": role, "content": content}
