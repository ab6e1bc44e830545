"""Whole runs on examples/lending, whose late fee lacks the cap that its docstring promises."""

import sys
from contextlib import closing
from pathlib import Path

import pytest

from scate.supervisor import api
from scate.supervisor.model.requirements import count_without_verdict, verdict
from scate.supervisor.store.history import list_learners
from scate.supervisor.store.store import Store
from support.judging import LENDING_ANSWERS, LENDING_TESTS, answering, lending_in
from support.outside import invoke
from support.projects import write

MARK = '@pytest.mark.xfail(strict=True, reason="the fee has no cap")'
FILE = "tests/test_rules.py"


def run(folder, agent, **more):
    settings = {"python": sys.executable, "mutation": {"limit": 0}, **agent.settings, **more}
    return api.run(
        "src/lending/loans.py", repo=lending_in(folder), arms=["cover_requirement"], **settings
    )


def standing_of(target, words):
    return next(each for each in target.requirements if words in each.requirement.text)


@pytest.fixture(autouse=True)
def no_earlier_verdicts(home):
    (home / "cache/requirements.db").unlink(missing_ok=True)


@pytest.mark.slow
def test_a_run_closes_the_gap_and_reports_the_bug_beside_its_sentence(tmp_path):
    turn = {FILE: LENDING_TESTS.format(mark=MARK)}
    agent = answering(tmp_path / "agent", LENDING_ANSWERS, turn)
    report = run(tmp_path, agent, max_turns=1)
    [target], [prompt] = report.targets, agent.prompts

    assert target.before.branches == (8, 8)
    assert (len(agent.questions), len(target.requirements)) == (1, 11)
    assert "on a Sunday" not in prompt  # it turned out to be covered
    assert "assert 4530 == 100" in prompt
    assert (target.before.requirements, target.after.requirements) == ((2, 11), (3, 11))
    assert standing_of(target, "counted from").tests == (f"{FILE}::test_early_renewal",)
    assert verdict(standing_of(target, "handling fee of")) == "claimed"
    assert not standing_of(target, "is overdue").named_by  # a test's second id
    assert not standing_of(target, "half the rate").named_by
    [bug] = target.suspected_bugs
    assert [(each.line, each.text) for each in bug.contradicts] == [
        (59, "The fee is never more than the item's price.")
    ]
    # None of them adds a line, a branch or a mutant.
    kept = ("test_early_renewal", "test_lost", "test_cap")
    assert report.tests == tuple(f"{FILE}::{name}" for name in kept)
    assert "witness" not in Path(report.patch).read_text()
    assert bug.contradicts[0].id not in Path(report.patch).read_text()


@pytest.mark.slow
def test_without_a_judge_a_failing_test_goes_back_once_and_the_run_ends(tmp_path):
    cap = LENDING_TESTS[LENDING_TESTS.index("    {mark}") :].format(mark=MARK)
    start = LENDING_TESTS[: LENDING_TESTS.index("    def test_early")]
    turns = {FILE: LENDING_TESTS.format(mark="")}, {"tests/test_cap.py": start + cap}
    agent = answering(tmp_path / "agent", LENDING_ANSWERS, *turns)
    [target] = run(tmp_path, agent, agents={}, policy="fixed:cover_requirement").targets

    assert not agent.questions
    assert "test_cap` failed with" in agent.prompts[1]
    assert verdict(standing_of(target, "never more than")) == "contradicted"
    assert target.after.requirements == (0, 11)
    assert target.stop_reason == "nothing_left"
    assert "this agent takes none" in standing_of(target, "on a Sunday").why


@pytest.mark.slow
def test_judging_stops_at_its_share_of_the_budget(tmp_path):
    agent = answering(tmp_path / "agent", LENDING_ANSWERS)
    spec = write(tmp_path, {"spec.md": " ".join(f"Rule {n} holds." for n in range(20))}) / "spec.md"
    requirements = {"judge_share": 1e-9, "spec": spec.as_posix(), "docstrings": False}
    report = run(tmp_path, agent, requirements=requirements, policy="fixed:cover_requirement")
    assert len(agent.questions) == 1
    assert agent.prompts[0].count("\n- r") == 20
    reasons = count_without_verdict(report.targets[0].requirements)
    assert {why[:27]: number for why, number in reasons.items()} == {
        "judging had spent its share": 8,
        "the judge's evidence did no": 12,
    }


def test_a_requirement_that_no_turn_came_to_says_so(tmp_path):
    settings = {"python": sys.executable, "mutation": {"limit": 0}, "arms": ["target_branch"]}
    report = api.run(
        "src/lending/loans.py", repo=lending_in(tmp_path), agent_cmd="true", **settings
    )
    [target] = report.targets
    assert {each.why for each in target.requirements} == {
        "no turn has been spent on it; `scate measure --requirements` with an agent judges it"
    }


@pytest.mark.slow
def test_nothing_is_asked_for_when_all_turns_out_to_be_covered(tmp_path, home):
    agent = answering(tmp_path / "agent", LENDING_ANSWERS)
    spec = write(tmp_path, {"spec.md": "Nothing is due on a Sunday."}) / "spec.md"
    [target] = run(
        tmp_path, agent, requirements={"spec": spec.as_posix(), "docstrings": False}
    ).targets
    assert (len(agent.questions), agent.prompts) == (1, [])
    assert (target.before.requirements, target.stop_reason) == ((1, 1), "nothing_left")
    with closing(Store(home)) as store:  # but the policy learns that it paid for no gain
        (lesson,) = store.read_history(*list_learners(store.db))
    assert (lesson.result.gain, lesson.result.cost_usd > 0, target.turns) == (0, True, ())


def test_measure_lists_requirements_and_spends_nothing_unasked(tmp_path, monkeypatch):
    repo = write(lending_in(tmp_path), {"config.yaml": "scate: 1\nmutation: {limit: 0}\n"})
    monkeypatch.chdir(repo)
    said = invoke("measure", "--requirements", "--python", sys.executable).stdout
    assert "59  unjudged      The fee is never more than the item's price." in said
    assert "16 requirements went unjudged. Name an agent" in said
    assert "Add --requirements" in invoke("measure", "--agent-cmd", "true", status=2).stderr
