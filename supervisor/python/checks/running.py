"""Running the checks, contained, in a second copy of the project.

There they can go on while pytest runs in the first, and whatever they write does no harm.
"""

import os
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from scate.adapters import process
from scate.supervisor.model.quoting import some
from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.python.checks.plan import CheckPlan, ProjectCheck, explain_loss, plan_checks
from scate.supervisor.python.edit.merge import keep_additions
from scate.supervisor.python.edit.outline import PytestOutline
from scate.supervisor.python.provision import keep_twin
from scate.supervisor.python.source import decode, encode, first_line, last_line, parse, split_lines
from scate.supervisor.workspace.copy import Files, write_whole
from scate.supervisor.workspace.workspace import CHECKS, CHECKS_COPY, Workspace

SECONDS = 300
SAMPLE_FILES = 3
_CANNOT_START = (126, 127)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_ASIDE = re.compile(r"\d(: note| - warning| - information): ")
"""What mypy and pyright print, and do not fail for."""
_RUN_ALL = """\
import os, re, subprocess, sys
paths = [os.path.relpath(path) for path in sys.argv[1:]] or sys.exit("Name the files to check.")
failed = False
for script, prefix, required, excluded in {checks!r}:
    names = [prefix + path for path in paths]
    names = [name for name in names if all(re.search(each, name) for each in required)]
    names = [name for name in names if not any(re.search(each, name) for each in excluded)]
    failed |= bool(names and subprocess.call(["/bin/sh", "-c", script, "check", *names]))
sys.exit(failed)
"""


@dataclass(frozen=True)
class Complaint:
    """What a check says of a file."""

    check: ProjectCheck
    path: str
    message: str
    line: int | None = None
    """None if it names none."""


class Stopped(Exception):
    """The answer is no longer wanted."""


def load_plan(workspace: Workspace) -> CheckPlan:
    """Return a run's checks. The first call finds them, and tries each on the project's tests."""
    if not (workspace.folder / CHECKS).exists():
        Checker(workspace, plan_checks(workspace)).try_out()
    return from_json(CheckPlan, (workspace.folder / CHECKS).read_text("utf-8"))


def write_check_command(workspace: Workspace, script: Path, root: Path) -> None:
    """Write a script with which the agent can see what the checks would find in some files."""
    checks = [
        (_wrap(workspace, each, each.find), each.prefix, each.scope.required, each.scope.excluded)
        for each in load_plan(workspace).checks
        if each.find
    ]
    if checks:
        program = ["-I", "-S", "-c", _RUN_ALL.format(checks=checks)]
        workspace.write_command(script, root, program, [root / r for r in workspace.source_roots])


class Checker:
    """Runs checks on drafts. One that breaks down is struck from the stored plan, with a note."""

    def __init__(
        self, workspace: Workspace, plan: CheckPlan, should_stop: Callable[[], bool] = lambda: False
    ) -> None:
        self.workspace, self.plan, self.should_stop = workspace, plan, should_stop

    def fix(self, files: Files, paths: list[str]) -> dict[str, bytes]:
        """Apply the safe fixes to the new lines at these paths."""
        fixed = dict(files)
        for _ in range(2):  # one tool's fix may leave work for an earlier one
            if not (due := [each for each in self.plan.checks if each.fix and each.select(paths)]):
                break
            self._twin.copy.stage(fixed)
            for check in due:
                self._apply(check, paths)
            now = {path: self._twin.copy.read(path) or fixed[path] for path in paths}
            paths = [path for path in paths if now[path] != fixed[path] and due[1:]]
            fixed |= now
        return {
            path: new if new == files[path] else self._spare_own_lines(path, new)
            for path, new in fixed.items()
        }

    def find(self, files: Files, paths: list[str]) -> list[Complaint]:
        """List what the checks say of these paths, and did not say of the user's versions."""
        checks = [each for each in self.plan.checks if each.find]
        return [said for each in checks for said in self._find_new(each, files, paths)]

    def ask(self, check: ProjectCheck, files: Files, paths: list[str]) -> list[Complaint]:
        """Run one check. A command that fails and names no line complains of every path."""
        if not (paths := check.select(paths)) or check not in self.plan.checks:
            return []
        self._twin.copy.stage(files)
        if (ended := self._run(check, check.find, paths)).status == 0:
            return []
        output = _COLOUR.sub("", f"{ended.stdout}\n{ended.stderr}")
        located = list(self._read_output(check, output, paths))
        if not located and _has_crashed(check, ended):
            self._give_up(check, ended)
        elif not located and check.crashes_from is None and not check.fails_already:
            words = " ".join(output.split())[-300:] or f"exit status {ended.status}"
            return [Complaint(check, path, words) for path in paths]
        return [each for each in located if not re.search(check.ignored, each.message)]

    def try_out(self) -> None:
        """Find what is broken before anything is paid for, and fill the tools' caches."""
        project = self.workspace.project
        tests = [p for p in project.files if project.is_test_module(p) and project.is_test_side(p)]
        for check in self.plan.checks:
            every = check.select(tests)
            if sample := every[:: len(every) // SAMPLE_FILES or 1][:SAMPLE_FILES]:
                self._try_on(check, sample)
        self._save()

    def _try_on(self, check: ProjectCheck, sample: list[str]) -> None:
        if not check.find:
            self._twin.copy.stage({})
            self._apply(check, sample)
            return
        said = self.ask(check, {}, sample)
        if check.is_doubtful and self._fails_most_tests(said, sample):
            self.plan = replace(self._swap(check, None), spared=(*self.plan.spared, check.name))
        elif said and check.crashes_from is None:
            alone = sample if check.takes_files else []
            if all(self.ask(check, {}, [path]) for path in alone):
                self._note_failing(check, replace(check, fails_already=True), "the project's tests")

    def _find_new(self, check: ProjectCheck, files: Files, paths: list[str]) -> list[Complaint]:
        said, original = self.ask(check, files, paths), self.workspace.copy.original
        if not (old := sorted({each.path for each in said if original(each.path) is not None})):
            return said
        before = self.ask(check, {}, old)
        if all(each.line for each in before):
            return self._subtract(said, before, files)
        self._note_failing(check, check, some(old, 3))
        return self.ask(check, files, [path for path in paths if path not in old])

    def _note_failing(self, old: ProjectCheck, new: ProjectCheck, where: str) -> None:
        note = (
            f"{old.name} already fails for {where}, so it counts against a new test there only if "
            "it prints `path:line`."
        )
        self.plan = self._swap(old, new, *([] if note in self.plan.notes else [note]))
        self._save()

    def _apply(self, check: ProjectCheck, paths: list[str]) -> None:
        if (ended := self._run(check, check.fix, paths)).status != 0:
            self._give_up(check, ended)

    def _fails_most_tests(self, said: list[Complaint], paths: list[str]) -> bool:
        sources = {path: parse(decode(self.workspace.copy.original(path))) for path in paths}
        outlines = {path: PytestOutline(each.tree) for path, each in sources.items() if each}
        tests = {(path, name) for path, each in outlines.items() for name in each.tests()}
        failed = {(e.path, name_owner(outlines.get(e.path), e.line)) for e in said}
        return 2 * len(tests & failed) > len(tests)

    def _subtract(
        self, now: list[Complaint], then: list[Complaint], files: Files
    ) -> list[Complaint]:
        """Drop the old complaints. Lines move, so each is known by its words and its definition."""

        def describe(said: list[Complaint], version: Files) -> Iterator[tuple[object, str]]:
            paths = {each.path for each in said}
            texts = {p: decode(version.get(p) or self.workspace.copy.original(p)) for p in paths}
            outlines = {p: PytestOutline(s.tree) for p in paths if (s := parse(texts[p]))}
            for each in said:
                owner = name_owner(outlines.get(each.path), each.line)
                words = re.sub(r"\d+", "", each.message)
                yield (each.path, owner, words), read_line(texts[each.path], each.line)

        old, new = list(describe(then, {})), dict(enumerate(describe(now, files)))
        left = Counter(key for key, _ in old)
        for number in sorted(new, key=lambda n: new[n] not in old):  # unchanged lines first
            if left[key := new[number][0]]:
                left[key] -= 1
                del new[number]
        return [now[number] for number in new]

    def _read_output(
        self, check: ProjectCheck, output: str, paths: list[str]
    ) -> Iterator[Complaint]:
        names = "|".join(map(re.escape, paths))
        starts = f"{re.escape(str(self._twin.copy.root))}/|(?:\\./)?{re.escape(check.prefix)}"
        place = r"(?:(?::|\(|\", line )(\d+)(?:[:,]\d+)*\)?|(?=: error))"
        pattern, previous = re.compile(rf"(?<![\w./-])(?:{starts})({names}){place}[-:, ]*(.*)"), ""
        for text in filter(None, map(str.strip, output.split("\n"))):
            if (found := pattern.search(text)) and not _ASIDE.search(text):
                message = (found[3] or previous).removeprefix("error: ")
                yield Complaint(check, found[1], message, int(found[2] or 1))
            previous = text

    def _run(self, check: ProjectCheck, line: str, paths: list[str]) -> process.Ended:
        python = self._twin.python_with([])
        names = (check.prefix + path for path in check.select(paths))
        shell = ("/bin/sh", "-c", _wrap(self.workspace, check, line), "check", *names)
        command = replace(python, argv=(*python.argv[:-1], *shell))
        ended = process.run(command, timeout=SECONDS, should_stop=self.should_stop)
        if ended.ending is process.Ending.STOPPED:
            raise Stopped
        return ended

    def _give_up(self, check: ProjectCheck, ended: process.Ended) -> None:
        said = ended.stderr.strip() or ended.stdout.strip()
        # A tool names its error first, and Python last.
        cause = said if len(said) <= 360 else f"{said[:180]} … {said[-180:]}"
        cause = f"it took over {SECONDS} s" if ended.status is None else cause
        self.plan = self._swap(check, None, explain_loss(check.name, cause))
        self._save()

    def _swap(self, old: ProjectCheck, new: ProjectCheck | None, *notes: str) -> CheckPlan:
        checks = filter(None, (new if each == old else each for each in self.plan.checks))
        return replace(self.plan, checks=tuple(checks), notes=(*self.plan.notes, *notes))

    def _save(self) -> None:
        write_whole(self.workspace.folder / CHECKS, to_json(self.plan))

    def _spare_own_lines(self, path: str, new: bytes) -> bytes:
        """Keep the user's own lines as they were, formatted or not."""
        if not (original := self.workspace.copy.original(path)):
            return new
        return encode(keep_additions(decode(original), decode(new)).text, like=original)

    @cached_property
    def _twin(self) -> Workspace:
        return keep_twin(self.workspace, self.workspace.folder / CHECKS_COPY)


def name_owner(outline: PytestOutline | None, line: int | None) -> str:
    """Name the innermost function, class or constant that holds a line, or give ""."""
    named = reversed(outline.named) if outline and line else ()
    return next((n for n, node in named if first_line(node) <= (line or 0) <= last_line(node)), "")


def read_line(text: str, line: int | None) -> str:
    found = "".join(split_lines(text)[line - 1 : line]) if line else ""
    return found.strip().encode(errors="replace").decode()


def _has_crashed(check: ProjectCheck, ended: process.Ended) -> bool:
    if ended.status is None or ended.status < 0 or ended.status in _CANNOT_START:
        return True
    if check.crashes_from is None:
        return False
    # With status 1, a linter has findings in other files, or Python has raised an exception.
    return ended.status >= check.crashes_from or not re.search(r"\.pyi?:\d", ended.stdout)


def _wrap(workspace: Workspace, check: ProjectCheck, line: str) -> str:
    """Put before a line of shell what it needs in any copy: its folder, and a place for caches."""
    folder = workspace.folder  # all its copies may write here, and it goes when they do
    caches = workspace.copy.bytecode / folder.relative_to(folder.anchor) / "caches"
    variables = {
        "MYPY_CACHE_DIR": caches / "mypy",
        "PYLINTHOME": caches / "pylint",
        "BLACK_CACHE_DIR": caches / "black",
        "RUFF_NO_CACHE": "true",
        "NO_COLOR": "1",
        "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1",
        "RUFF_OUTPUT_FORMAT": "pylint",
        "npm_config_fetch_retries": "0",  # an old pyright waits over a minute for a closed network
    }
    settings = shlex.join(f"{name}={value}" for name, value in variables.items())
    return f"cd {os.path.relpath('.', check.prefix or '.')}; export {settings}\n{line}"
