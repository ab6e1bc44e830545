"""Which tests go with a line that is objected to."""

import pytest

from scate.supervisor.gates.offences import DraftCutter, Offence

TESTS = """\
from __future__ import annotations
import os, pytest
from helpers import build
pytestmark = pytest.mark.slow
def unused(): ...

# A comment.
def test_a(): build()
def test_b(shared): ...
class TestC:
    def setup_method(self): ...
    def test_c(self): ...
    def test_d(self): ...
"""
FILES = {
    "t/test_x.py": TESTS,
    "t/helpers.py": "X = 1\ndef build(): ...\n",
    "t/conftest.py": "from pytest import *\n@fixture\ndef shared(): ...\n"
    "@fixture(autouse=True)\ndef always(): ...\n",
    "t/__init__.py": "",
}


@pytest.mark.parametrize(
    ("name", "line", "reason", "lost"),
    [
        ("test_x", 1, "D100 Missing docstring", "abcd"),
        ("test_x", 2, "F401 'os' imported but unused", ""),
        ("test_x", 3, "E501", "a"),
        ("test_x", 4, "E501", "abcd"),
        ("test_x", 5, "D103", ""),
        ("test_x", 7, "E265", "a"),
        ("test_x", 10, "D101", "cd"),
        ("test_x", 11, "D102", "cd"),
        ("test_x", 13, "D102", "d"),
        ("helpers", 2, "D103", "a"),
        ("conftest", 3, "D103", "b"),
        ("conftest", 5, "D103", "abcd"),
        ("__init__", 1, "D104", "abcd"),
    ],
)
def test_the_tests_that_are_named_are_just_those_that_are_cut(name, line, reason, lost):
    cutter = DraftCutter({path: text.encode() for path, text in FILES.items()}, lambda _: None)
    offence = Offence(f"t/{name}.py", line, reason)
    assert "".join(sorted(test[-1] for test in cutter.list_lost(offence))) == lost
    left, _ = cutter.cut([offence])
    text = left.get("t/test_x.py", b"").decode()
    assert "".join(each for each in "abcd" if f"def test_{each}" not in text) == lost
    assert left.get(offence.path) != FILES[offence.path].encode()
