"""The engine without pytest: the shop's tests are judged from a table, and the agent is a script.

`with_table` replaces the survey, the gates and the final polish. All else is real.
"""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

from scate.adapters.base import Outcome, Reply, Tokens
from scate.policies.base import STOP
from scate.supervisor import api
from scate.supervisor.arms.base import Offer, Prepared, Reviewed
from scate.supervisor.delivery.final import take_as_accepted
from scate.supervisor.model.coverage import IMPORT, FileCoverage
from scate.supervisor.model.results import CaseResult, CaseStatus
from scate.supervisor.model.survey import Baseline, Survey
from scate.supervisor.model.work import Rejection, Verdict, Work
from support.projects import write
from support.shop import CART

AGENT = f"{__name__}:Scripted"
ASKING = f"{__name__}:Asking"
LINES = (1, 4, 5, 6, 7, 8, 9, 10, 13, 14)
BRANCHES = ((5, 6), (5, 7), (8, 9), (8, 10))
REACH = {
    IMPORT: (1, 4, 13),
    "test_one": (5, 7, 8, 10, (5, 7), (8, 10)),
    "test_member": (5, 7, 8, 9, 10, (5, 7), (8, 9)),
    "test_negative": (5, 6, (5, 6)),
    "test_average": (14,),
}
"""What coverage.py measures of `support.shop`. Any other test is taken to fail."""


def cover(tests):
    places = (*LINES, *BRANCHES)
    reach = {test: REACH[test.rpartition("::")[2]] for test in (IMPORT, *tests)}
    masks = {test: sum(1 << places.index(each) for each in own) for test, own in reach.items()}
    return FileCoverage(LINES, BRANCHES, masks)


def survey(workspace, targets):
    old = "tests/test_old.py::test_one"
    results, nothing = {old: CaseResult(old, CaseStatus.PASSED)}, frozenset()
    baseline = Baseline(
        results, frozenset([old]), {}, {CART: cover([old])}, {}, nothing, nothing, 0
    )
    return Survey(baseline, tuple(targets), {})


def verify(context, files):
    if files == context.accepted.files:
        return Verdict(context.accepted)
    found = [
        f"{path}::{name}"
        for path, content in files.items()
        for name in re.findall(r"def (test_\w+)", content.decode())
    ]
    sound = [test for test in found if test.rpartition("::")[2] in REACH]
    failing = [Rejection(test, "it fails: no", source="...") for test in found if test not in sound]
    work = Work(files, {test: CaseResult(test, CaseStatus.PASSED) for test in sound})
    return Verdict(work, tuple(failing), {CART: cover(sound)})


def with_table(patch):
    """`patch` is a `pytest.MonkeyPatch`."""
    patch.setattr("scate.supervisor.engine.setup.survey", survey)
    patch.setattr("scate.supervisor.gates.verify.verify", verify)
    patch.setattr("scate.supervisor.drivers.deliver.finalise", take_as_accepted)
    patch.setattr(
        "scate.supervisor.python.observer.Observer.coverage",
        lambda self, paths, work: {CART: self.baseline.coverage[CART].plus(cover(work.tests))},
    )


class Scripted:
    """It gives the replies in its folder's script one after another, and notes each call there.

    A reply is the fields of `Reply`, with the `files` to write. An answer costs a cent.
    """

    can_ask = True
    efforts = ("low", "high")

    def __init__(self, options, workplace):
        self.root, self.folder = workplace.root, Path(options.extra["folder"])
        self.model, self.effort = options.model, options.effort

    def check(self):
        return "1"

    def send(self, request):
        script = json.loads((self.folder / "script.json").read_text())
        reply = {"outcome": "done", "session": "first", **script[len(read_calls(self.folder))]}
        write(self.root, reply.pop("files", {}))
        self._note("send", request)
        tokens = {model: Tokens(**used) for model, used in reply.pop("tokens", {}).items()}
        return Reply(**reply | {"outcome": Outcome(reply["outcome"]), "tokens": tokens})

    def ask(self, request):
        self._note("ask", request)
        return Reply(Outcome.DONE, f"Answer to {request.text}", cost_usd=0.01)

    def close(self):
        pass

    def _note(self, kind, request):
        noted = {"text": request.text, "session": request.session, "left": request.budget_usd}
        noted |= {"model": self.model, "effort": self.effort, "mcp": request.mcp_server}
        with (self.folder / f"{kind}.jsonl").open("a") as log:
            print(json.dumps(noted), file=log)


class Asking:
    """An arm that asks two questions before each turn, and keeps a list of what it has seen."""

    name = "asking"

    def offer(self, context):
        missed = context.observation.coverage.missed_lines
        text = f"Go on. {len(missed)} lines are left."
        return Offer("plain.j2", {"text": text}, lines=missed) if missed else None

    def prepare(self, context, preparation):
        if not preparation.questions:
            return Prepared(preparation.offer)
        (first,) = preparation.questions.ask([f"turn {preparation.turns_taken}?"])
        (second,) = preparation.questions.ask([f"{first}, and why?"])
        text = f"{second} So far: {context.state}"
        return Prepared(replace(preparation.offer, values={"text": text}))

    def review(self, context, review):
        return Reviewed([*(context.state or []), len(review.kept)])


class OneTurnEach:
    """A policy that stops after a turn, and so on a ladder gives each rung one."""

    def weigh(self, situation, history):
        return {STOP if situation.earlier else situation.options[0].arm: 1}


def script(folder, *replies, **settings):
    """Return the settings of a run whose agent gives these replies."""
    (folder / "script.json").write_text(json.dumps(replies))
    return {
        "agent": AGENT,
        "agents": {AGENT: {"options": {"folder": str(folder)}}},
        "python": sys.executable,
        "policy": "fixed:continue",
        "mutation": {"limit": 0},
        "sandbox": {"mode": "off"},
        "retry": {"first_wait": 0.01, "attempts": 2},
    } | settings


def read_calls(folder, kind="send"):
    file = folder / f"{kind}.jsonl"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def run_script(root, *replies, targets=(CART,), **settings):
    """Return the report, and the requests that the agent got."""
    report = api.run(*targets, repo=root, **script(root.parent, *replies, **settings))
    return report, read_calls(root.parent)
