"""`--since` on real changes: each is the step from one release on PyPI to the next.

    python benchmarks/changes.py agree [PACKAGE...]
    python benchmarks/changes.py write OUT --agent-cmd CMD [PACKAGE-VERSION...]

`agree` compares the changed lines, run and missed, with those of coverage.py and diff-cover.
`write` leaves the tests as the older release had them, and has an agent test the change.
"""

import argparse
import ast
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path

import releases
from repositories import commit_all, git

from scate.supervisor import api
from scate.supervisor.engine.setup import temporary_workspace
from scate.supervisor.settings.load import load_settings

RELEASES = {
    "cachetools": ("5.3.3", "5.4.0", "5.5.0", "5.5.1", "5.5.2", "6.0.0"),
    "parse": ("1.19.1", "1.20.0", "1.20.1", "1.20.2"),
    "pathspec": ("0.11.0", "0.11.1", "0.11.2", "0.12.0", "0.12.1"),
    "schedule": ("1.2.0", "1.2.1", "1.2.2"),
    "sqlparse": ("0.4.4", "0.5.0", "0.5.1", "0.5.2", "0.5.3"),
    "tomlkit": ("0.12.3", "0.12.4", "0.12.5"),
}
NEEDS = (releases.PYTEST, "coverage==7.10.7", "diff-cover==9.7.1", "pytest-cov", "pytz", "pyyaml")
RUN = {
    "goal": "tests",
    "arms": ["continue", "target_branch", "deepen_setup", "add_mutants"],
    "mutation": {"evaluation_share": 0.4, "workers": 1},
    "requirements": {"judge": "none"},
    "reward": {"usd_per_hour": 1},  # a relayed turn spends most of its time in a queue
    "budget": 50,
    "turn_timeout": "1h",
}
Lines = set[tuple[str, int, bool]]
"""Each with its file, and whether a test runs it."""


@dataclass(frozen=True)
class Step:
    package: str
    old: str
    new: str

    @property
    def name(self) -> str:
        return f"{self.package}-{self.new}"

    @property
    def settings(self) -> dict[str, object]:
        """One environment serves all the releases of a package."""
        needs = [*NEEDS, *(["mock"] if self.package == "schedule" else [])]
        installed = releases.fetch(self.package, RELEASES[self.package][-1], needs)
        project = {"installed_from": str(installed.root)}
        return {"python": str(installed.python), "project": project, "since": "HEAD~"}

    def check_out(self, root: Path, *, with_new_tests: bool) -> Path:
        """Make a repository with a commit for each of the two releases."""
        for left_over in (root, older := root.with_name("older")):
            shutil.rmtree(left_over, ignore_errors=True)
        releases.unpack(self.package, self.old, older)
        commit_all(older, f"Release {self.old}")
        releases.unpack(self.package, self.new, root)
        (older / ".git").rename(root / ".git")
        shutil.rmtree(older)
        git(root, "add", "-A")
        if not with_new_tests:
            git(root, "restore", "--source=HEAD", "--staged", "--worktree", "test*")
        git(root, "commit", "-qm", f"Release {self.new}")
        return root


def list_steps(names: Sequence[str]) -> Iterator[Step]:
    for package, versions in RELEASES.items():
        steps = (Step(package, *both) for both in pairwise(versions))
        yield from (each for each in steps if not names or {package, each.name} & set(names))


def ask_scate(step: Step, root: Path) -> tuple[Lines, int]:
    """Also returns the number of changed branches."""
    settings = load_settings(root, None, step.settings)
    with temporary_workspace(root, [], settings, None) as new:
        found, observer = new.survey(is_check=True)
        parts = {
            each.path: found.baseline.coverage[each.path].within(observer.lines(each))
            for each in found.targets
        }
    lines = {(path, n, n in each.covered_lines) for path, each in parts.items() for n in each.lines}
    return lines, sum(len(each.branches) for each in parts.values())


def ask_diff_cover(step: Step, root: Path) -> Lines:
    python, env = str(step.settings["python"]), os.environ | {"PYTHONPATH": f"{root}/src:{root}"}
    for command in (
        f"coverage run --source={step.package} -m pytest -q -o addopts= -p no:cov",
        "coverage combine",
        "coverage xml --fail-under=0 -o coverage.xml",
        "diff_cover.diff_cover_tool coverage.xml --compare-branch=HEAD~ --format=json:diff.json",
    ):
        subprocess.run([python, "-m", *command.split()], cwd=root, env=env, capture_output=True)
    return {
        (path, line, key == "covered_lines")
        for path, each in json.loads((root / "diff.json").read_text())["src_stats"].items()
        for key in ("covered_lines", "violation_lines")
        for line in each[key]
        if not path.startswith("test")  # which one project's settings have coverage.py measure
    }


def agree(steps: Sequence[Step]) -> None:
    """Print both figures, and each line on which they differ."""
    for step in steps:
        with tempfile.TemporaryDirectory() as folder:
            root = step.check_out(Path(folder, step.package), with_new_tests=True)
            (ours, branches), theirs = ask_scate(step, root), ask_diff_cover(step, root)
            figures = (f"{sum(run for *_, run in each)}/{len(each)}" for each in (ours, theirs))
            print("{}: scate {}, diff-cover {};".format(step.name, *figures), branches, "branches")
            old = {each for each in theirs - ours if was_there_before(root, *each[:2])}
            if old:
                print(f"  only diff-cover: {len(old)} statements that the old file had too")
            for each in sorted((ours ^ theirs) - old):
                print(f"  only {'scate' if each in ours else 'diff-cover'}: {each}", flush=True)


def was_there_before(root: Path, path: str, line: int) -> bool:
    """Whether the old file has the statement on this line, going by `ast.unparse` alone."""
    if not git(root, "ls-tree", "HEAD~", path):
        return False
    old = ast.unparse(ast.parse(git(root, "show", f"HEAD~:{path}")))
    nodes = ast.walk(ast.parse((root / path).read_text()))
    node = next(each for each in nodes if getattr(each, "lineno", 0) == line)
    return next(each for each in ast.unparse(node).split("\n") if each[:1] != "@") in old


def write(steps: Sequence[Step], out: Path, command: str) -> None:
    """Run scate on each change that has no report in `out` yet, and print all their figures."""
    totals = {"branches": [0] * 3, "evaluation_mutants": [0] * 3}
    os.environ["SCATE_HOME"] = str(out / "home")
    for step in steps:
        if not (file := out / step.name / "report.json").exists():
            report = api.run(
                repo=step.check_out(file.with_name(step.package), with_new_tests=False),
                agent_cmd=command,
                agents={"command": {"options": {"answers_questions": True}}},
                **RUN,
                **step.settings,
            )
            file.write_text(json.dumps(asdict(report), indent=1))
        stored = json.loads(file.read_text())
        targets, row = stored["targets"], {}
        for key, total in totals.items():
            parts = (("before", 0), ("after", 0), ("after", 1))
            row[key] = [sum(each[side][key][n] for each in targets) for side, n in parts]
            totals[key] = [a + b for a, b in zip(total, row[key], strict=True)]
        turns = sum(len(each["turns"]) for each in targets)
        print(step.name, row, f"{turns} turns, {len(stored['tests'])} tests", flush=True)
    print("Before, after and of how many:", totals)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["agree", "write"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--agent-cmd")
    given = parser.parse_intermixed_args()
    if given.task == "agree":
        agree(list(list_steps(given.names)))
    else:
        folder, *names = given.names
        write(list(list_steps(names)), Path(folder).absolute(), given.agent_cmd)
