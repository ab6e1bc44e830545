"""One streamed call to an OpenAI-compatible endpoint, ended on time and told as an outcome."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from scate.adapters.api_errors import classify
from scate.adapters.base import AgentUnavailable, Outcome, Request, Tokens

MAX_REPLY_CHARACTERS = 400_000
_MAX_EVENT_BYTES = 2**20
_CHECK_SECONDS = 20.0
_FIXES = {
    Outcome.BAD_KEY: "Set the option api_key_env to the variable that holds a valid key.",
    Outcome.USAGE_LIMIT: "Check the account's credit.",
    Outcome.CONTEXT_OVERFLOW: "Set the option context_tokens to the server's context size.",
    Outcome.CRASHED: "Check base_url and the model's name.",
}


@dataclass
class Completion:
    """What has arrived so far."""

    outcome: Outcome = Outcome.DONE
    text: str = ""
    model: str | None = None
    tokens: Tokens | None = None
    finish_reason: str | None = None
    detail: str = ""
    retry_at: float | None = None

    def fail(self, outcome: Outcome, detail: str) -> None:
        self.outcome, self.detail = outcome, f"{detail} {_FIXES.get(outcome, '')}".strip()


@dataclass(frozen=True)
class Endpoint:
    url: httpx.URL
    key: str | None = field(default=None, repr=False)

    def list_models(self) -> list[str]:
        """Return the models on offer, if the server lists them. Raises `AgentUnavailable`."""
        try:
            with httpx.Client(timeout=_CHECK_SECONDS, **self._make_client_options()) as client:
                response = client.get("models")
        except httpx.HTTPError as error:
            raise AgentUnavailable(
                f"{self._explain_unreachable(error)} Start the server, or correct base_url."
            ) from None
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise AgentUnavailable(f"The server refused the key. {_FIXES[Outcome.BAD_KEY]}")
        try:
            return [str(model["id"]) for model in response.json()["data"]]
        except (ValueError, LookupError, TypeError):
            return []

    def complete(self, body: Mapping[str, object], request: Request) -> Completion:
        completion = Completion()
        streamed = {**body, "stream": True, "stream_options": {"include_usage": True}}
        try:
            asyncio.run(self._stream(streamed, request, completion))
        except KeyboardInterrupt:
            completion.outcome = Outcome.INTERRUPTED
        except TimeoutError:
            completion.fail(
                Outcome.TIMED_OUT,
                f"The model was still answering after {request.timeout:g} s. "
                "Raise --turn-timeout, or lower max_tokens.",
            )
        except (httpx.ReadTimeout, httpx.WriteTimeout):
            completion.fail(
                Outcome.STALLED, f"The server was silent for {request.idle_timeout:g} s."
            )
        except httpx.HTTPError as error:
            completion.fail(Outcome.OUTAGE, self._explain_unreachable(error))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            completion.fail(Outcome.CRASHED, f"The reply is not a chat completion: {error}.")
        return completion

    async def _stream(self, body: Mapping[str, object], request: Request, into: Completion) -> None:
        async with (
            asyncio.timeout(request.timeout),
            httpx.AsyncClient(
                timeout=request.idle_timeout, **self._make_client_options()
            ) as client,
            client.stream("POST", "chat/completions", content=json.dumps(body)) as response,
        ):
            if not response.is_success:
                _take_error(await _read_document(response), response.status_code, into)
                into.retry_at = (
                    _read_retry_time(response.headers.get("retry-after", "")) or into.retry_at
                )
            elif "event-stream" in response.headers.get("content-type", ""):
                await _take_events(response, into)
            else:
                _take_event(await _read_document(response), into)

    def _make_client_options(self) -> dict[str, Any]:
        headers = {"content-type": "application/json"}
        if self.key:
            headers["authorization"] = f"Bearer {self.key}"
        # A proxy from the environment cannot reach a server on this machine.
        is_local = self.url.host in ("localhost", "127.0.0.1", "::1")
        return {"base_url": self.url, "headers": headers, "trust_env": not is_local}

    def _explain_unreachable(self, error: httpx.HTTPError) -> str:
        reason = str(error).rstrip(".") or type(error).__name__
        return f"The connection to {self.url.netloc.decode()} failed: {reason}."


async def _take_events(response: httpx.Response, into: Completion) -> None:
    async for line in _read_lines(response):
        name, _, data = line.partition(b":")
        if data.strip() == b"[DONE]":
            return
        if name == b"data" and data.strip():
            _take_event(json.loads(data), into)
        if len(into.text) > MAX_REPLY_CHARACTERS:
            into.fail(Outcome.CAPPED, f"The reply passed {MAX_REPLY_CHARACTERS} characters.")
        if into.outcome is not Outcome.DONE:
            return
    if into.finish_reason is None:
        into.fail(Outcome.OUTAGE, "The server closed the connection before the reply ended.")


async def _read_lines(response: httpx.Response) -> AsyncIterator[bytes]:
    """Yield a response's lines, up to a limit of length.

    httpx's own `aiter_lines` would hold a line of any length.
    """
    partial = b""
    async for chunk in response.aiter_bytes():
        *lines, partial = (partial + chunk).split(b"\n")
        if len(partial) > _MAX_EVENT_BYTES:
            raise ValueError("one event is larger than 1 MB")
        for line in lines:
            yield line
    yield partial


async def _read_document(response: httpx.Response) -> Any:
    body = b""
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > _MAX_EVENT_BYTES:
            break
    try:
        return json.loads(body)
    except ValueError:
        return {"error": body[:300].decode(errors="replace") or "no reason given"}


def _take_event(event: Any, into: Completion) -> None:
    if event.get("error"):
        _take_error(event, None, into)
        return
    into.model = str(event.get("model") or "") or into.model
    for choice in (event.get("choices") or [])[:1]:
        into.text += (choice.get("delta") or choice.get("message") or {}).get("content") or ""
        into.finish_reason = choice.get("finish_reason") or into.finish_reason
    if usage := event.get("usage"):
        cached = int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
        fresh = max(0, int(usage.get("prompt_tokens") or 0) - cached)
        into.tokens = Tokens(fresh, cached, output=int(usage.get("completion_tokens") or 0))


def _take_error(document: Any, status: int | None, into: Completion) -> None:
    error = document.get("error", document) if isinstance(document, dict) else document
    fields = error if isinstance(error, dict) else {"message": error}
    message = " ".join(str(fields.get("message", error)).split())[:300].rstrip(".")
    code = fields.get("code")
    status = status or (code if isinstance(code, int) else None)
    said = f"The server answered {status or 'with an error'}: {message}."
    verdict = classify(message, status=status or 0, code=f"{fields.get('type')} {code}")
    is_too_long = status == 413 or "context size" in message  # The second is llama.cpp's.
    into.fail(Outcome.CONTEXT_OVERFLOW if is_too_long else verdict.outcome, said)
    into.retry_at = verdict.retry_at


def _read_retry_time(retry_after: str) -> float | None:
    if re.fullmatch(r"\d{1,9}(\.\d+)?", retry_after):
        return time.time() + float(retry_after)
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp()
    return None
