"""The project's pytest settings, as its own pytest reads them, and the options to leave out."""

import hashlib
import json
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scate.supervisor.errors import ScateError
from scate.supervisor.workspace.checkout import folders_up_to
from scate.supervisor.workspace.copy import write_whole
from scate.supervisor.workspace.interpreter import Interpreter, pytest_overlay, run_script

CONFIG_FILES = (
    *("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)
# Other coverage tools, parallel workers, early exits, shuffling and report files.
SPOILING_WITH_VALUE = re.compile(
    r"--cov(-(report|config|fail-under|context|precision))?|-n|--numprocesses|--dist|--tx"
    r"|--maxprocesses|--max-worker-restart|--maxfail"
    r"|--junit-?xml|--html|--basetemp|--randomly-seed|--random-order-\w+|--report-log"
)
SPOILING_ALONE = re.compile(
    r"--(no-)?cov-[\w-]+|--no-cov|-n\w+|-[xdf]|--exitfirst|--[lfn]f|--(last-)?failed(-first)?"
    r"|--new-first|--sw|--stepwise|--pdb|--trace|--testmon|--random-order"
    r"|--self-contained-html|--randomly-[\w-]+"
)
# These can change how a test ends, so the plain run keeps them, to show whether they do.
MASKING_WITH_VALUE = re.compile(r"--reruns(-delay)?|--only-rerun|--count")
MASKING_ALONE = re.compile(r"--runxfail")


@dataclass(frozen=True)
class PytestConfig:
    file: Path | None = None
    addopts: tuple[str, ...] = ()
    testpaths: tuple[str, ...] = ()
    """From the folder of `file`."""
    pythonpath: tuple[str, ...] = ()
    """From the folder of `file`."""
    python_files: tuple[str, ...] = ("test_*.py", "*_test.py")

    @property
    def plain_options(self) -> tuple[str, ...]:
        """Those for the run that the baseline is compared with."""
        return _without(self.addopts, SPOILING_WITH_VALUE, SPOILING_ALONE)

    @property
    def options(self) -> tuple[str, ...]:
        """Those for every other run."""
        return _without(self.plain_options, MASKING_WITH_VALUE, MASKING_ALONE)

    @property
    def coverage_file(self) -> str | None:
        """The settings that pytest-cov is told to give to coverage.py."""
        found = re.search(r"--cov-config[=\0]([^\0]+)", "\0".join(self.addopts))
        return found[1] if found else None


def ask_pytest(python: Interpreter, folder: Path, top: Path, cache: Path) -> PytestConfig:
    """Find what pytest makes of its settings in `folder`. The answer is kept while they last."""
    if python.has("pytest") and not python.has("pytest", (7,)):
        version = python.packages["pytest"]
        raise ScateError(f"The project has pytest {version}. Upgrade it: scate needs 7 or later.")
    files = [each / name for each in folders_up_to(folder, top) for name in CONFIG_FILES]
    contents = {
        os.path.relpath(file, folder): file.read_bytes() for file in files if file.is_file()
    }
    if not contents:
        return PytestConfig()
    script = Path(__file__).with_name("ask_pytest.py").read_text()
    question = repr((script, python.abi, python.packages.get("pytest"), contents))
    kept = cache / "pytest-settings" / hashlib.sha256(question.encode()).hexdigest()[:32]
    if kept.exists():
        facts = json.loads(kept.read_bytes())
    else:
        facts = _ask(python, script, folder, cache)
        if facts["file"] not in contents:  # it lies outside the checkout, and is not copied
            return PytestConfig()
        write_whole(kept, json.dumps(facts))
    file = Path(os.path.normpath(folder / facts.pop("file")))
    facts["pythonpath"] = [os.path.relpath(folder / p, file.parent) for p in facts["pythonpath"]]
    return PytestConfig(file, **{name: tuple(words) for name, words in facts.items()})


def _ask(python: Interpreter, script: str, folder: Path, cache: Path) -> dict[str, Any]:
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    if not python.has("pytest"):
        env["PYTHONPATH"] = str(pytest_overlay(python, cache))
    try:
        done = run_script(python.executable, script, folder, env)
    except subprocess.TimeoutExpired as error:
        raise ScateError(
            f"pytest did not start within {error.timeout:g} s. Try it with {python.executable}."
        ) from None
    if done.returncode or not done.stdout:
        cause = done.stderr.decode(errors="replace").strip().removeprefix("ERROR: ")[-600:]
        raise ScateError(f"pytest cannot read its settings in {folder}: {cause}\nCorrect them.")
    facts: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
    return facts


def _without(
    options: Sequence[str], with_value: re.Pattern[str], alone: re.Pattern[str]
) -> tuple[str, ...]:
    kept: list[str] = []
    takes_value = False
    for option in options:
        if takes_value and not option.startswith("-"):
            takes_value = False
            continue
        name, has_value, _ = option.partition("=")
        spoils = bool(with_value.fullmatch(name))
        takes_value = spoils and not has_value
        if re.fullmatch(r"-[vqlxs]{2,}", option):
            option = option.replace("x", "")
        if not spoils and option != "-" and not alone.fullmatch(name):
            kept.append(option)
    return tuple(kept)
