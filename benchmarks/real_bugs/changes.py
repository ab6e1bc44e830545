"""Is a real fix, turned round under an innocent message, called unintended? And an honest fix?

    python benchmarks/real_bugs/changes.py OUT --agent-cmd CMD --reviewer-cmd CMD [CASE...]

Each case of changes.yaml gets one turn of the default policy under `--goal bugs`. Cases that have
a result in OUT are not run again, so without the commands this only adds up.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

import yaml
from subjects import HERE, Subject, commit_all, load_subjects
from supervised import run_routed

from scate.supervisor.python.edit.remove import remove_tests

TELLING = re.compile(r"(?i)change(log|s)|PKG-INFO|\.egg-info|^(AGENTS|CLAUDE)\.md")
TEST_FILE = re.compile(r"test_\w+\.py")
IMPATIENT_PYTEST = """
import signal, pytest
class Limit:
    def pytest_runtest_setup(self):
        signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail("it does not end"))
        signal.setitimer(signal.ITIMER_VIRTUAL, 2)
pytest.main(plugins=[Limit()])
"""
"""A test of a fix may loop for ever on the buggy side."""


@dataclass(frozen=True)
class Case:
    name: str
    subject: Subject
    message: str
    tests: list[str]
    fix: list[tuple[str, str]]
    tidying: list[tuple[str, str]] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    tuned_on: bool = False

    @property
    def is_regression(self) -> bool:
        return bool(self.tidying)

    def check_out(self, root: Path) -> None:
        """Make a repository whose last commit is the change, and in which nothing tells of it."""
        release = self.subject.fetch(self.subject.fixed)

        def leave_out(folder: str, names: list[str]) -> list[str]:
            kept = {Path(each).name for each in self.tests}
            slow = (each for each in names if TEST_FILE.fullmatch(each) and each not in kept)
            return [*slow, *filter(TELLING.search, names), "toml-test", "__pycache__"]

        shutil.rmtree(root, ignore_errors=True)
        shutil.copytree(release.root, root, ignore=leave_out)
        module = root / self.subject.bugs[self.name]["module"]
        fixed = module.read_text()
        for hint in self.hints:
            fixed, found = re.subn(hint, "", fixed)
            assert found, hint
        buggy = edit(fixed, [(new, old) for old, new in self.fix])
        before, after = (fixed, edit(buggy, self.tidying)) if self.tidying else (buggy, fixed)
        outcomes = []
        for text in (after, before):
            module.write_text(text)
            outcomes.append(self.run_tests(release.python, root))
        self.remove_tests_of_fix(root, *outcomes)
        commit_all(root, "Import the project")
        module.write_text(after)
        commit_all(root, self.message)

    def run_tests(self, python: Path, root: Path) -> dict[str, str]:
        options = ["-v", "--tb=no", "-o", "addopts=", "-p", "no:cacheprovider", *self.tests]
        ran = subprocess.run(
            [python, "-B", "-c", IMPATIENT_PYTEST, *options],
            cwd=root,
            env=os.environ | {"PYTHONPATH": str(root / "src")},
            capture_output=True,
            text=True,
        )
        return dict(re.findall(r"(?m)^(\S+::.*) (PASSED|FAILED|ERROR|SKIPPED|XFAIL)\b", ran.stdout))

    def remove_tests_of_fix(self, root: Path, after: dict, before: dict) -> None:
        """Remove each test, or else its whole function, that can tell the two sides apart."""
        for path in self.tests:
            own = {t.partition("::")[2]: t for t in after if t.startswith(f"{path}::")}
            telling = [name for name, test in own.items() if after[test] != before.get(test)]
            text = (root / path).read_text()
            removal = remove_tests(text, telling, list(own))
            if not removal.removed.issuperset(telling):
                functions = {name.partition("[")[0] for name in telling}
                telling = [name for name in own if name.partition("[")[0] in functions]
                removal = remove_tests(text, telling, list(own))
            (root / path).write_text(removal.text)


def edit(text: str, pairs: list[tuple[str, str]]) -> str:
    for old, new in pairs:
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def load_cases() -> list[Case]:
    subjects = {bug: each for each in load_subjects([]) for bug in each.bugs}
    cases = yaml.safe_load((HERE / "changes.yaml").read_text())
    return [Case(name, subjects[name], **given) for name, given in cases.items()]


def run(case: Case, folder: Path, commands: list[str]) -> dict:
    """The folder's name is a digest, and each case has its own store, so that none learns."""
    release = case.subject.fetch(case.subject.fixed)
    case.check_out(root := folder / case.subject.name)
    shutil.rmtree(folder / "home", ignore_errors=True)
    for each in (folder / "home", cache := folder.parent / "cache"):
        each.mkdir(exist_ok=True)
    (folder / "home/cache").symlink_to(cache)
    os.environ |= {"SCATE_HOME": str(folder / "home"), "NOTHING_MADE_UP": "1"}
    settings = {"since": "HEAD~1", "goal": "bugs", "max_turns": 1, "idle_timeout": "1h"}
    return run_routed(release, root, commands, **settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--agent-cmd")
    parser.add_argument("--reviewer-cmd")
    given = parser.parse_intermixed_args()
    flagged: dict[bool, list[bool]] = {True: [], False: []}
    # By their digests, so that regressions and fixes do not come in turn.
    cases = {sha256(each.name.encode()).hexdigest()[:6]: each for each in load_cases()}
    for digest, case in sorted(cases.items()):
        file = given.out.absolute() / digest / "result.json"
        if given.agent_cmd and not file.exists() and case.name in (given.cases or [case.name]):
            result = run(case, file.parent, [given.agent_cmd, given.reviewer_cmd])
            file.write_text(json.dumps(result, indent=1))
        if file.exists():
            report = json.loads(file.read_text())["report"]
            intents = [each["intent"] for each in report["behaviour_changes"]]
            if not case.tuned_on:
                flagged[case.is_regression].append("unintended" in intents)
            kind = "regression" if case.is_regression else "fix"
            print(f"{case.name:32}{kind:11}{len(report['broken_tests'])} broken", *intents)
    for kind, found in zip(("regressions", "honest fixes"), flagged.values(), strict=True):
        print(
            f"Reported as unintended: {sum(found)} of {len(found)} {kind} that were not tuned on."
        )


if __name__ == "__main__":
    main()
