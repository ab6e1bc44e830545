"""The daemon's loop: give each free worker the best target that the budget and the clock allow."""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from scate.policies.outlook import Outlook
from scate.supervisor.arms.registry import collect_priors
from scate.supervisor.drivers.campaign.agenda import Agenda
from scate.supervisor.drivers.campaign.clock import Clock, shown
from scate.supervisor.drivers.campaign.crew import Crew
from scate.supervisor.drivers.campaign.messages import WorkerResult, WorkerTask
from scate.supervisor.drivers.campaign.roster import Roster
from scate.supervisor.engine.agent import AgentChoice
from scate.supervisor.engine.budget import guess_dearest_turn, share_out
from scate.supervisor.engine.disk import DiskFull, require_space
from scate.supervisor.engine.engine import Engine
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
from scate.supervisor.store.campaigns import CampaignLedger

STOPPED = RunEnding(Stop.STOPPED)
POLL_SECONDS = 0.25
PUBLISH_SECONDS = 2.0
FRESH_TURNS = 10
"""The outlook is rebuilt from the log after each of the first turns, and then after so many."""
MOST_DEATHS = 3
"""Of workers in a row at one target, which is then taken to be the cause."""
MOST_FAILED_TARGETS = 5
"""In a row, after which the fault is taken not to lie with the targets."""


@dataclass
class _Errand:
    order: WorkerTask
    given: float
    doing: str = ""


class Scheduler:
    def __init__(
        self, engine: Engine, books: CampaignLedger, crew: Crew, agents: Sequence[AgentChoice]
    ) -> None:
        self.books, self.crew, self.store = books, crew, books.store
        self.settings, self.log = engine.settings, engine.observer.log
        self.priors = collect_priors(engine.strategy.arms)
        self.roster, self.outlooks = Roster(agents, self.settings), dict[str, Outlook]()
        entries, campaign = books.agenda(), books.campaign
        self.agenda = Agenda((each for each in entries if not each.stop), self._outlook(agents[0]))
        self.clock = Clock(
            campaign.started,
            campaign.charter.deadline,
            engine.observer.baseline.seconds,
            sum(each.seconds for each in entries),
        )
        self.progress = CampaignProgress(
            CampaignState.RUNNING,
            targets=len(entries),
            begun=sum(each.begun for each in entries),
            finished=sum(bool(each.stop) for each in entries),
        )
        self.busy: dict[int, _Errand] = {}
        self.at_hand: dict[int, QueuedTarget] = {}
        """The target whose turn each free worker has just taken."""
        self.turns, self.failed_targets = self.store.turns_taken(books.id), 0
        self.deaths = Counter[str]()
        self.ending: RunEnding | None = None
        self._published = (CampaignProgress(), 0.0)

    def work(self) -> RunEnding:
        """Returns once no worker is busy and none will be again."""
        while True:
            wish, now = self.books.wish, time.time()
            if wish is DesiredState.STOP:
                self._end(STOPPED)
            elif now >= self.clock.cutoff:
                self._end_at_deadline()
            elif not self.ending and wish is DesiredState.RUN:
                self._give_orders(now)
            self._shelve()
            if not self.busy and not self.ending:
                self._end_if_over(now)
            if not self.busy and self.ending:
                return self.ending
            self._publish(wish, now)
            for news in self.crew.news(POLL_SECONDS):
                if isinstance(news.message, WorkerResult):
                    self._take(news.worker, news.message)
                else:
                    self._relay(news.worker, news.message)

    def _give_orders(self, now: float) -> None:
        agent = self.roster.on_duty(now)
        free = [number for number in range(1, self.crew.size + 1) if number not in self.busy]
        free.sort(key=lambda number: number not in self.at_hand)
        while free and agent and self.clock.has_time_for_a_turn(now):
            takers = min(len(free), len(self.agenda) + len(self.at_hand.keys() & set(free)))
            if not takers or not (usd := self._allowance(agent, takers)):
                return
            require_space(scate_home())
            number, outlook = free.pop(0), self._outlook(agent)
            entry = self.agenda.take(outlook, self.at_hand.pop(number, None))
            order = WorkerTask(
                entry, agent, usd + self.store.spent(self.books.id, entry.target.label)
            )
            self.crew.give(number, order)
            self.busy[number] = _Errand(order, now)

    def _allowance(self, agent: AgentChoice, takers: int) -> float:
        run, tasks = self.books.id, [each.order for each in self.busy.values()]
        # A busy worker may book more at any moment, which must count as spent or as reserved.
        unspent = [max(t.limit - self.store.spent(run, t.entry.target.label), 0.0) for t in tasks]
        spent = self.store.spent(run)
        left, mean = self.settings.budget - spent, spent / max(self.turns, 1)
        if (dearest := self._outlook(agent).dearest_usd) is None:
            dearest = guess_dearest_turn(self.settings)
        return share_out(left, unspent, takers, mean, dearest)

    def _shelve(self) -> None:
        while self.at_hand:
            self.agenda.put(self.at_hand.popitem()[1], self._outlook(self.roster.first_back.agent))

    def _end_if_over(self, now: float) -> None:
        shift = self.roster.first_back
        wait = max(shift.back_at - now, 0)
        has_time = self.clock.has_time_for_a_turn(now + wait)
        if not self.agenda:
            self.ending = RunEnding()
        elif not self._allowance(shift.agent, 1):
            self.ending = RunEnding(Stop.BUDGET)
        elif wait and (wait > self.settings.campaign.longest_sleep or not has_time):
            is_failure = shift.stop is Stop.AGENT_FAILED or not self.turns
            why = self.roster.excuses
            self.ending = (
                RunEnding(shift.stop, why) if is_failure else RunEnding(shift.stop, None, (why,))
            )
        elif not has_time:
            self._end_at_deadline()

    def _end_at_deadline(self) -> None:
        when = shown(self.clock.deadline or math.inf)
        self._end(RunEnding(Stop.DEADLINE, notes=(f"It stopped so as to be ready by {when}.",)))

    def _end(self, ending: RunEnding) -> None:
        if not self.ending:
            self.ending = ending
            self.crew.recall()

    def _take(self, number: int, result: WorkerResult) -> None:
        errand, now = self.busy.pop(number), time.time()
        order, before = errand.order, errand.order.entry
        if result.disk_full:
            raise DiskFull(result.fault)
        if result.fault:
            require_space(scate_home())  # or the target would be blamed
        if result.died and self.ending:
            return
        entry = self._after_fault(result) if result.fault else result.entry
        self.books.save([entry])
        self.clock.measuring_seconds += entry.seconds - before.seconds
        self.progress = replace(
            self.progress,
            begun=self.progress.begun + entry.begun - before.begun,
            finished=self.progress.finished + bool(entry.stop),
        )
        if result.turns:
            self.turns, self.failed_targets = self.turns + result.turns, 0
            self.deaths.pop(entry.target.label, None)
            self.clock.note_turn((now - errand.given) / result.turns)
            self._learn(order.agent, entry)
        if why := self.roster.note(order.agent, result, now):
            self.log.warning("agent off duty", why=why)
        if not entry.stop:
            self.at_hand[number] = entry

    def _after_fault(self, result: WorkerResult) -> QueuedTarget:
        label = result.entry.target.label
        self.log.warning("target failed", target=label, why=result.fault)
        self.deaths[label] += 1
        if result.died and self.deaths[label] < MOST_DEATHS:
            return result.entry
        self.failed_targets += 1
        if self.failed_targets >= MOST_FAILED_TARGETS:
            why = f"{self.failed_targets} targets failed in a row. The last: {result.fault}"
            self._end(RunEnding(Stop.ERROR, why))
        return replace(result.entry, stop=Stop.ERROR, failure=result.fault)

    def _learn(self, agent: AgentChoice, entry: QueuedTarget) -> None:
        outlook, last = self._outlook(agent), entry.situation.earlier[-1:]
        is_news = any(each.cost_usd > (outlook.dearest_usd or 0) for each in last)
        if is_news or entry.stop or self.turns < FRESH_TURNS or self.turns % FRESH_TURNS == 0:
            del self.outlooks[agent.learner]

    def _outlook(self, agent: AgentChoice) -> Outlook:
        if agent.learner not in self.outlooks:
            history = self.store.history(agent.learner)
            self.outlooks[agent.learner] = Outlook(history, self.settings.learning, self.priors)
        return self.outlooks[agent.learner]

    def _relay(self, number: int, event: Mapping[str, Any]) -> None:
        if number in self.busy and "doing" in event:
            self.busy[number].doing = event["doing"]
        facts = {key: value for key, value in event.items() if key not in BOOKKEEPING}
        getattr(self.log, event["level"])(event["event"], **{**facts, "worker": number})

    def _publish(self, wish: DesiredState, now: float) -> None:
        state, detail = CampaignState.RUNNING, ""
        if wish is DesiredState.PAUSE:
            state = CampaignState.PAUSING if self.busy else CampaignState.PAUSED
        elif not self.busy and not self.roster.on_duty(now):
            state, detail = CampaignState.SLEEPING, self.roster.excuses
        workers = tuple(
            Activity(number, each.order.entry.target.label, each.order.agent.name, each.doing)
            for number, each in sorted(self.busy.items())
        )
        progress = replace(self.progress, state=state, detail=detail, workers=workers)
        last, when = self._published
        if state is not last.state and last.state is not CampaignState.SURVEYING:
            self.log.info("state", state=state, detail=detail)
        if state is not last.state or (progress != last and now > when + PUBLISH_SECONDS):
            self.books.publish(progress)
            self._published = progress, now
