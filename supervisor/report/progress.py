"""A run's log as it happens: a line for each event, and on a terminal what is being done now."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rich.text import Text

from scate.supervisor.log import Listener
from scate.supervisor.observe.quoting import printable
from scate.supervisor.report.terminal import console, say, score

BOOKKEEPING = ("event", "level", "timestamp")


@contextmanager
def live_progress() -> Iterator[Listener]:
    out = console(stderr=True)
    status = out.status("", refresh_per_second=6)

    def listen(event: Mapping[str, Any]) -> None:
        if event["level"] == "debug":
            status.update(Text(printable(" ".join(event["doing"].split())[: out.width - 4]), "dim"))
        elif line := describe(event):
            say(out, line, "yellow" if event["level"] == "warning" else "")

    if out.is_terminal:
        status.start()
    try:
        yield listen
    finally:
        status.stop()


def describe(event: Mapping[str, Any]) -> str:
    match event["event"]:
        case "started":
            facts = filter(None, [event["agent_version"], event["model"], event["why"]])
            return (
                f"Run {event['run']}: {event['agent']} ({', '.join(facts)}), "
                f"budget ${event['budget']:.2f}, at most {event['max_turns']} turns a target, "
                f"policy {event['policy']}.\nTests run in {event['python']}. {event['sandbox']}."
            )
        case "target":
            return f"{event['target']}: {_figures(event)}"
        case "turn":
            ending = (
                "" if event["outcome"] == "done" else f" ({event['outcome'].replace('_', ' ')})"
            )
            return (
                f"  {event['number']}. {event['arm']}{ending}: kept {event['kept']}, "
                f"rejected {event['rejected']}; {_figures(event)}; ${event['cost_usd']:.2f}"
            )
    details = ", ".join(f"{key}: {value}" for key, value in event.items() if key not in BOOKKEEPING)
    return f"  {event['event']} ({details})" if event["level"] == "warning" else ""


def _figures(event: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {score(event[name])}" for name in ("lines", "branches", "mutants"))
