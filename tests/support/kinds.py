"""One small module and its tests, to be laid out as each kind of project lays them out."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

from scate.supervisor import api
from support.agents import scripted

SIGN = """\
def sign(n):
    if n < 0:
        return -1
    return 1
"""
HALF = ((3, 4), (1, 2))
"""The lines and branches of `SIGN` that `positive` reaches."""
WHOLE = ((4, 4), (2, 2))
OLDEST = ("3.9", "pytest==7.0.1", "pytest-cov", "pytest-xdist")
"""A version of Python and its packages, for `shared_environment`."""
NEWEST = ("3.14", "pytest==9.*", "pytest-cov", "pytest-xdist")
FRAMEWORKS = (sys.executable, "django", "pytest-django", "greenlet", "pytest-asyncio")


def positive(module):
    return f"from {module} import sign\n\n\ndef test_positive():\n    assert sign(0) == 1\n"


def negative(module):
    return f"from {module} import sign\n\n\ndef test_negative():\n    assert sign(-1) == -1\n"


def package(source="shop", tests="tests"):
    return {
        f"{source}/__init__.py": "",
        f"{source}/sign.py": SIGN,
        f"{tests}/test_sign.py": positive("shop.sign"),
    }


def _settings(mutants, given):
    return {"python": sys.executable, "mutation": {"limit": mutants, "workers": 1}, **given}


def measure(repo, *targets, mutants=0, **settings):
    return api.measure(*targets, repo=repo, **_settings(mutants, settings))


def figures(report):
    return {each.path: (each.lines, each.branches) for each in report.targets}


def complete(repo, target, files, *, agent, mutants=0, **settings):
    """A whole run, in which an agent kept in the folder `agent` writes `files`."""
    given = {"agent_cmd": scripted(agent, files).command, "policy": "once", **settings}
    report = api.run(target, repo=repo, **_settings(mutants, given))
    assert report.error is None
    (result,) = report.targets
    assert [each for turn in result.turns for each in turn.rejected] == []
    assert result.after.branches[0] == result.after.branches[1] > result.before.branches[0]
    return report


def uv(*args, **options):
    subprocess.run([find_uv_bin(), "--quiet", *map(str, args)], check=True, **options)


def environment(folder, *packages, version=sys.executable):
    """A virtual environment's interpreter. Without packages, it needs no registry."""
    try:
        uv("venv", "--no-python-downloads", "--no-project", "--python", version, folder)
    except subprocess.CalledProcessError:
        pytest.skip(f"Python {version} is not installed")
    if packages:
        uv("pip", "install", "--python", folder, *packages)
    return str(folder / "bin/python")
