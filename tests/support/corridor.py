"""The corridor example, with the plans, scores and tests that a model might give for it."""

import json
from pathlib import Path

from support.projects import repository

EXAMPLE = Path(__file__).parents[2] / "examples/corridor"
UPDATER = "src/corridor/updater.py"
DEEP = ["Updater.write", "Updater.verify", "Updater.commit", "Updater.report_boot"]

SET_UP = {"steps": ["Add a fixture: connect, unlock, erase.", "Use it.", "Go to the far end."]}
SET_UP_SCORE = {"runs": [], "opens": DEEP, "immediate": 0, "future": 20}
QUICK_WIN = {"steps": ["Call version_label(0)."]}
QUICK_WIN_SCORE = {"runs": ["version_label"], "opens": [], "immediate": 1, "future": 0}

FIXTURE = """\
import pytest
from corridor.updater import Updater


@pytest.fixture
def erased():
    updater = Updater()
    updater.unlock(updater.connect() ^ 0x5A)
    updater.erase(1)
    return updater
"""
WRITES = """\
def test_the_last_block_completes_the_image(erased):
    assert erased.write(0, b"FW2") == "complete"
"""


def corridor(folder):
    files = (UPDATER, "src/corridor/__init__.py", "tests/test_updater.py")
    config = "[tool.pytest.ini_options]\naddopts = '--disable-plugin-autoload'\n"
    copied = {path: (EXAMPLE / path).read_bytes() for path in files}
    return repository(folder / "corridor", copied | {"pyproject.toml": config})


def answer(question):
    """The plan on errors is the quick win. The others only build state."""
    if question.startswith("Draw up"):
        return json.dumps(QUICK_WIN if "lean towards errors" in question else SET_UP)
    return json.dumps(QUICK_WIN_SCORE if "version_label(0)" in question else SET_UP_SCORE)
