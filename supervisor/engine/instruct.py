"""Giving the agent its instruction, through rate limits, outages and lost sessions."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from scate.adapters.base import Agent, Focus, Outcome, Reply, Request
from scate.supervisor.arms.instruction import render
from scate.supervisor.engine.brief import brief_for
from scate.supervisor.engine.choose import Decision
from scate.supervisor.engine.cost import cost_of
from scate.supervisor.engine.program import has_mcp, program
from scate.supervisor.engine.questions import storable
from scate.supervisor.engine.run import Run
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.keys import redactor_for

WORTH_WAITING = (Outcome.RATE_LIMIT, Outcome.USAGE_LIMIT, Outcome.OUTAGE)
NEEDS_FRESH_SESSION = (Outcome.CONTEXT_OVERFLOW, Outcome.LOST_SESSION)
NOT_THE_AGENTS_DOING = (*WORTH_WAITING, *NEEDS_FRESH_SESSION, Outcome.BAD_KEY, Outcome.REFUSED)
TAKING_MCP = ("claude", "gemini", "codex", "opencode", "acp")
HELPED_BY_TOOLS = ("target_branch", "deepen_setup")
"""The tools speak of coverage, which is what these arms ask for."""


@dataclass(frozen=True)
class Answer:
    reply: Reply
    """The last one, if the turn was tried more than once."""
    cost_usd: float
    """Of the whole turn, with its side questions."""
    session: str | None
    installed: tuple[str, ...] = ()
    """What changed meanwhile in the project's environment."""

    @property
    def halt(self) -> tuple[Stop, str] | None:
        """Why the run cannot go on, and what to tell the user."""
        outcome, detail = self.reply.outcome, self.reply.detail
        if outcome not in NOT_THE_AGENTS_DOING:
            return None
        if self.reply.retry_at:
            detail += f" It resets at {datetime.fromtimestamp(self.reply.retry_at):%H:%M on %d %b}."
        is_limit = outcome in (Outcome.RATE_LIMIT, Outcome.USAGE_LIMIT)
        return Stop.USAGE_LIMIT if is_limit else Stop.AGENT_FAILED, detail.strip() or outcome


def instruct(run: Run, job: Job, decision: Decision, agent: Agent) -> Answer:
    python = run.workspace.project.python
    environment, session, waits = python.fingerprint(), job.session, 0
    while True:
        request = _request(run, job, decision, session)
        reply = storable(agent.send(request))
        book(run, decision.number, request, reply)
        if reply.outcome is Outcome.INTERRUPTED:
            raise KeyboardInterrupt
        wait = _wait_after(run, reply, waits)
        if run.left <= 0:
            break
        if reply.outcome in NEEDS_FRESH_SESSION and session is not None:
            run.log.warning("starting a fresh session", cause=reply.outcome)
            session = None
        elif wait is not None:
            run.log.warning(
                "waiting", cause=reply.outcome, seconds=round(wait), detail=reply.detail
            )
            time.sleep(wait)
            session, waits = reply.session or session, waits + 1
        else:
            break
    cost = run.store.turn_cost(decision.number)
    return Answer(reply, cost, reply.session or session, installed_since(run, environment))


def installed_since(run: Run, fingerprint: Mapping[str, int]) -> tuple[str, ...]:
    now = run.workspace.project.python.fingerprint()
    return tuple(sorted({name for name, _ in fingerprint.items() ^ now.items()}))


def book(
    run: Run, turn: int | None, request: Request, reply: Reply, *, is_side: bool = False
) -> None:
    """Record a reply and its cost at once, so that no later fault can lose them."""
    cost, file = cost_of(reply, run.settings.reward), request.transcript
    if cost.source == "time" and reply.outcome in NOT_THE_AGENTS_DOING:
        cost = replace(cost, usd=0.0)  # time spent on being refused buys nothing
    redact = redactor_for(run.settings)
    transcript = redact(file.read_text(errors="replace")) if file.exists() else ""
    instruction = redact.in_code(request.text)  # it quotes the project's source
    run.store.add_reply(run.id, turn, instruction, reply, cost, transcript, is_side=is_side)
    file.unlink(missing_ok=True)


def _request(run: Run, job: Job, decision: Decision, session: str | None) -> Request:
    settings, offer, arm = run.settings, decision.offer, decision.choice.arm
    server = _mcp_server(run, arm)
    brief = replace(brief_for(run, job, session), tools=bool(server))
    doing = f"{job.target.label}, turn {len(job.turns) + 1} ({arm})"
    run.log.debug("working", doing=f"{doing}: the agent is working")
    run.workspace.restore_test_command()
    lines = {*offer.lines, *(start for start, _ in offer.branches)}
    lines |= {each.mutant.line for each in job.mutants if each.mutant.id in offer.mutants}
    seed, redact = settings.seed + len(job.turns), redactor_for(settings)
    builds_state = any(getattr(a, "builds_state", False) for a in run.arms if a.name == arm)
    return Request(
        render(offer, brief, settings.templates),
        run.workspace.folder / "transcript",
        settings.turn_timeout,
        settings.idle_timeout,
        run.left,
        session,
        Focus(
            arm,
            job.target.path,
            brief.target.module,
            job.test_file,
            frozenset(lines),
            seed,
            offer.aims_at_all,
            builds_state,
        ),
        server,
        on_activity=lambda words: run.log.debug("working", doing=f"{doing}: {redact(words)}"),
    )


def _mcp_server(run: Run, arm: str) -> tuple[str, ...]:
    if arm not in HELPED_BY_TOOLS or run.header.agent not in TAKING_MCP or not has_mcp():
        return ()
    return *program(), "mcp", "--attach", str(scate_home()), run.seat


def _wait_after(run: Run, reply: Reply, waits: int) -> float | None:
    retry = run.settings.retry
    if reply.outcome not in WORTH_WAITING or waits >= retry.attempts:
        return None
    if reply.retry_at:
        wait = max(reply.retry_at - time.time(), 0) + 1
        return wait if wait <= retry.longest_wait else None
    # With no time of reset, a usage limit means that the money has run out.
    is_passing = reply.outcome is not Outcome.USAGE_LIMIT
    return min(retry.first_wait * 2.0**waits, retry.longest_wait) if is_passing else None
