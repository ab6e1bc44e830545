"""Whether a branch passes a strict project's own checks, would be merged, and outlasts a release.

    python benchmarks/house_style.py run OUT --agent-cmd CMD [PACKAGE...]
    python benchmarks/house_style.py score OUT [PACKAGE...]
    python benchmarks/house_style.py review OUT --agent-cmd CMD [PACKAGE...]
    python benchmarks/house_style.py time OUT [PACKAGE...]

`score` runs each project's checks as the project itself does, with no part of scate, and then the
new tests on the next release. `review` asks another agent, which is told nothing of their origin.
`time` takes the first target's delivered tests through a turn's gates, with the checks and without.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import time
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

from releases import PYTEST, Release, fetch
from repositories import commit_all, git

from scate.supervisor import api
from scate.supervisor.engine.setup import temporary_workspace
from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.verify import verify
from scate.supervisor.model.work import Work
from scate.supervisor.python.placement import suggest_test_file
from scate.supervisor.settings.model import Settings


@dataclass(frozen=True)
class Subject:
    name: str
    version: str
    next_version: str
    needs: tuple[str, ...]
    """What its tests and its checks need, at the versions of the time."""
    targets: tuple[str, ...]
    checks: tuple[str, ...]
    guide: str
    further_checks: tuple[str, ...] = ()

    def fetch(self, version: str) -> Release:
        return fetch(self.name, version, (PYTEST, *self.needs))


SUBJECTS = (
    Subject(
        *("cookiecutter", "2.7.0", "2.7.1"),
        (
            "pytest-mock",
            "pytest-cov",
            "freezegun",
            "ruff==0.15.4",
            "mypy==1.19.1",
            "types-requests",
            "types-PyYAML",
        ),
        ("cookiecutter/generate.py",),
        ("ruff check --no-fix .", "ruff format --check .", "mypy"),
        "CONTRIBUTING.md",
    ),
    Subject(
        *("marshmallow", "4.0.0", "4.0.1"),
        ("simplejson", "tzdata", "ruff==0.11.5", "mypy==1.15.0", "types-simplejson"),
        ("src/marshmallow/schema.py",),
        ("ruff check --no-fix .", "ruff format --check .", "mypy src tests"),
        "CONTRIBUTING.rst",
    ),
    Subject(
        *("python-dotenv", "1.1.0", "1.1.1"),
        ("click<8.2", "sh", "ipython<9", "flake8==7.2.0", "mypy==1.15.0"),
        ("src/dotenv/main.py",),
        ("flake8 src tests", "mypy src tests"),
        "CONTRIBUTING.md",
    ),
    Subject(
        *("structlog", "25.1.0", "25.2.0"),
        (
            "freezegun",
            "pretend",
            "pytest-asyncio<1",
            "simplejson",
            "rich",
            "ruff==0.9.1",
            "interrogate==1.7.0",
            "codespell==2.3.0",
        ),
        ("src/structlog/processors.py",),
        (
            "ruff check --no-fix .",
            "ruff format --check .",
            "interrogate -v tests",
            "codespell -L alog tests",
        ),
        ".github/CONTRIBUTING.md",
        ("interrogate {files}", "codespell -L alog {files}"),
    ),
)
REPEATS = 3
QUESTION = """\
You maintain the project in this folder. Its contributing guide is {guide}.
The checked-out branch is a pull request that adds tests: see `git diff main`.
Review it as you would any other, against the guide and the existing tests. Change no file.

For each of these test functions, decide whether you would merge it as it is, or would ask for a
change to it or for its removal:
{tests}

Answer with JSON alone: {{"<id>": {{"merge": true or false, "why": "one sentence"}}}}
"""


def run(subject: Subject, folder: Path, agent: str) -> None:
    release = subject.fetch(subject.version)
    root = commit_all(release.copy_to(folder / subject.name), "Release")
    report = api.run(
        *subject.targets,
        repo=root,
        agent_cmd=agent,
        python=str(release.python),
        project={"installed_from": str(release.root)},
        tests={"checks": subject.further_checks},
        mutation={"limit": 50},
        requirements={"judge": "none"},
        goal="tests",
        max_turns=2,
        budget=50,
        turn_timeout="1h",
    )
    (folder / f"{subject.name}.json").write_text(json.dumps(asdict(report), indent=1))


def score(subject: Subject, folder: Path, _: str) -> None:
    root, report = folder / subject.name, read_report(subject, folder)
    release, later = subject.fetch(subject.version), subject.fetch(subject.next_version)
    checks: dict[str, list] = {line: [] for line in subject.checks}
    for branch in ("main", report["branch"]):
        git(root, "checkout", "-q", branch)
        for line in checks:
            done = call(release, root, line)
            checks[line].append(done.stdout.splitlines() if done.returncode else "passes")
    # The new tests need the files that they were written into, so all the tests go along.
    shutil.rmtree(newer := folder / f"{subject.name}-next", ignore_errors=True)
    shutil.rmtree(later.copy_to(newer) / "tests")
    shutil.copytree(root / "tests", newer / "tests")
    files = " ".join({test.partition("::")[0] for test in report["tests"]})
    said = call(later, newer, f"pytest -o addopts= -rA -vv {files}").stdout
    failing = [t for t in report["tests"] if not re.search(rf"{re.escape(t)} (PASSED|XFAIL)", said)]
    turns = [turn["arm"] for target in report["targets"] for turn in target["turns"]]
    found = {
        "checks_before_and_after": checks,
        "turns": turns,
        "cases": len(report["tests"]),
        "failing_next": failing,
    }
    print(json.dumps({subject.name: found}, indent=1))


def review(subject: Subject, folder: Path, agent: str) -> None:
    report, clone = read_report(subject, folder), folder / "review" / subject.name
    shutil.rmtree(clone, ignore_errors=True)
    git(folder, "clone", "-q", "--single-branch", "--branch", "main", subject.name, str(clone))
    git(clone, "checkout", "-qb", "more-tests")
    git(clone, "apply", "--index", report["patch"])
    git(clone, "commit", "-qm", "Add tests")
    tests = list(dict.fromkeys(test.partition("[")[0] for test in report["tests"]))
    question = QUESTION.format(guide=subject.guide, tests="\n".join(f"- {each}" for each in tests))
    said = subprocess.check_output(agent, shell=True, cwd=clone, input=question, text=True)
    verdicts = json.loads(said[said.index("{") : said.rindex("}") + 1])
    (folder / f"{subject.name}-review.json").write_text(json.dumps(verdicts, indent=1))
    refused = {test: verdicts[test]["why"] for test in tests if not verdicts[test]["merge"]}
    print(json.dumps({subject.name: {"tests": len(tests), "not_merged": refused}}, indent=1))


def time_gates(subject: Subject, folder: Path, _: str) -> None:
    root, report = folder / subject.name, read_report(subject, folder)
    release, contexts = subject.fetch(subject.version), {}
    git(root, "checkout", "-q", "main")
    with ExitStack() as stack:
        for name, tests in {"with": {}, "without": {"format": False}}.items():
            project = {"installed_from": str(release.root)}
            settings = Settings(python=str(release.python), project=project, tests=tests)
            new = stack.enter_context(
                temporary_workspace(root, subject.targets[:1], settings, None)
            )
            _, observer = new.survey()
            target, baseline = observer.target(new.targets[0]), observer.baseline
            related = observer.find_related_tests(baseline.coverage[target.path], Work())
            spans, untraced = {target.path: (target.span,)}, tuple(baseline.results)
            contexts[name] = GateContext(
                new.workspace, baseline, spans, target.module, related=related, untraced=untraced
            )
        path = suggest_test_file(new.workspace, target, baseline, ())
        text = subprocess.check_output(["git", "show", f"{report['branch']}:{path}"], cwd=root)
        seconds = {name: [] for name in contexts}
        for number in range(1 + REPEATS):  # the first fills the caches that a run's start does
            for name, context in contexts.items():
                began = time.monotonic()
                verify(context, {path: text + f"# {number}\n".encode()})
                seconds[name].append(round(time.monotonic() - began, 1))
    print(json.dumps({subject.name: {name: each[1:] for name, each in seconds.items()}}))


def read_report(subject: Subject, folder: Path) -> dict:
    return json.loads((folder / f"{subject.name}.json").read_text())


def call(release: Release, root: Path, line: str) -> subprocess.CompletedProcess:
    """Run a command in a copy of a release, with that copy's code."""
    path = f"{release.python.parent}:{os.environ['PATH']}"
    code = root / "src" if (root / "src").is_dir() else root
    env = os.environ | {"PATH": path} | ({"PYTHONPATH": str(code)} if "pytest" in line else {})
    return subprocess.run(line, shell=True, cwd=root, env=env, capture_output=True, text=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["run", "score", "review", "time"])
    parser.add_argument("out", type=Path)
    parser.add_argument("packages", nargs="*")
    parser.add_argument("--agent-cmd", default="")
    given = parser.parse_intermixed_args()
    os.environ["SCATE_HOME"] = str(given.out.absolute() / "home")
    for each in (each for each in SUBJECTS if each.name in (given.packages or [each.name])):
        task = {"run": run, "score": score, "review": review, "time": time_gates}[given.task]
        task(each, given.out.absolute(), given.agent_cmd)
