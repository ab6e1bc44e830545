"""The judge's verdicts, with a scorer that goes by a word in place of a model."""

from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import pytest

from scate.supervisor.engine.log import open_log
from scate.supervisor.model.requirements import Requirement, RequirementStatus, Standing
from scate.supervisor.python.requirements.spotlight import SpotlightJudge, strip_test
from scate.supervisor.settings.model import SpotlightSettings


@dataclass
class ByWord:
    """The surprisal falls by 1 if the test has the requirement's last word."""

    asked: list = field(default_factory=list)

    def changes(self, requirements, wanted, tests):
        self.asked.append((len(requirements), wanted, len(tests)))
        return {
            (each, at): -float(requirements[each].split()[-1] in test)
            for each in wanted
            for at, test in enumerate(tests)
            if "huge" not in test
        }


def hearing_of(sentences, bodies):
    requirements = [Requirement(f"r{n}", s, "mod.py", n, "total") for n, s in enumerate(sentences)]
    hearing = SimpleNamespace(
        passage=lambda _: requirements,
        tests_of=lambda _: list(bodies),
        source_of=lambda test: bodies[test] and f"def test():\n    {bodies[test]}",
        observer=SimpleNamespace(log=open_log(None, None)),
        work=SimpleNamespace(tests={}),
    )
    return [Standing(each) for each in requirements], hearing


def judged(sentences, bodies, scorer=None, **settings):
    judge = SpotlightJudge(scorer or ByWord(), SpotlightSettings(**settings))
    found = judge.judge(*hearing_of(sentences, bodies), None)
    return [(each.status.value, each.tests) for each in found]


def test_a_requirement_is_covered_by_the_tests_below_tau():
    sentences, bodies = ["Give None", "Give 7"], {"a": "total() is None", "b": "total() == 3"}
    assert judged(sentences, bodies) == [("covered", ("a",)), ("uncovered", ())]
    assert judged(sentences, bodies, tau=-1) == [("uncovered", ())] * 2


def test_what_no_test_runs_is_uncovered():
    assert judged(["Give None"], {}) == [("uncovered", ())]


@pytest.mark.parametrize(("body", "settings"), [("", {}), ("huge", {}), ("g()", {"max_tests": 1})])
def test_an_unread_test_leaves_it_unknown_unless_another_covers_it(body, settings):
    bodies = {"unread": body, "read": "total() is None"}
    assert judged(["Give None", "Give 7"], bodies, **settings) == [
        ("covered", ("read",)),
        ("unknown", ()),
    ]


def test_cases_of_one_test_are_read_once_and_a_long_passage_in_parts():
    scorer = ByWord()
    found = judged(["Give 7"] * 13 + ["Give None"], {"a[1]": "None", "a[2]": "None"}, scorer)
    assert scorer.asked == [(12, list(range(12)), 1), (2, [0, 1], 1)]
    assert found[12:] == [("uncovered", ()), ("covered", ("a[1]", "a[2]"))]


def test_a_review_follows_the_tests_and_leaves_the_unjudged():
    (first, second), hearing = hearing_of(["Give 7", "Give None"], {"a": "total() is None"})
    covered = replace(first, status=RequirementStatus.COVERED, tests=("gone",))
    now = SpotlightJudge(ByWord(), SpotlightSettings()).review([covered, second], hearing)
    assert (now[0].status, now[0].tests, now[1]) == (RequirementStatus.UNCOVERED, (), second)


def test_a_test_that_covered_is_read_again_however_many_have_come():
    [standing], hearing = hearing_of(["Give None"], {"new": "total()", "old": "None"})
    covered = replace(standing, status=RequirementStatus.COVERED, tests=("old",))
    judge = SpotlightJudge(ByWord(), SpotlightSettings(max_tests=1))
    assert judge.review([covered], hearing)[0].tests == ("old",)


def test_a_test_is_judged_without_what_it_says_of_itself():
    method = '''\
    # r1a2b3c4: Give None
    @mark
    def test_r1a2b3c4_empty(self):
        """Give None."""
        assert total("""
""") == 0  # Give None'''
    assert strip_test(method) == "@mark\ndef test_empty(self):\n    assert total('\\n') == 0"
    assert strip_test('async def test():\n    "Give None."') == "async def test():\n    pass"
    assert strip_test("def broken(:") == strip_test("") == ""
