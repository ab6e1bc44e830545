"""Sessions and tools on a change that is still being written."""

import json
import sys
from contextlib import closing

import pytest

from scate.supervisor.drivers.step import hook, tools
from scate.supervisor.drivers.step.session import StepCall, step
from support.projects import git, repository, write

OPTIONS = {"python": sys.executable, "policy": "fixed:continue", "since": "HEAD", "goal": "tests"}
RATES = "def fee(kg):\n    return kg * 2\n\n\ndef untested():\n    return 0\n"
OWN = "import rates\n\n\ndef test_fee():\n    assert rates.fee(2) == 4\n"


def function(name, result):
    return f"\n\ndef {name}():\n    return {result}\n"


def check(module, name, result):
    return (
        f"\n\ndef test_{name}():\n    import {module}\n\n    assert {module}.{name}() == {result}\n"
    )


@pytest.fixture
def root(tmp_path, home):
    (home / "config.yaml").write_text("mutation: {limit: 0}\n")
    return repository(tmp_path, {"rates.py": RATES, "tests/test_rates.py": OWN})


def stop(root):
    return hook.answer(StepCall(root, (), OPTIONS), json.dumps({"cwd": str(root)}).encode(), 600)


@pytest.mark.slow
def test_the_hook_follows_a_feature_as_it_is_written(root):
    hook.install("gemini", StepCall(root, (), OPTIONS))
    assert stop(root) == {}

    rates = RATES.replace("* 2", "* 3") + function("discount", 5)
    write(root, {"rates.py": rates})
    asked = stop(root)["reason"]
    assert asked.startswith("The change broke 1 test")
    assert "`tests/test_rates.py::test_fee`: `assert 6 == 4" in asked
    assert "only the changed lines count: 2, 9-10" in asked
    assert "+    return kg * 3" in asked
    assert "You may go on changing the source" in asked

    # It mends the test that it broke on purpose, writes the missing one, and begins another file.
    tests = check("rates", "discount", 5)
    write(root, {"tests/test_rates.py": OWN.replace("4", "6"), "tests/test_new.py": tests})
    write(root, {"zones.py": function("north", 1)})
    asked = stop(root)["reason"]
    assert "broke" not in asked.partition("Rules")[0]
    assert "changed lines of `zones.py`" in asked

    # A target that was finished is taken up again.
    write(root, {"rates.py": rates + function("bonus", 7)})
    write(root, {"tests/test_new.py": (tests := tests + check("zones", "north", 1))})
    asked = stop(root)["reason"]
    assert "`rates.py`" in asked
    assert "`bonus`" in asked

    write(root, {"tests/test_new.py": tests + check("rates", "bonus", 7)})
    assert "3 new passing tests" in stop(root)["systemMessage"]
    report = step(StepCall(root)).report
    assert {each.path: (each.after.lines, len(each.turns)) for each in report.targets} == {
        "rates.py": ((5, 5), 2),
        "zones.py": ((2, 2), 1),
    }
    write(root, {"NOTES.md": "Done.\n"})
    assert stop(root) == {}

    # The next edit begins another session, though it leaves no line to test.
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Add the feature")
    git(root, "rm", "-q", "zones.py")
    assert "tests/test_new.py::test_north" in stop(root)["reason"]
    assert stop(root) == {}


def test_the_tools_answer_for_all_files_of_a_change(root):
    with closing(tools.CheckoutSource(root, None, sys.executable)) as source:
        with pytest.raises(tools.NothingToTest, match="Nothing has changed since HEAD"):
            source.open("", "HEAD")
        branching = RATES.replace(
            "    return kg", "    if kg < 0:\n        return 0\n    return kg"
        )
        write(
            root, {"rates.py": branching + function("bonus", 7), "zones.py": function("north", 1)}
        )
        analysis = tools.analyze(source.open("", "HEAD"), 10)
    assert "The changed lines of `rates.py`: no test reaches 2 of 4 lines" in analysis
    assert "`fee` (line 1, 1 line and 1 branch missed)" in analysis
    assert "`north`" in analysis
    assert "`untested`" not in analysis
