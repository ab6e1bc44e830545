"""The daemon's loop, with workers that only book costs and a clock that never waits."""

import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from scate.adapters.base import Outcome, Reply
from scate.supervisor.drivers.campaign import scheduler
from scate.supervisor.drivers.campaign.pool import WorkerResult
from scate.supervisor.engine.disk import DiskFull
from scate.supervisor.engine.log import open_log
from scate.supervisor.model.campaign import CampaignSpec, DesiredState, QueuedTarget
from scate.supervisor.model.job import Stop
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.campaigns import CampaignLedger
from scate.supervisor.store.store import Store
from support.toy_agents import PRIORS, situation

TURN_SECONDS = 60
DONE = Reply(Outcome.DONE)


def finish(task):
    return WorkerResult(replace(task.queued, begun=True, stop=Stop.MAX_TURNS), 1, DONE)


def go_on(task):
    return WorkerResult(task.queued, 1, DONE)


def refuse(task, outcome, **more):
    return WorkerResult(task.queued, 0, Reply(outcome, **more), idle=True)


class Simulation:
    """The pool and the clock. `answer` gives a task's result, or None while its agent works on."""

    def __init__(self, ledger):
        self.ledger, self.now, self.started = ledger, time.time(), time.time()
        self.open, self.tasks, self.states, self.is_interrupted = [], [], [], False
        self.price = self.estimate = 0.0
        self.when_idle = lambda: None

    def run(self, answer, deadline=None, targets="abc", **settings):
        """The targets promise less and less."""
        own = {"agent": "claude", "campaign": {}, **settings}
        chosen, ledger = Settings.model_validate(own), self.ledger
        self.answer, self.size = answer, chosen.campaign.workers
        ledger.create(Path(), CampaignSpec("", (), "", deadline=deadline and self.now + deadline))
        ledger.save_queue(
            QueuedTarget(TargetSpec(name), "", situation(900 / 2**number, arms=["continue"]))
            for number, name in reversed(list(enumerate(targets)))
        )
        return scheduler.Scheduler(ledger, self, chosen, open_log(None, None), PRIORS, 1).run()

    def submit(self, number, task):
        store = self.ledger.store
        assert task.limit > store.sum_spent("run", task.label)
        store.write(
            "INSERT INTO turns (run, target, started, learner, situation, weights, arm,"
            " probability) VALUES ('run', ?, 0, '', '', '', '', 1)",
            task.label,
        )
        call = store.open_call("run", task.label, "", self.estimate, is_question=False)
        self.open.append((number, task, call))
        self.tasks.append(task)

    def poll(self, timeout):
        self.now += TURN_SECONDS
        self.states.append(self.ledger.campaign.progress.state)
        assert len(self.states) < 300, "it spins"
        if not self.open:
            self.when_idle()
            return []
        number, task, call = self.open[0]
        ended = WorkerResult(task.queued, fault="Interrupted.", died=True)
        if not (result := ended if self.is_interrupted else self.answer(task)):
            return [(number, {"event": "working", "level": "debug", "doing": "thinking"})]
        self.ledger.store.write("UPDATE replies SET cost_usd = ? WHERE id = ?", self.price, call)
        self.open.pop(0)
        return [(number, result)]

    def interrupt(self):
        self.is_interrupted = True

    @property
    def order(self):
        return "".join(task.label for task in self.tasks)


@pytest.fixture
def simulation(home, monkeypatch):
    with closing(Store(home)) as store:
        store.db.execute("PRAGMA synchronous = OFF")
        store.write("INSERT INTO runs (id, started, repo, header) VALUES ('run', 0, '', '{}')")
        found = Simulation(CampaignLedger(store, "run"))
        monkeypatch.setattr(scheduler, "time", SimpleNamespace(time=lambda: found.now))
        yield found


def test_the_budget_goes_to_the_best_targets(simulation):
    simulation.price = 1
    ending = simulation.run(finish, budget=2.5, campaign={"workers": 4})
    assert (ending.stop, simulation.order) == (Stop.BUDGET, "ab")
    assert simulation.ledger.campaign.progress.finished == 2


def test_the_estimate_of_an_open_call_is_part_of_its_share_and_not_held_back_twice(simulation):
    simulation.price = simulation.estimate = 1
    simulation.run(finish, budget=3, campaign={"workers": 3})
    assert [task.limit for task in simulation.tasks] == [1, 1, 1]
    assert len(simulation.states) == 3


def test_a_limit_is_a_share_on_top_of_what_the_target_has_cost(simulation):
    simulation.price = 1
    simulation.run(lambda task: (finish if task.label == "a" else go_on)(task), budget=3)
    assert [(task.label, task.limit) for task in simulation.tasks] == [("a", 3), ("b", 2), ("b", 2)]


def test_what_rounding_leaves_of_the_budget_starts_no_turn(simulation):
    assert (simulation.run(go_on, budget=1e-12).stop, simulation.tasks) == (Stop.BUDGET, [])


def test_a_limit_passes_the_work_to_a_fallback_and_then_is_slept_out(simulation):
    resets = {"claude": simulation.now + 3600, "codex": simulation.now + 600}

    def answer(task):
        is_limited = simulation.now < (reset := resets[task.agent.name])
        return refuse(task, Outcome.USAGE_LIMIT, retry_at=reset) if is_limited else finish(task)

    ending = simulation.run(answer, targets="a", campaign={"fallbacks": ["codex"]})
    assert [(task.agent.name, task.is_fallback) for task in simulation.tasks] == [
        *(("claude", False), ("codex", True), ("codex", True))
    ]
    assert (ending.stop, "sleeping" in simulation.states) == (None, True)


def test_a_limit_that_resets_after_the_deadline_ends_it(simulation):
    limit = {"outcome": Outcome.USAGE_LIMIT, "retry_at": simulation.now + 7200}
    ending = simulation.run(lambda task: refuse(task, **limit), deadline=3600)
    assert (ending.stop, simulation.order) == (Stop.USAGE_LIMIT, "a")
    assert "can be tried again at" in ending.error


@pytest.mark.parametrize("outcome", [Outcome.REFUSED, Outcome.BAD_KEY, Outcome.USAGE_LIMIT])
def test_an_agent_that_needs_the_user_is_retired_at_once(simulation, outcome):
    ending = simulation.run(
        lambda task: refuse(task, outcome, detail="No."), campaign={"fallbacks": ["codex"]}
    )
    assert [task.agent.name for task in simulation.tasks] == ["claude", "codex"]
    assert ending.error == "The agent claude cannot go on. No. The agent codex cannot go on. No."


def test_repeated_failures_of_the_agent_end_it_with_the_reason(simulation):
    ending = simulation.run(lambda task: refuse(task, Outcome.CRASHED, detail="Broken."))
    assert ending.error == "The agent claude failed 6 times running. Broken."
    assert len(simulation.tasks) == 6


def test_a_target_that_keeps_killing_its_worker_is_given_up(simulation):
    def answer(task):
        is_deadly = task.label == "a"
        return WorkerResult(task.queued, fault="Dead.", died=True) if is_deadly else finish(task)

    assert (simulation.run(answer).stop, simulation.order) == (None, "aaabc")
    assert [each.failure for each in simulation.ledger.read_queue()] == ["", "", "Dead."]


def test_faults_at_one_target_after_another_end_it(simulation):
    ending = simulation.run(lambda task: WorkerResult(task.queued, fault="No."), targets="abcdefg")
    assert (ending.error, simulation.order) == ("5 targets failed in a row. The last: No.", "abcde")


def test_a_full_disk_is_not_held_against_the_target(simulation):
    with pytest.raises(DiskFull):
        simulation.run(lambda task: WorkerResult(task.queued, fault="Full.", disk_full=True))
    assert not any(each.stop for each in simulation.ledger.read_queue())


def test_until_interrupts_a_turn_that_would_make_it_late(simulation):
    ending = simulation.run(lambda task: None, deadline=3600)
    assert (ending.stop, simulation.is_interrupted) == (Stop.DEADLINE, True)
    assert 3500 < simulation.now - simulation.started < 3600 + 2 * TURN_SECONDS
    assert not any(each.failure for each in simulation.ledger.read_queue())


def test_a_pause_lets_the_turn_finish_and_starts_no_other(simulation):
    def answer(task):
        simulation.ledger.request(DesiredState.PAUSE)
        return finish(task) if "pausing" in simulation.states else None

    simulation.when_idle = lambda: simulation.ledger.request(DesiredState.STOP)
    assert (simulation.run(answer).stop, simulation.order) == (Stop.STOPPED, "a")
    assert simulation.states == ["running", "pausing", "paused"]
