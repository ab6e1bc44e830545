"""In these modules, a line that no test can reach ends in `# dead`."""

import textwrap
from dataclasses import replace

import pytest

from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.python.analysis.settled import Modules, list_facts
from scate.supervisor.python.analysis.summary import analyse
from scate.supervisor.python.analysis.unreachable import find_unreachable
from support.observed import observed, target_of, unrun

LINUX = {"sys.platform": "linux", "os.name": "posix", "platform.system()": "Linux"}
SIBLINGS = {
    "src/pkg/compat.py": b"""\
import sys, os
from .circle import LOOP
PY2 = sys.version_info[0] == 2
SET = os.name == "nt"
if os.name == "nt":
    WIN = True
else:
    WIN = False
""",
    "src/pkg/circle.py": b"from .compat import LOOP",
    "src/pkg/broken.py": b"def (",
}


def settle(target):
    modules = Modules(list_facts((3, 9, 2), LINUX), "src", SIBLINGS.get)
    return modules.settle(Outline(target.tree, target.text), "src/pkg/mod.py")


def find(observation, impossible=()):
    target = observation.target
    outline = Outline(target.tree, target.text)
    return find_unreachable(outline, observation.coverage, settle(target), impossible)


def assert_marked(observation, impossible=()):
    lines = enumerate(observation.target.text.split("\n"), 1)
    marked = {number for number, line in lines if line.endswith("# dead")}
    counted = set(observation.coverage.lines)
    assert find(observation, impossible) & counted == marked & counted


PREAMBLE = """
import os, platform, sys, typing as t
from sys import version_info as v
from . import compat
from .compat import PY2, LOOP
from .broken import FLAG
from pkg.compat import WIN as ON_WINDOWS
DEBUG = False
OLD = v < (3, 10)
SWITCHED = SHADOWED = os.name == "nt"
LATE = os.name == "nt"
SEEN = [sys.platform]
compat.SET = True
def switch(SHADOWED):
    global LATE
    LATE = True
"""
CONDITIONS = {
    True: "OLD; not PY2; v[:2] == (3, 9); v.minor < 10; (3,) <= v < (3, 10); x or OLD; 1; "
    "sys.platform.startswith(('linux', 'darwin')); sys.hexversion > 0x03090000",
    False: "sys.version_info >= (3, 11); PY2; compat.WIN; ON_WINDOWS and x; t.TYPE_CHECKING; "
    "platform.system().lower() == 'windows'; 'win' in sys.platform; __name__ == '__main__'",
    None: "x; DEBUG; LATE; SHADOWED; LOOP; FLAG; x and OLD; x or PY2; os.environ; v < x; "
    "v < 'a'; __name__ == 'pkg.mod'; (x or 'a') == 'a'; compat.MISSING; os.getcwd(); "
    "'a' in SEEN; compat.SET",
}


@pytest.mark.parametrize("way", CONDITIONS)
def test_conditions_are_settled_by_the_projects_interpreter_alone(way):
    for condition in CONDITIONS[way].split("; "):
        target = target_of(f"{PREAMBLE}def f(x):\n    if {condition}:\n        pass\n")
        assert settle(target).get(target.text.count("\n") - 1) is way, condition


def test_dead_code_is_found_before_any_test_has_run():
    source = """
    import abc, sys
    def after_exit(x):
        if x:
            return 1
        else:
            raise ValueError
        x += 1  # dead
    def by_platform(x):
        if sys.platform == "win32":
            for each in x:  # dead
                _windows(_shared(each))  # dead
        elif sys.version_info >= (3,):
            return _shared(x)
        return 2  # dead
    def _windows(x):
        return _deeper(x)  # dead
    def _deeper(x):
        return x  # dead
    def _shared(x):
        return x
    def marked(x):
        if x == 1:
            assert False  # dead
        if x == 2:
            raise AssertionError("unreachable")  # dead
        if x == 3:
            raise RuntimeError("host unreachable")
        if x == 4:
            raise RuntimeError("The server cannot be reached")
        with suppress(KeyError):
            return x[0]
        try:
            return x[1]
        except KeyError:
            pass
        return 3
    class Base(abc.ABC):
        @abc.abstractmethod
        def stub(self):
            raise NotImplementedError  # dead
        @abc.abstractmethod
        def shared(self):
            return 1
        def optional(self):
            raise NotImplementedError
    """
    assert_marked(unrun(source))


def test_what_an_import_passed_by_is_dead_and_what_a_test_ran_is_not(tmp_path):
    source = """
    import os, sys
    try:
        import json
    except ImportError:  # dead
        def loads(text):  # dead
            return text  # dead
    if "NO_SUCH" in os.environ:
        LEVEL = 1  # dead
    def patched(x):
        if sys.platform == "win32":
            if x:
                return 1
            return 2
        try:
            import csv
        except ImportError:
            return 3
    """
    observation = observed(
        tmp_path, source, "sys.platform = 'win32'; patched(1); sys.platform = 'linux'"
    )
    assert_marked(observation)
    assert {each for each in find(observation) if isinstance(each, tuple)} == {(7, 8)}
    mask = observation.coverage.reach["test_it"]
    script = replace(observation.coverage, reach={"test_one": mask, "test_other": mask})
    assert find(replace(observation, coverage=script)) == {4, 5, 6}
    said = analyse(observation, tmp_path, (), unreachable=find(observation))
    assert ("import csv" in said, "loads" in said, "LEVEL" in said) == (True, False, False)


def test_an_impossible_path_takes_along_what_only_it_leads_to():
    source = textwrap.dedent("""
    def f(x):
        if x is None:
            x = []  # dead
            for each in x:  # dead
                print(each)  # dead
        if x:
            return 1
        return 2  # dead
    """)
    assert_marked(unrun(source), [3, (6, 8)])
    branches = {each for each in find(unrun(source), [3, (6, 8)]) if isinstance(each, tuple)}
    assert branches == {(2, 3), (4, 5), (4, 6), (6, 8)}
