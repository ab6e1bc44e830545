from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.mutants import Fate, Judgement, Mutant
from scate.supervisor.model.requirements import Requirement, RequirementStatus, Standing
from scate.supervisor.model.results import CaseResult
from scate.supervisor.model.results import CaseStatus as Outcome
from scate.supervisor.model.work import Work
from scate.supervisor.report.reasons import TargetEvidence, find_reasons

LINES, BRANCHES = (1, 2, 3, 4, 6), ((1, 2), (1, 6))


def coverage(**reach):
    places = [*LINES, *BRANCHES]
    masks = {test: sum(1 << places.index(each) for each in own) for test, own in reach.items()}
    return FileCoverage(LINES, BRANCHES, masks)


def earned(*, mutants=(), caught_before=None, requirements=(), compacted=True, **reach):
    before = coverage(old=[1])
    evidence = TargetEvidence(
        "a.py", before, before.plus(coverage(**reach)), mutants, caught_before, requirements
    )
    work = Work({}, {test: CaseResult(test, Outcome.PASSED) for test in reach})
    found = find_reasons(work, [evidence], compacted)
    return {test: [each.text for each in own] for test, own in found.items()}


def killed(name, line, killer):
    return Judgement(Mutant(name, line, "f", "constant", "1", "2"), Fate.KILLED, killer)


def test_only_what_no_other_test_reaches_is_called_a_tests_own():
    assert earned(a=[1, 2, 3, 4, (1, 2)], b=[1, 4, 6], c=[1, 6, (1, 6)]) == {
        "a": ["The only test that runs lines 2-3"],
        "b": ["A second witness: one of 2 new tests that run line 4"],
        "c": ["The only test that takes 1 branch at line 1"],
    }


def test_a_test_is_no_second_witness_unless_compaction_chose_it():
    assert earned(a=[2], b=[2], c=[1], compacted=False) == {
        "a": ["One of 2 new tests that run line 2"],
        "b": ["One of 2 new tests that run line 2"],
        "c": ["Passed every check, with no gain of its own on record"],
    }


def test_a_case_that_adds_nothing_comes_with_its_siblings():
    found = earned(**{"a.py::t[1]": [2], "a.py::t[2]": [1]})
    assert found["a.py::t[2]"] == ["Comes with other cases of the same test, which earn its place"]


def test_a_mutant_that_the_projects_tests_catch_earns_nothing():
    mutants = [killed("m1", 1, "a"), killed("m2", 6, "a")]
    assert earned(a=[1], mutants=mutants, caught_before=frozenset({"m1"})) == {
        "a": ["Catches 1 mutant that the project's own tests miss, at line 6"]
    }
    assert earned(a=[1], mutants=mutants) == {"a": ["Catches 2 mutants at lines 1, 6"]}


def test_the_agents_word_on_a_requirement_is_given_as_its_word():
    promise = Requirement("r1", "It adds.", "a.py", 1)
    standings = [
        Standing(promise, RequirementStatus.COVERED, ("a",)),
        Standing(promise, named_by=("b",)),
    ]
    assert earned(a=[1], b=[1], requirements=standings) == {
        "a": ["Checks a requirement"],
        "b": ["Is said by the agent to check"],
    }
