"""Side questions: read-only, in parallel, each in a session of its own."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

from scate.adapters.base import Agent, Outcome, Reply, Request
from scate.supervisor.model.questions import AT_ONCE


def ask_all(
    agent: Agent, texts: Sequence[str], like: Request, book: Callable[[Request, Reply], None]
) -> list[str]:
    """The questions share the budget of `like`. Each reply is booked, also after Ctrl-C."""
    if not texts or like.budget_usd <= 0:
        return [""] * len(texts)
    requests = [
        replace(
            like,
            text=text,
            transcript=like.transcript.with_suffix(f".{number}"),
            budget_usd=like.budget_usd / len(texts),
        )
        for number, text in enumerate(texts)
    ]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        futures = [pool.submit(agent.ask, request) for request in requests]
        try:
            wait(futures)
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            agent.close()
            raise
        finally:
            for request, future in zip(requests, futures, strict=True):
                if not future.cancelled() and not future.exception():
                    book(request, storable(future.result()))
    replies = [storable(future.result()) for future in futures]
    if any(reply.outcome is Outcome.INTERRUPTED for reply in replies):
        raise KeyboardInterrupt
    return [reply.text if reply.outcome is Outcome.DONE else "" for reply in replies]


def storable(reply: Reply) -> Reply:
    """JSON from an agent can hold half a surrogate pair, which SQLite refuses."""
    text, detail = (each.encode(errors="replace").decode() for each in (reply.text, reply.detail))
    return replace(reply, text=text, detail=detail)
