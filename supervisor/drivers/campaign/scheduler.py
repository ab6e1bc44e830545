"""The daemon's loop: give each free worker the best target that the budget and the clock allow."""

import math
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from structlog.typing import FilteringBoundLogger

from scate.policies.base import Prior
from scate.policies.outlook import Outlook
from scate.supervisor.drivers.campaign.clock import Clock, format_time
from scate.supervisor.drivers.campaign.detach import UNDER_WAY
from scate.supervisor.drivers.campaign.fallbacks import FallbackChain, list_agents
from scate.supervisor.drivers.campaign.pool import WorkerPool, WorkerResult, WorkerTask
from scate.supervisor.drivers.campaign.queue import TargetQueue, rate_target
from scate.supervisor.engine.agent import AgentChoice
from scate.supervisor.engine.budget import guess_dearest_turn, share_out
from scate.supervisor.engine.disk import DiskFull, require_space
from scate.supervisor.model.campaign import (
    Activity,
    CampaignProgress,
    CampaignState,
    DesiredState,
    QueuedTarget,
)
from scate.supervisor.model.job import Stop
from scate.supervisor.model.run import RunEnding
from scate.supervisor.report.progress import BOOKKEEPING
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.campaigns import CampaignLedger

STOPPED = RunEnding(Stop.STOPPED)
POLL_SECONDS = 0.25
PUBLISH_SECONDS = 2.0
FRESH_TURNS = 10
"""The outlook is rebuilt from the log after each of the first turns, and then after so many."""
LEAST_SHARE_USD = 1e-9
"""Less is what rounding leaves. A worker would hand it back at once, again and again."""
MOST_DEATHS = 3
"""Of workers in a row at one target, which is then taken to be the cause."""
MOST_FAILED_TARGETS = 5
"""In a row, after which the fault is taken not to lie with the targets."""


@dataclass
class _Assignment:
    task: WorkerTask
    given: float
    doing: str = ""


class Scheduler:
    def __init__(
        self,
        ledger: CampaignLedger,
        pool: WorkerPool,
        settings: Settings,
        log: FilteringBoundLogger,
        priors: Mapping[str, Prior],
        suite_seconds: float,
    ) -> None:
        self.ledger, self.pool, self.store = ledger, pool, ledger.store
        self.settings, self.log, self.priors = settings, log, priors
        self.agents = FallbackChain(list_agents(settings), settings)
        self.outlooks: dict[str, Outlook] = {}
        targets, campaign = ledger.read_queue(), ledger.campaign
        rate = partial(self._rate, self.agents.first_back.agent)
        self.queue = TargetQueue((each for each in targets if not each.stop), rate)
        measuring = sum(each.seconds for each in targets)
        self.clock = Clock(campaign.started, campaign.spec.deadline, suite_seconds, measuring)
        self.progress = CampaignProgress(
            CampaignState.RUNNING,
            targets=len(targets),
            begun=sum(each.begun for each in targets),
            finished=sum(bool(each.stop) for each in targets),
            broken_tests=campaign.progress.broken_tests,
        )
        self.busy: dict[int, _Assignment] = {}
        self.current: dict[int, QueuedTarget] = {}
        """The target whose turn each free worker has just taken."""
        self.turns, self.failed_targets = self.store.count_turns(ledger.id), 0
        self.deaths = Counter[str]()
        self.ending: RunEnding | None = None
        self._published = (CampaignProgress(), 0.0)

    def run(self) -> RunEnding:
        """Hand out turns until no worker is busy and none will be again."""
        self.ledger.publish(self.progress)
        self.log.debug(UNDER_WAY, doing="Starting the workers", run=self.ledger.id)
        while True:
            desired, now = self.ledger.desired, time.time()
            if desired is DesiredState.STOP:
                self._end(STOPPED)
            elif now >= self.clock.cutoff:
                self._end_at_deadline()
            elif not self.ending and desired is DesiredState.RUN:
                self._assign_tasks(now)
            while self.current:
                rate = partial(self._rate, self.agents.first_back.agent)
                self.queue.put(self.current.popitem()[1], rate)
            if not self.busy and not self.ending:
                self._end_if_over(now)
            if not self.busy and self.ending:
                self.ledger.publish(self.progress)
                return self.ending
            self._publish(desired, now)
            for number, message in self.pool.poll(POLL_SECONDS):
                if isinstance(message, WorkerResult):
                    self._take_result(number, message)
                else:
                    self._relay(number, message)

    def _assign_tasks(self, now: float) -> None:
        agent = self.agents.find_available(now)
        free = [number for number in range(1, self.pool.size + 1) if number not in self.busy]
        free.sort(key=lambda number: number not in self.current)
        while free and agent and self.clock.has_time_for_a_turn(now):
            takers = min(len(free), len(self.queue) + len(self.current.keys() & set(free)))
            if not takers or not (usd := self._find_share(agent, takers)):
                return
            require_space(scate_home())
            number = free.pop(0)
            queued = self.queue.take(partial(self._rate, agent), self.current.pop(number, None))
            limit = usd + self.store.sum_spent(self.ledger.id, queued.target.label)
            task = WorkerTask(queued, agent, limit, self.agents.is_fallback(agent))
            self.pool.submit(number, task)
            self.busy[number] = _Assignment(task, now)

    def _find_share(self, agent: AgentChoice, takers: int) -> float:
        """Return the dollars for the next task, or 0 if it must not start."""
        run, tasks = self.ledger.id, [each.task for each in self.busy.values()]
        with self.store.atomically():  # a busy worker may book at any moment
            unspent = [
                max(each.limit - self.store.sum_spent(run, each.label), 0.0) for each in tasks
            ]
            spent = self.store.sum_spent(run)
        left, mean = self.settings.budget - spent, spent / max(self.turns, 1)
        if (dearest := self._get_outlook(agent).dearest_usd) is None:
            dearest = guess_dearest_turn(self.settings)
        if agent.ladder:  # a turn must fit on the first rung, and may be taken on any
            usual = [self.store.estimate_cost(learner) for learner in agent.rungs.values()]
            mean, dearest = min(mean, usual[0]), max(dearest, *usual)
        share = share_out(left, unspent, takers, mean, dearest)
        return share if share >= LEAST_SHARE_USD else 0.0

    def _end_if_over(self, now: float) -> None:
        first = self.agents.first_back
        wait = max(first.back_at - now, 0)
        has_time = self.clock.has_time_for_a_turn(now + wait)
        if not self.queue:
            self.ending = RunEnding()
        elif not self._find_share(first.agent, 1):
            self.ending = RunEnding(Stop.BUDGET)
        elif wait and (wait > self.settings.campaign.longest_sleep or not has_time):
            is_failure, why = first.stop is Stop.AGENT_FAILED or not self.turns, self.agents.reasons
            self.ending = (
                RunEnding(first.stop, why) if is_failure else RunEnding(first.stop, None, (why,))
            )
        elif not has_time:
            self._end_at_deadline()

    def _end_at_deadline(self) -> None:
        when = format_time(self.clock.deadline or math.inf)
        self._end(RunEnding(Stop.DEADLINE, notes=(f"It stopped so as to be ready by {when}.",)))

    def _end(self, ending: RunEnding) -> None:
        if not self.ending:
            self.ending = ending
            self.pool.interrupt()

    def _take_result(self, number: int, result: WorkerResult) -> None:
        assigned, now = self.busy.pop(number), time.time()
        agent, before = assigned.task.agent, assigned.task.queued
        if result.disk_full:
            raise DiskFull(result.fault)
        if result.fault:
            require_space(scate_home())  # or the target would be blamed
            self.store.db.check()
        if result.died and self.ending:
            return
        queued = self._count_fault(result) if result.fault else result.queued
        self.ledger.save_queue([queued])
        self.clock.measuring_seconds += queued.seconds - before.seconds
        self.progress = replace(
            self.progress,
            begun=self.progress.begun + queued.begun - before.begun,
            finished=self.progress.finished + bool(queued.stop),
        )
        if result.turns:
            self.turns, self.failed_targets = self.turns + result.turns, 0
            self.deaths.pop(queued.target.label, None)
            self.clock.note_turn((now - assigned.given) / result.turns)
            self._refresh_outlook(agent, queued)
        if result.reply and (why := self.agents.note_reply(agent, result.reply, result.idle, now)):
            self.log.warning("agent off duty", why=why)
        if not queued.stop:
            self.current[number] = queued

    def _count_fault(self, result: WorkerResult) -> QueuedTarget:
        label = result.queued.target.label
        self.log.warning("target failed", target=label, why=result.fault)
        self.deaths[label] += 1
        if result.died and self.deaths[label] < MOST_DEATHS:
            return result.queued
        self.failed_targets += 1
        if self.failed_targets >= MOST_FAILED_TARGETS:
            why = f"{self.failed_targets} targets failed in a row. The last: {result.fault}"
            self._end(RunEnding(Stop.ERROR, why))
        return replace(result.queued, stop=Stop.ERROR, failure=result.fault)

    def _refresh_outlook(self, agent: AgentChoice, queued: QueuedTarget) -> None:
        outlook, last = self._get_outlook(agent), queued.situation.earlier[-1:]
        is_dearest = any(each.cost_usd > (outlook.dearest_usd or 0) for each in last)
        if is_dearest or queued.stop or self.turns < FRESH_TURNS or self.turns % FRESH_TURNS == 0:
            self.outlooks.clear()

    def _rate(self, agent: AgentChoice, queued: QueuedTarget) -> float:
        return rate_target(queued, self._get_outlook(agent, queued.situation.rung))

    def _get_outlook(self, agent: AgentChoice, rung: str = "") -> Outlook:
        if (learner := agent.rungs.get(rung, agent.learner)) not in self.outlooks:
            history = self.store.read_history(learner, self.settings.reward.worth_usd)
            self.outlooks[learner] = Outlook(history, self.settings.learning, self.priors)
        return self.outlooks[learner]

    def _relay(self, number: int, event: Mapping[str, Any]) -> None:
        if number in self.busy and "doing" in event:
            self.busy[number].doing = event["doing"]
        facts = {key: value for key, value in event.items() if key not in BOOKKEEPING}
        getattr(self.log, event["level"])(event["event"], **{**facts, "worker": number})

    def _publish(self, desired: DesiredState, now: float) -> None:
        state, detail = CampaignState.RUNNING, ""
        if desired is DesiredState.PAUSE:
            state = CampaignState.PAUSING if self.busy else CampaignState.PAUSED
        elif not self.busy and not self.agents.find_available(now):
            state, detail = CampaignState.SLEEPING, self.agents.reasons
        workers = tuple(
            Activity(number, each.task.label, each.task.agent.name, each.doing)
            for number, each in sorted(self.busy.items())
        )
        progress = replace(self.progress, state=state, detail=detail, workers=workers)
        last, when = self._published
        if state is not last.state and last.state is not CampaignState.SURVEYING:
            self.log.info("state", state=state, detail=detail)
        if state is not last.state or (progress != last and now > when + PUBLISH_SECONDS):
            self.ledger.publish(progress)
            self._published = progress, now
