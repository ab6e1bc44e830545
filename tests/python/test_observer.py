"""Which tests and mutants a turn comes back to."""

from dataclasses import replace

import pytest

from scate.supervisor.engine.log import open_log
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.mutants import Fate, Judgement, Mutant
from scate.supervisor.model.results import CaseResult, CaseStatus
from scate.supervisor.model.work import Work
from scate.supervisor.python.mutation.controls import Quirk
from scate.supervisor.python.observer import MOST_RELATED, Observer
from support.engine import survey
from support.projects import workspace_of
from support.shop import shop


@pytest.fixture
def observer_of(tmp_path):
    def make(tests, seconds=0):
        workspace, found = workspace_of(shop(tmp_path)), survey(None, ())
        results = {test: CaseResult(test, CaseStatus.PASSED) for test in tests}
        baseline = replace(found.baseline, results=results, seconds=seconds)
        return Observer(workspace, replace(found, baseline=baseline), open_log(None, None))

    return make


def test_of_a_slow_suite_the_files_that_run_most_of_the_target_are_related(observer_of):
    many = [f"a.py::test_{n}" for n in range(2 * MOST_RELATED)]
    observer = observer_of([*many, "b.py::test_sets_up", "b.py::test_all", "c.py::test_far"], 60)
    coverage = FileCoverage((1, 2), (), {many[-1]: 0b01, "b.py::test_all": 0b11})
    assert observer.find_related_tests(coverage, Work()) == (
        *("b.py::test_sets_up", "b.py::test_all"),
        *many[: MOST_RELATED - 2],
    )


def test_a_kill_by_an_existing_test_stands_unless_that_test_proves_unsteady(
    observer_of, monkeypatch
):
    observer = observer_of(["steady", "unreliable", "flaky"])
    observer.unreliable.add("unreliable")
    earlier = [
        Judgement(Mutant(str(killer), 1, "", "", "", ""), Fate.KILLED, killer)
        for killer in ("steady", "unreliable", "flaky", "new", None)
    ]

    def judge(self, target, mutants, coverage, work):
        self.tester.quirks["flaky"] = Quirk.FLAKY
        return [Judgement(each, Fate.SURVIVED) for each in mutants]

    monkeypatch.setattr(Observer, "judge", judge)
    judged = observer.judge_again(None, earlier, None, Work())
    assert [each.fate for each in judged] == [Fate.KILLED, *[Fate.SURVIVED] * 4]
