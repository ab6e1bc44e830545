"""A tiny target on which to try templates before a run."""

import tempfile
from dataclasses import replace
from pathlib import Path

from scate.supervisor.arms.base import Context, Offer
from scate.supervisor.arms.brief import Brief
from scate.supervisor.arms.registry import load_arms
from scate.supervisor.model.change import Change
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.mutants import Fate, Judgement, Mutant
from scate.supervisor.model.observation import Observation
from scate.supervisor.model.requirements import Requirement, Standing
from scate.supervisor.model.survey import NO_BASELINE, Survey
from scate.supervisor.model.target import Target
from scate.supervisor.model.work import Finding
from scate.supervisor.python.analysis.fixtures import Fixture
from scate.supervisor.python.house_style import HouseStyle
from scate.supervisor.python.source import read_source

_SOURCE = """\
class Door:
    locked = False
    def lock(self):
        self.locked = True
    def push(self):
        if self.locked:
            return "stuck"
"""


def make_sample_offers() -> list[Offer]:
    coverage = FileCoverage(tuple(range(1, 8)), ((6, 7), (6, -5)), {"test_lock": 0b11111})
    mutant = Mutant("a1", 4, "Door.lock", "constant", "self.locked = True", "self.locked = False")
    standing = Standing(Requirement("r0000000", "A locked door is stuck.", "door.py", 5))
    observation = Observation(
        _make_sample_target(), coverage, (Judgement(mutant, Fate.SURVIVED),), (standing,)
    )
    with tempfile.TemporaryDirectory() as empty:
        context = Context(observation, Path(empty), ())
        return [offer for arm in load_arms() if (offer := arm.offer(context))]


def make_sample_briefs() -> list[Brief]:
    bare = Brief(_make_sample_target(), "tests/test_door.py", "pytest")
    full = replace(
        bare,
        kept=1,
        rejected=(("door.py", "the source was changed"),),
        failing=(("test_push", "AssertionError", "def test_push(): ..."),),
        summary="One test was kept.",
        root="/project",
        tools=True,
        style=HouseStyle(
            {"tests/test_door.py": ["Door"], "tests/test_house.py": []},
            *("tests/test_door.py", "def test_lock(): ..."),
            fixtures=(Fixture("door", "conftest.py", "A new door."),),
            guidance=(("CONTRIBUTING.md", "Write short tests."),),
        ),
        rules="Use no mocks.",
        excluded=("Door.__repr__",),
        checks=("ruff",),
        findings=(Finding("ruff", "tests/test_door.py", "E741", "l = 1", ("test_push",)),),
        survey=Survey(NO_BASELINE, (), {}, Change("main", ""), {"test_open": "AssertionError"}),
    )
    return [bare, full, replace(bare, first=False), replace(full, first=False)]


def _make_sample_target() -> Target:
    return Target("door.py", "door", _SOURCE, read_source(_SOURCE).tree, range(1, 8))
