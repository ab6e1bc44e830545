import sysconfig
import tokenize
from pathlib import Path

import pytest

from scate.supervisor.model.observation import Observation
from scate.supervisor.python.analysis.gaps import Gaps
from scate.supervisor.python.analysis.summary import LIMIT, analyse
from scate.supervisor.python.analysis.testability import measure_testability
from support.observed import observed, unrun
from support.projects import target_in, whole_suite, workspace_of, write

SOURCE = """
import os

def small():
    return 1

def big(name):
    if name in os.environ:
        return os.environ[name]
    return None
"""


def test_a_real_test_run_is_analysed(tmp_path):
    test = "from mod import big\ndef test_big():\n    assert big('no such name') is None\n"
    workspace = workspace_of(write(tmp_path, {"mod.py": SOURCE, "tests/test_mod.py": test}))
    coverage = whole_suite(workspace, "mod.py").coverage["mod.py"]
    text = analyse(Observation(target_in(workspace, "mod.py"), coverage), tmp_path, ["tests"])
    assert text.split("\n\n")[2:] == [
        "`big` (line 6, 1 line and 1 branch missed)\n"
        "- line 8 `return os.environ[name]`: `name in os.environ`\n"
        "Depends on: environment (`os.environ`)",
        "`small` (line 3, never run)\n- line 4 `return 1`: whenever it is called",
    ]


def test_the_limit_keeps_the_least_covered(tmp_path):
    text = analyse(observed(tmp_path, SOURCE), tmp_path, [], limit=1)
    assert "`big`" in text
    assert "`small`" not in text
    assert text.endswith("Not listed: 1 more function.")


def test_full_coverage_is_said_in_a_line(tmp_path):
    observation = observed(tmp_path, "def f():\n    return 1\n", "f()")
    assert analyse(observation, tmp_path, []) == "`mod.py`: every line and branch is reached."


@pytest.mark.slow
def test_the_standard_library_is_analysed_and_each_choice_has_a_true_and_a_false_way():
    root = Path(sysconfig.get_path("stdlib"))
    files = sorted(root.glob("*.py"))[::7]
    assert len(files) > 20
    for file in files:
        with tokenize.open(file) as stream:
            observation = unrun(stream.read(), path=file.name)
        assert len(analyse(observation, root, [])) <= LIMIT
        measures = measure_testability(observation.target, observation.coverage)
        assert measures.missed_complexity <= measures.wmc
        paths = Gaps(observation).paths
        ways = [way for branch in observation.coverage.branches if (way := paths.outcome(branch))]
        assert len({(way.clause, way.holds) for way in ways}) == len(ways), file
