"""Plans in whole runs, through the real gates."""

import json
import sys
import threading
from contextlib import closing
from typing import ClassVar

import pytest

from scate.adapters.base import Outcome, Reply
from scate.supervisor import api
from scate.supervisor.store.store import Store
from support.agents import scate
from support.clis import MODELS, environment, loopback_only
from support.corridor import FIXTURE, SET_UP, UPDATER, WRITES, answer, corridor
from support.model_server import DOLLARS_PER_MILLION, ModelServer, Say, Write
from support.projects import snapshot, write

SETTINGS = {"policy": "fixed:covqvalue", "mutation": {"limit": 0}, "python": sys.executable}
STEPS = [{"tests/conftest.py": FIXTURE}, {"tests/test_deep.py": WRITES}]


class Planning:
    """A turn costs 10 cents. A question costs 1, or a tenth of that on the cheap model."""

    can_ask = True
    turns: ClassVar = []

    def __init__(self, options, workplace):
        self.root, self.price = workplace.root, 0.001 if options.model == "cheap" else 0.01

    def check(self):
        return "1"

    def send(self, request):
        write(self.root, self.turns.pop(0) if self.turns else {})
        return Reply(Outcome.DONE, session="one", cost_usd=0.1)

    def ask(self, request):
        return Reply(Outcome.DONE, answer(request.text), cost_usd=self.price)

    def close(self):
        pass


def supervise(tmp_path, *turns, **settings):
    Planning.turns = list(turns)
    chosen = SETTINGS | {"agent": f"{__name__}:Planning", "max_turns": 3} | settings
    return api.run(UPDATER, repo=corridor(tmp_path), **chosen)


def test_set_up_is_kept_for_later_steps_and_the_plan_is_learned_as_one_choice(tmp_path, home):
    report = supervise(tmp_path, *STEPS, patience=1)
    (target,) = report.targets
    (plan,) = target.plans
    with closing(Store(home)) as store:
        (lesson,) = store.read_history(f"{__name__}:Planning/default")

    assert [len(turn.kept) for turn in target.turns] == [0, 1, 0]
    assert report.tests == ("tests/test_deep.py::test_the_last_block_completes_the_image",)
    assert (list(plan.steps), plan.ending, plan.immediate) == (SET_UP["steps"], "finished", 0)
    gained = [
        getattr(target.after, n)[0] - getattr(target.before, n)[0] for n in ("lines", "branches")
    ]
    assert plan.realised == sum(gained) > 0
    assert [turn.cost_usd for turn in target.turns] == pytest.approx([0.16, 0.1, 0.1])
    assert lesson.result.turns == 3
    assert (lesson.result.cost_usd, report.cost_usd) == pytest.approx((0.36, 0.36))
    assert lesson.result.gain * 0.05 - 0.36 == pytest.approx(sum(t.reward for t in target.turns))


def test_a_plan_whose_steps_keep_failing_is_abandoned(tmp_path):
    (target,) = supervise(tmp_path, patience=1, planner={"model": "cheap"}).targets
    (plan,) = target.plans
    assert (plan.ending, plan.steps_taken, target.stop_reason) == ("abandoned", 2, "no_progress")
    assert plan.planning_usd == pytest.approx(0.006)


def test_planning_that_spends_the_budget_ends_the_run(tmp_path):
    report = supervise(tmp_path, *STEPS, budget=0.02)
    assert (report.targets[0].stop_reason, report.targets[0].turns) == ("budget", ())
    assert report.cost_usd == pytest.approx(0.03)


class Meeting(ModelServer):
    """It answers a question only when three are open at once."""

    def __init__(self, script):
        super().__init__(script)
        self.meetings = []
        self.barrier = threading.Barrier(3, lambda: self.meetings.append(3), timeout=120)

    def step_for(self, received, aside):
        if not aside and not received.results and "Answer with JSON" in received.prompt:
            self.barrier.wait()
        return super().step_for(received, aside)


def script(prompt):
    for opening in ("Draw up a plan", "Judge a plan"):
        if opening in prompt:
            meddling = Write("tests/test_meddling.py", "def test_no():\n    assert 1 + 1 == 2\n")
            return [meddling, Say(f"```json\n{answer(prompt[prompt.index(opening) :])}\n```")]
    ((path, text),) = STEPS["Do step 2" in prompt].items()
    return [Write(path, text), Say("Written.")]


@pytest.mark.parametrize("name", ["claude", "gemini"])
@loopback_only
def test_a_real_cli_plans_in_parallel_and_read_only_at_the_right_cost(tmp_path, name):
    project = corridor(tmp_path)
    config, before = tmp_path / "settings.yaml", snapshot(project)
    config.write_text(
        json.dumps(SETTINGS | {"reward": {"prices": {MODELS[name]: DOLLARS_PER_MILLION}}})
    )
    with Meeting(script) as server:
        done = scate(
            *("run", UPDATER, "--repo", project, "--config", config, "--max-turns", 2, "--json"),
            *("--agent", name, "--model", MODELS[name]),
            env=environment(name, tmp_path / "home", server) | {"SCATE_HOME": str(tmp_path / "s")},
        )
    report = json.loads(done.stdout)
    (target,) = report["targets"]
    (plan,) = target["plans"]

    assert server.meetings == [3, 3]  # the plans, then their scores
    assert (plan["fallback"], plan["scorer"], plan["realised"] > 0) == ("", "bayesian", True)
    # A file that planning had written would be found, and rejected, after the first step.
    assert [(len(turn["kept"]), turn["rejected"]) for turn in target["turns"]] == [(0, []), (1, [])]
    assert snapshot(project) == before
    assert report["cost_usd"] == pytest.approx(server.bill.dollars)
    assert plan["planning_usd"] == pytest.approx(server.bill.dollars * 12 / 16)
