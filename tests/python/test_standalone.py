"""A new test, copied out with all that it uses."""

import pytest

from scate.supervisor.python.standalone import write_standalone

FILES = {
    "tests/helpers.py": "from __future__ import annotations\nimport math\n"
    "def build(n: Later): return math.floor(n)\ndef unused(): pass\n",
    "tests/conftest.py": "import pytest\n@pytest.fixture\ndef seven(): return 7\n",
    "tests/other/conftest.py": "import pytest\n@pytest.fixture\ndef seven(): return 0\n",
}


@pytest.mark.parametrize(
    ("imports", "call"),
    [
        ("from helpers import build", "build"),
        ("from tests.helpers import build as make", "make"),
        ("from ..helpers import *", "build"),
        ("import os, helpers", "helpers.build"),
        ("import tests.helpers", "tests.helpers.build"),
        ("from .. import helpers as h", "h.build"),
    ],
)
def test_new_helpers_fixtures_and_marks_come_with_it(imports, call):
    text = (
        f"import pytest\n{imports}\n"
        "pytestmark = [pytest.mark.slow, pytest.mark.xfail(reason='no')]\n"
        f"def test_it(seven): return {call}(seven / 2)\n"
    )
    files = {**FILES, "tests/unit/test_it.py": text}
    copy = write_standalone(
        "tests/unit/test_it.py::test_it", {p: t.encode() for p, t in files.items()}
    )

    exec(copy, module := {})
    assert module["test_it"](7) == 3
    assert [mark.name for mark in module["test_it"].pytestmark] == ["slow"]
    assert ("return 7" in copy, "return 0" in copy, "unused" in copy) == (True, False, False)
