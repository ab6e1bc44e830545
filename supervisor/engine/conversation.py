"""Talking to an agent that scate has started, through rate limits, outages and lost sessions."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from scate.adapters.base import Agent, Focus, Outcome, Reply, Request
from scate.supervisor.engine import disk
from scate.supervisor.engine.agent import AgentChoice, start_agent
from scate.supervisor.engine.audience import Audience
from scate.supervisor.engine.engine import Engine
from scate.supervisor.engine.program import has_mcp, program
from scate.supervisor.engine.questions import ask_at_once, make_storable
from scate.supervisor.engine.signals import hold_signals
from scate.supervisor.model.job import Job
from scate.supervisor.model.turn import PASSING, SESSION_GONE
from scate.supervisor.python.checks.running import write_check_command
from scate.supervisor.settings.keys import redactor_for
from scate.supervisor.settings.model import RetrySettings
from scate.supervisor.workspace.workspace import CHECK_COMMAND

TAKING_MCP = ("claude", "gemini", "codex", "opencode", "acp")
SHARE_FOR_QUESTIONS = 0.5
"""Of what is left of the budget, so that the turn itself can still be paid for."""


@dataclass(frozen=True)
class Conversation:
    """Each target has a session of its own, whose tools never change, so its cache holds."""

    engine: Engine
    agent: Agent
    choice: AgentChoice
    worker: int | None = None
    """Its number in a campaign, by which the MCP tools find their target."""
    is_fallback: bool = False
    """It stands in for another agent, whose models the settings name."""

    @property
    def audience(self) -> Audience:
        return Audience(self.ask if self.agent.can_ask else None, bool(self._mcp_server))

    def instruct(self, job: Job) -> Job:
        """Send the pending instruction until it is answered, or until waiting is no use."""
        engine, log, waits = self.engine, self.engine.observer.log, 0
        engine.workspace.copy.stage(job.turn.draft.applied_to(job.work.files))
        while True:
            had_session, (call, request, reply) = bool(job.session), self._send(job)
            with hold_signals():
                job = replace(engine.take_draft(job), session=reply.session or job.session)
                with engine.store.atomically():
                    engine.budget.book(call, reply, request.transcript)
                    wait = find_wait(reply, waits, engine.settings.retry)
                    starts_afresh = reply.outcome in SESSION_GONE and had_session
                    is_retried = (starts_afresh or wait is not None) and engine.budget.left > 0
                    if not is_retried and reply.outcome is not Outcome.INTERRUPTED:
                        return engine.answer(job, reply)
                    job = engine.save(replace(job, session=None) if starts_afresh else job)
            if reply.outcome is Outcome.INTERRUPTED:
                raise KeyboardInterrupt
            if wait is None:
                log.warning("starting a fresh session", cause=reply.outcome)
            else:
                log.warning(
                    "waiting", cause=reply.outcome, seconds=round(wait), detail=reply.detail
                )
                time.sleep(wait)
                waits += 1

    def ask(self, job: Job, texts: Sequence[str], model: str | None) -> list[Reply]:
        """Ask an arm's questions at once, and book each reply as it comes."""
        engine = self.engine
        engine.workspace.copy.stage(job.work.files)
        like = replace(self._request(job), budget_usd=engine.budget.left * SHARE_FOR_QUESTIONS)
        count, usd = engine.store.sum_question_costs(engine.run, "")
        with ExitStack() as stack:
            agent = self.agent
            if model and not self.is_fallback:
                cheaper = self.choice.with_model(model)
                agent, _ = stack.enter_context(start_agent(cheaper, engine.workspace))
            calls = stack.enter_context(
                engine.budget.reserve(
                    job.target.label, texts, usd / max(count, 1), is_question=True
                )
            )

            def book(number: int, request: Request, reply: Reply) -> None:
                engine.budget.book(calls[number], reply, request.transcript, is_answer=True)
                if reply.outcome is not Outcome.DONE:
                    facts = {"cause": reply.outcome, "detail": reply.detail}
                    engine.observer.log.warning("a question got no answer", **facts)

            return ask_at_once(agent, texts, like, book)

    def _send(self, job: Job) -> tuple[int, Request, Reply]:
        engine, turn, redact = self.engine, job.turn, redactor_for(self.engine.settings)
        action = " on ".join(filter(None, [turn.choice.arm, turn.rung]))
        doing = f"{job.target.label}, turn {len(job.turns) + 1} ({action})"

        def report(words: str) -> None:
            engine.observer.log.debug("working", doing=f"{doing}: {redact(words)}")

        disk.set_room_aside(engine.workspace.folder)
        engine.workspace.restore_test_command(turn.offer.packages)
        root = engine.workspace.copy.root
        write_check_command(engine.workspace, root / CHECK_COMMAND, root)
        request = replace(
            self._request(job),
            text=turn.instruction if job.session else turn.full_instruction,
            session=job.session,
            mcp_server=self._mcp_server,
            on_activity=report,
        )
        usual = engine.store.estimate_cost(turn.learner)
        with engine.budget.reserve(job.target.label, [request.text], usual) as (call,):
            report("the agent is working")
            try:
                return call, request, make_storable(self.agent.send(request))
            except (Exception, KeyboardInterrupt):
                engine.save(engine.take_draft(job))
                raise

    def _request(self, job: Job) -> Request:
        engine, offer, arm = self.engine, job.turn.offer, job.turn.choice.arm
        settings, module = engine.settings, engine.observer.target(job.target).module
        lines = {*offer.lines, *(start for start, _ in offer.branches)}
        lines |= {each.mutant.line for each in job.mutants if each.mutant.id in offer.mutants}
        focus = Focus(
            *(arm, job.target.path, module, job.test_file, frozenset(lines)),
            seed=settings.seed + len(job.turns),
            aims_at_all=offer.aims_at_all,
            builds_state=getattr(engine.strategy.find_arm(arm), "builds_state", False),
        )
        limits = settings.turn_timeout, settings.idle_timeout, engine.budget.left
        transcript = engine.workspace.folder / "transcript"
        return Request("", transcript, *limits, focus=focus, rung=job.turn.rung)

    @property
    def _mcp_server(self) -> tuple[str, ...]:
        if self.choice.name not in TAKING_MCP or not has_mcp():
            return ()
        place = self.engine.run if self.worker is None else f"{self.engine.run}/{self.worker}"
        return *program(), "mcp", "--attach", str(self.engine.store.home), place


def find_wait(reply: Reply, waits: int, retry: RetrySettings) -> float | None:
    """Return the seconds after which a failed attempt is worth repeating, if it is."""
    if reply.outcome not in PASSING or waits >= retry.attempts:
        return None
    if reply.retry_at:
        wait = max(reply.retry_at - time.time(), 0) + 1
        return wait if wait <= retry.longest_wait else None
    # With no time of reset, a usage limit means that the money has run out.
    is_passing = reply.outcome is not Outcome.USAGE_LIMIT
    return min(retry.first_wait * 2.0**waits, retry.longest_wait) if is_passing else None
