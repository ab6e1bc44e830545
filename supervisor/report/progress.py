"""A run's log as it happens: a line for each event, and on a terminal what is being done now."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from math import inf
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeRemainingColumn
from rich.spinner import Spinner
from rich.text import Text

from scate.supervisor.engine.log import Listener
from scate.supervisor.model.quoting import code, count, printable, some
from scate.supervisor.report import words
from scate.supervisor.report.terminal import console, say

BOOKKEEPING = ("event", "level", "timestamp")
LONGEST_SILENCE = 30
"""Seconds. A log has no spinner, so after that it gets a line on what is being done."""


class Bars:
    """Shows `working` events: what is being done, above a bar for whatever is being counted.

    An event that counts has a `unit`, a number `done` and a `total`.
    """

    def __init__(self, out: Console) -> None:
        columns = BarColumn(), MofNCompleteColumn(), "{task.description},", TimeRemainingColumn()
        self._progress = Progress(*columns, "left", console=out, speed_estimate_period=inf)
        self._spinner, self._tasks = Spinner("dots", style="status.spinner"), dict[str, TaskID]()
        whole = Group(self._spinner, self._progress)
        self.live = Live(whole, console=out, refresh_per_second=6, transient=True)

    def show(self, event: Mapping[str, Any]) -> None:
        doing = " ".join(event["doing"].split())[: self.live.console.width - 4]
        self._spinner.update(text=Text(printable(doing), "dim"))
        if not (unit := event.get("unit")):
            return
        if unit not in self._tasks:
            self._tasks[unit] = self._progress.add_task(unit, completed=event["done"])
        self._progress.update(self._tasks[unit], completed=event["done"], total=event["total"])
        if event["done"] >= event["total"]:
            self._progress.remove_task(self._tasks.pop(unit))


@contextmanager
def live_progress() -> Iterator[Listener]:
    out = console(stderr=True)
    bars, last_said = Bars(out), time.monotonic()

    def listen(event: Mapping[str, Any]) -> None:
        nonlocal last_said
        if event["level"] == "debug":
            bars.show(event)
            is_due = not out.is_terminal and time.monotonic() - last_said > LONGEST_SILENCE
            line = f"  ({words.one_line(event['doing'])})" if is_due else ""
        else:
            line = describe(event)
        if line:
            say(out, line, "yellow" if event["level"] == "warning" else "")
            last_said = time.monotonic()

    with bars.live if out.is_terminal else nullcontext():
        yield listen


def describe(event: Mapping[str, Any]) -> str:
    match event["event"]:
        case "started":
            return _describe_start(event)
        case "target":
            later = f", and {n} more to try" if (n := event.get("untried")) else ""
            return f"{event['target']}: {_format_figures(event)}{later}"
        case "chose" | "stopped":
            return _describe_decision(event)
        case "turn":
            return _describe_turn(event)
        case "passed":
            cost = words.dollars(event["cost_usd"])
            return f"     On a closer look it had nothing to ask, so it took no turn; cost {cost}"
        case "checked":
            cost = f" Checking cost {words.dollars(usd)}." if (usd := event.get("cost_usd")) else ""
            return f"     Bugs so far: {words.tally(event['verdicts']) or 'none'}.{cost}"
        case "resumed":
            spent, budget = words.dollars(event["spent"]), words.dollars(event["budget"])
            return f"Resuming run {event['run']}, which has spent {spent} of {budget}."
        case "said":
            return str(event["text"])
        case "planned" | "plan ended":
            return _describe_plan(event)
    details = ", ".join(f"{key}: {value}" for key, value in event.items() if key not in BOOKKEEPING)
    return f"  {event['event']} ({details})" if event["level"] == "warning" else ""


def _describe_start(event: Mapping[str, Any]) -> str:
    models = event["model"] or " → ".join(event.get("ladder", ()))
    facts = filter(None, [event["agent_version"], models, event["why"]])
    return (
        f"Run {event['run']}: {event['agent']} ({', '.join(facts)}), "
        f"budget {words.dollars(event['budget'])}, at most {count(event['max_turns'], 'turn')} "
        f"a target.\nPolicy: {words.policy(event['policy'])}.\n"
        f"Tests run in {event['python']}. {event['sandbox']}.\n"
        "Below are the shares of lines run, of branches taken, and of mutants (small faults put in "
        "on purpose; a sample, in a large target) caught. A turn's cost is what the agent reports, "
        "or else an estimate from its tokens or its time. Forecasts are in points: about one for a "
        "branch, and many for a bug."
    )


def _describe_decision(event: Mapping[str, Any]) -> str:
    action = f"Next: {_name_action(event)}. " if "arm" in event else ""
    return f"  {action}{event.get('why', '')}".rstrip()


def _describe_plan(event: Mapping[str, Any]) -> str:
    if ending := event.get("ending", "").replace("_", " "):
        return f"  Plan {ending}: gained {event['realised']}, predicted {event['q']:.1f}"
    origin = "drawn up from the code" if event["fallback"] else "the best on offer"
    return (
        f"  A plan of {count(event['steps'], 'step')}, {origin}: predicted value "
        f"{event['q']:.1f}; planning cost {words.dollars(event['cost_usd'])}"
    )


def _name_action(event: Mapping[str, Any], ending: str = "") -> str:
    title = event.get("title") or words.arm(event["arm"], {}).name
    rung = f" on {event['rung']}" if event.get("rung") else ""
    return f"{title} ({event['arm']}{ending}){rung}"


def _describe_turn(event: Mapping[str, Any]) -> str:
    ending = "" if event["outcome"] == "done" else f", {event['outcome'].replace('_', ' ')}"
    used, denied = event.get("allowance"), [code(each) for each in event.get("denied", ())]
    return (
        f"  {event['number']}. {_name_action(event, ending)}: "
        f"kept {event['kept']}, rejected {event['rejected']}; {_format_figures(event)}; "
        f"cost {words.dollars(event['cost_usd'])}"
        + ("" if used is None else f"; {used:.0%} of the subscription's allowance used")
        + (f"\n     The agent was not allowed to run {some(denied, 3)}." if denied else "")
    )


def _format_figures(event: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name} {words.score(event[name])}" for name in ("lines", "branches", "mutants")
    )
