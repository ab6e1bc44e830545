"""What the store holds on a bug beyond its report: its source, its test, its fix and commands."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from scate.adapters.transcript import Redactor
from scate.supervisor.model.bugs import TrialFix, describe_failure, find_crash
from scate.supervisor.model.job import find_bugs
from scate.supervisor.model.quoting import clip
from scate.supervisor.model.reports import SuspectedBug, group_bugs
from scate.supervisor.model.results import CaseResult, file_of, function_of
from scate.supervisor.python.edit.remove import extract_test
from scate.supervisor.python.source import decode, split_lines
from scate.supervisor.python.standalone import write_standalone
from scate.supervisor.report.details import RunDetails, TargetDetails
from scate.supervisor.report.failures import hide_scratch
from scate.supervisor.report.headline import NextStep, enter
from scate.supervisor.settings.home import run_folder

CONTEXT = 3


@dataclass(frozen=True)
class BugFile:
    details: RunDetails
    target: TargetDetails
    bug: SuspectedBug
    """Its first case."""
    result: CaseResult
    files: Mapping[str, bytes]
    """The new files, as they were when they held its test."""
    fix: TrialFix | None

    @cached_property
    def test(self) -> str:
        """Its test as a module of its own, without the `xfail`."""
        return _redact(write_standalone(self.result.id, self.files))

    @property
    def data_files(self) -> list[str]:
        """The new files that its test names, and that a copy of the test therefore lacks."""
        data = (path for path in self.files if not path.endswith(".py"))
        return [self.details.spell(path) for path in data if PurePosixPath(path).name in self.test]

    @property
    def failure(self) -> str:
        return hide_scratch(describe_failure(self.result))

    @property
    def old_result(self) -> str:
        return self.result.difference.old if self.result.difference else ""

    @property
    def diff(self) -> str:
        patch = self.fix.patch.decode(errors="replace").replace("\r\n", "\n") if self.fix else ""
        return _redact(re.sub(r"(?m)^(diff --git|index) .*\n", "", patch))

    @cached_property
    def place(self) -> tuple[str, int]:
        """The path and the line to blame. Formats 1 and 2 have only where it crashed, or line 0."""
        crash = find_crash(self.result)
        path, _, line = (self.bug.where or self.details.spell(crash)).rpartition(":")
        return (path, int(line)) if line.isdecimal() else (self.target.summary.path, 0)

    @property
    def where(self) -> str:
        return "{}:{}".format(*self.place).removesuffix(":0")

    def quote_source(self) -> Iterator[tuple[int, str]]:
        """Yield the numbered lines round the bug: as the run saw them, if it kept that file."""
        path, line = self.place
        kept = (each.source for each in self.details.targets if each.summary.path == path)
        text = next(filter(None, kept), None) or _redact(_read(Path(self.details.repo, path)))
        for number, row in enumerate(split_lines(text) if line else (), 1):
            if abs(number - line) <= CONTEXT:
                yield number, clip(row.rstrip(), 200)

    def list_steps(self, *, is_shared: bool = False) -> list[NextStep]:
        """List what to type. If it `is_shared`, no command may have a path of this machine."""
        start, name = enter(self.details.repo), self.bug.id
        label = "Reproduce, once you have the new tests" if is_shared else "Reproduce"
        steps = [NextStep(label, self._write_reproduction(is_shared))]
        if is_shared and self.bug.test not in self.details.report.tests:
            steps = [NextStep("See how to reproduce", f"{start}scate bugs show {name}")]
        steps += [NextStep("Fix", f"{start}scate bugs fix {name}")] if self.fix else []
        return [*steps, NextStep("Dismiss", f"{start}scate dismiss {name}")]

    def _write_reproduction(self, is_shared: bool) -> str:
        """Give the command that fails. A test that the checkout lacks is copied in by it."""
        header, repo = self.details.entry.header, self.details.repo
        folder, test = self.details.spell("."), function_of(self.result.id)
        root = os.path.normpath(os.path.join(repo, folder))
        path = os.pathsep.join(each for each in header.extra_roots if each != ".")
        pytest = f"PYTHONPATH={shlex.quote(path)} " * bool(path)
        pytest += shlex.join(["python" if is_shared else header.python, "-m", "pytest"])
        if is_shared or is_marked(Path(root), test):
            start = enter(repo) + enter(folder) * (folder != ".") if is_shared else enter(root)
            return f"{start}{pytest} --runxfail {shlex.quote(test)}"
        # Beside the other tests, it has their fixtures and their import path.
        saved, beside = self._save_test(), os.path.dirname(file_of(test)) or "."
        copy = shlex.quote(os.path.normpath(os.path.join(beside, saved.name)))
        make = "" if Path(root, beside).is_dir() else f"mkdir -p {shlex.quote(beside)} && "
        return f"{enter(root)}{make}cp {shlex.quote(str(saved))} {copy} && {pytest} {copy}"

    def _save_test(self) -> Path:
        saved = run_folder(self.details.report.run) / "bugs" / f"test_bug_{self.bug.id}.py"
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_text(f"{self.test}\n", "utf-8", "backslashreplace")
        return saved


def open_bug_files(details: RunDetails) -> dict[str, BugFile]:
    """Open the file of each of a run's bugs, the refuted too, by its id."""
    jobs = [(each, each.job) for each in details.targets if each.job]
    claims = find_bugs(job for _, job in jobs)
    written = {path: data for _, job in jobs for path, data in job.own.files.items()}
    homes = {
        (details.spell(result.id), result.reason): (target, job, result)
        for target, job in jobs
        for result in job.own.bugs.values()
    }
    # Withdrawing one case of a function may give the others new ids.
    homes |= {(function_of(test), reason): home for (test, reason), home in homes.items()}
    cases = (
        b for each in details.report.targets for b in (*each.suspected_bugs, *each.refuted_bugs)
    )
    files = {}
    for bug, *_ in group_bugs(cases):
        names = (bug.test, bug.reason), (function_of(bug.test), bug.reason)
        if home := homes.get(names[0]) or homes.get(names[1]):
            (target, job, result), claim = home, claims.get(bug.id)
            fix = claim.working_fix if claim else None
            files[bug.id] = BugFile(details, target, bug, result, {**written, **job.own.files}, fix)
    return files


def is_marked(root: Path, test: str) -> bool:
    """Tell whether a test stands in the checkout with its `xfail`."""
    return "xfail" in extract_test(_read(root / file_of(test)), test.partition("::")[2])


def _read(file: Path) -> str:
    return decode(file.read_bytes()) if file.is_file() else ""


def _redact(code: str) -> str:
    return Redactor(os.environ).in_code(code)
