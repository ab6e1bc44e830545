"""Observations of modules written inline, measured by real coverage.py."""

import ast
import json
import subprocess
import sys
import textwrap

from coverage.parser import PythonParser

from scate.supervisor.arms.base import Context
from scate.supervisor.arms.brief import Brief
from scate.supervisor.arms.instruction import render
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.job import Job
from scate.supervisor.model.observation import Observation, figures_of
from scate.supervisor.model.target import Target, TargetSpec
from scate.supervisor.python.analysis.definitions import Outline

MEASURE = """
import coverage, sys
measuring = coverage.Coverage(None, branch=True, include=["mod.py"], config_file=False)
with measuring.collect():
    exec("from mod import *\\n" + sys.argv[1], {})
measuring.json_report(outfile="-")
"""


def target_of(source, name=None, path="mod.py"):
    text = textwrap.dedent(source).lstrip("\n")
    tree = ast.parse(text)
    span = Outline(tree, text).find(name).span if name else range(1, text.count("\n") + 2)
    return Target(path, path.removesuffix(".py").replace("/", "."), text, tree, span, name)


def unrun(source, name=None, path="mod.py"):
    """A module that nothing has imported."""
    target = target_of(source, name, path)
    parser = PythonParser(text=target.text or "\n")
    parser.parse_source()
    exits = parser.exit_counts()
    branches = sorted(arc for arc in parser.arcs() if exits.get(arc[0], 0) > 1)
    coverage = FileCoverage(tuple(sorted(parser.statements)), tuple(branches))
    return Observation(target, coverage.within(target.span))


def observed(folder, source, calls=""):
    """A module after it has been imported and these calls have been made."""
    target = target_of(source)
    (folder / "mod.py").write_text(target.text)
    command = [sys.executable, "-B", "-c", MEASURE, textwrap.dedent(calls)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)["files"]["mod.py"]
    taken = {*found["executed_lines"], *map(tuple, found["executed_branches"])}
    blank = unrun(source).coverage
    mask = sum(1 << n for n, item in enumerate(blank.lines + blank.branches) if item in taken)
    return Observation(target, FileCoverage(blank.lines, blank.branches, {"test_it": mask}))


def job_of(observation, **more):
    coverage, spec = observation.coverage, TargetSpec(observation.target.path)
    return Job(
        spec, "tests/test_mod.py", figures_of(coverage), coverage, observation.mutants, **more
    )


def context_of(observation, root, **more):
    return Context(observation, root, ("tests",), **more)


def said(offer, observation):
    """The instruction of a later turn."""
    return render(offer, Brief(observation.target, "tests/test_mod.py", "run-tests", first=False))
