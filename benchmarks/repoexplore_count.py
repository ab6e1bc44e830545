"""Branches as plain coverage.py counts them, and why two of its releases disagree."""

import ast
import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from repoexplore_setup import Bench, Module, coverage_folder

PUBLISHED_WITH = "7.6.1"
"""The release of coverage.py that gives the benchmark's published total."""
# Nothing is run or excused, so the report lists every branch as missing.
SETTINGS = """
[run]
branch = true
[report]
partial_branches = (?!)
partial_branches_always = (?!)
"""
INLINE_CODE = (ast.Lambda, ast.GeneratorExp, ast.ListComp, ast.SetComp, ast.DictComp)


def plain_reports(bench: Bench, chosen: Sequence[Module], version: str) -> dict[Module, dict]:
    """Each module's entry in `coverage json`."""
    paths = {each: str(_file(bench, each)) for each in chosen}
    env = {"PYTHONPATH": str(coverage_folder(bench, version))}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, ".coveragerc").write_text(SETTINGS)
        Path(scratch, "nothing.py").write_text("pass\n")
        for args in (["run", "nothing.py"], ["json", "--quiet", *paths.values()]):
            subprocess.run(
                [bench.python, "-m", "coverage", *args], cwd=scratch, env=env, check=True
            )
        files = json.loads(Path(scratch, "coverage.json").read_text())["files"]
    return {each: files[path] for each, path in paths.items()}


def differences(bench: Bench, module: Module, old: dict, new: dict) -> Counter[str]:
    """How many more branches the old report has, by the kind of line that they leave."""
    more = Counter(start for start, _ in old["missing_branches"])
    more.subtract(start for start, _ in new["missing_branches"])
    tree = ast.parse(_file(bench, module).read_bytes())
    kinds = _kinds(tree) | dict.fromkeys(new["excluded_lines"], "code excluded by default")
    found: Counter[str] = Counter()
    for line, count in more.items():
        found[kinds.get(line, "other")] += count
    return found


def _kinds(tree: ast.Module) -> dict[int, str]:
    kinds = {}
    for node in ast.walk(tree):
        if decorators := getattr(node, "decorator_list", None):
            lines = range(decorators[0].lineno, node.lineno + 1)
            kinds |= dict.fromkeys(lines, "decorated definitions")
        elif isinstance(node, ast.With | ast.AsyncWith):
            kinds[node.lineno] = "`with` statements"
        elif isinstance(node, ast.stmt) and _has_inline_code(node):
            kinds[node.lineno] = "comprehensions, generator expressions and lambdas"
        elif isinstance(node, ast.ExceptHandler):
            kinds[node.lineno] = "`except` clauses"
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "__debug__":
            kinds[node.lineno] = "`if __debug__`"
        elif isinstance(node, ast.Try) and node.finalbody:
            lines = range(node.finalbody[0].lineno, node.end_lineno + 1)
            kinds |= dict.fromkeys(lines, "`finally` blocks")
    return kinds


def _has_inline_code(statement: ast.stmt) -> bool:
    own = (each for each in ast.iter_child_nodes(statement) if isinstance(each, ast.expr))
    return any(isinstance(node, INLINE_CODE) for each in own for node in ast.walk(each))


def _file(bench: Bench, module: Module) -> Path:
    return (bench.project(module.package) / module.path).resolve()
