"""A campaign in a terminal: its plan, its status, its log and its end."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from scate.supervisor.drivers.campaign.clock import format_time
from scate.supervisor.drivers.campaign.control import CampaignStatus, read_status
from scate.supervisor.drivers.campaign.preview import Preview
from scate.supervisor.engine.log import Listener
from scate.supervisor.model.campaign import FINISHED_BEFORE, CampaignState
from scate.supervisor.model.quoting import clip, count, printable
from scate.supervisor.model.reports import RunReport, Skipped
from scate.supervisor.model.target import label_of
from scate.supervisor.report.progress import describe, live_progress
from scate.supervisor.report.run_text import list_headline
from scate.supervisor.report.state import name_state
from scate.supervisor.report.terminal import say, table
from scate.supervisor.report.words import by_rung, dollars, one_line, score
from scate.supervisor.store.campaigns import Campaign

ROWS_PAST_THE_BUDGET = 5
WATCH_SECONDS = 1.0


@contextmanager
def show_progress() -> Iterator[Listener]:
    with live_progress() as show:

        def listen(event: Mapping[str, Any]) -> None:
            if event["level"] == "debug":
                show(event)
            elif text := describe_event(event):
                show({"event": "said", "level": event["level"], "text": text})

        yield listen


def describe_event(event: Mapping[str, Any]) -> str:
    """Word an event. Workers speak by turns, so each line names its target."""
    match event["event"]:
        case "started":
            return f"{describe(event)}\nThe survey found {count(event['targets'], 'target')}."
        case "resumed":
            return f"Resumed, with {dollars(event['spent'])} of {dollars(event['budget'])} spent."
        case "state":
            return f"Now {event['state']}. {event['detail']}".strip()
        case "delivered":
            return f"Delivered: {event['branch'] or event['patch'] or 'no new test'}."
        case "agent off duty" | "cut short":
            return str(event["why"])
        case "target failed":
            return f"{event['target']}: {event['why']}"
        case "stopped":
            why = f". {event['why']}" if event.get("why") else ""
            return f"{event['target']}: stopped ({event['reason'].replace('_', ' ')}){why}"
        case "chose" | "turn" | "planned" | "plan ended":
            return f"{event['target']}: {describe(event).strip()}"
    return describe(event).strip().removesuffix(" ()")


def show_log(out: Console, events: Iterable[Mapping[str, Any]], as_json: bool) -> None:
    for event in events:
        if as_json:
            print(json.dumps(event), flush=True)
        elif text := describe_event(event) or event.get("traceback"):
            when = datetime.fromisoformat(event["timestamp"]).astimezone()
            say(out, f"{when:%d %b %H:%M:%S}  {text}", "" if event["level"] == "info" else "yellow")


def watch(out: Console, campaign: Campaign) -> None:
    """Show the status until the end. A pipe gets it anew when a figure or the state changes."""
    last, status = None, None
    with Live(console=out, auto_refresh=False) if out.is_terminal else nullcontext() as live:
        while True:
            status = read_status(campaign.id, status)
            if live:
                live.update(_render_status(status), refresh=True)
            elif (figures := replace(status, workers=())) != last:
                show_status(out, status)
                last = figures
            if not status.pid:
                return
            time.sleep(WATCH_SECONDS)


def show_status(out: Console, status: CampaignStatus) -> None:
    out.print(_render_status(status), soft_wrap=True)


def _render_status(status: CampaignStatus) -> Group:
    state, headline = name_state(status.state, status.stopped), status.headline
    detail = "" if headline and status.state is CampaignState.INTERRUPTED else status.detail
    lines = [
        f"Campaign {status.run} in {status.repo}: {state}. {detail}".strip(),
        status.error or "",
    ]
    lines += [text for text, _ in list_headline(headline)] if headline else []
    lines += [f"  Broken: {test}" for test in status.broken_tests]
    for each in headline.top if headline else ():
        place = f", at {each.where}" * bool(each.where)
        lines.append(f"  {each.id or '-'}  {one_line(each.reason)} ({each.standing}{place})")
    if status.state is not CampaignState.SURVEYING:
        lines.append(
            f"{count(status.turns, 'turn')}, with a budget of {dollars(status.budget)}. "
            f"Of {count(status.surveyed, 'target')}, {status.begun} begun and "
            f"{status.finished} finished."
        )
    if status.rungs:
        lines.append(by_rung(status.rungs))
    if status.deadline and status.pid:
        minutes = max(round((status.deadline - time.time()) / 60), 0)
        lines.append(
            f"Due at {format_time(status.deadline)}, in {minutes // 60} h {minutes % 60} min."
        )
    lines += [
        f"  {each.worker}. {each.agent} on {each.target}: {clip(' '.join(each.doing.split()), 120)}"
        for each in status.workers
    ]
    if headline:
        lines.append(f"Report: scate report {status.run}")
    return Group(*(Text(printable(line)) for line in lines if line))


def show_preview(out: Console, preview: Preview) -> None:
    if broken := preview.broken_tests:
        say(out, "\n  ".join([f"The change broke {count(len(broken), 'test')}:", *broken]), "red")
    covered = sum(each.within_budget for each in preview.targets)
    rows = table("Target", "Lines", "Branches", "Commits", "Gain", "Turns", "Cost")
    for number, each in enumerate(preview.targets[: covered + ROWS_PAST_THE_BUDGET], 1):
        rows.add_row(
            Text(printable(label_of(each.path, each.name))),
            *(score(each.lines), score(each.branches), str(each.commits)),
            *(f"{each.gain:.0f}", str(each.turns)),
            dollars(each.cost_usd) if each.within_budget else "over budget",
            end_section=number == covered,
        )
    out.print(rows)
    left_out, notes = _fold_finished(preview.skipped)
    for note in (
        *(f"Skipped {each.path}: {each.reason}" for each in left_out),
        *notes,
        *preview.notes,
    ):
        say(out, note, "yellow")
    reach = f"about {covered} of {count(len(preview.targets), 'target')}"
    cost = dollars(preview.estimated_cost_usd)
    say(out, f"A budget of {dollars(preview.budget)} reaches {reach}, for about {cost}.", "bold")
    basis = f"this agent's last {count(preview.logged_turns, 'turn')}"
    if not preview.logged_turns:
        basis = "other agents' turns, since this one has no record yet"
    say(out, f"Gain is in points, about one a branch. Costs rest on {basis}.")


def abridge(report: RunReport) -> RunReport:
    """Only count the targets that earlier campaigns finished, which would bury the rest."""
    skipped, notes = _fold_finished(report.skipped)
    return replace(report, skipped=skipped, notes=(*report.notes, *notes))


def _fold_finished(skipped: tuple[Skipped, ...]) -> tuple[tuple[Skipped, ...], list[str]]:
    others = tuple(each for each in skipped if not each.reason.startswith(FINISHED_BEFORE))
    finished = count(len(skipped) - len(others), "target")
    note = f"Skipped {finished} that an earlier campaign finished. --again takes them up."
    return others, [note] if others != skipped else []
