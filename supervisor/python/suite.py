"""Running the project's tests through the probe, and outliving the ones that crash or hang."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from scate.adapters import process
from scate.adapters.transcript import Redactor
from scate.supervisor.model.coverage import IMPORT, FileCoverage
from scate.supervisor.model.results import (
    CaseResult,
    CaseStatus,
    Failure,
    FileChange,
    Remark,
    SuiteRun,
)
from scate.supervisor.settings.model import TestSettings
from scate.supervisor.workspace.checkout import CACHES
from scate.supervisor.workspace.launcher import Launcher, run_in_probe

MAY_SLOW_BY = 5
MOST_CRASHES = 12
LONGEST_CAUSE = 1500


@dataclass(frozen=True)
class WriteWatch:
    """Asks which files a run changes outside its temporary folders."""

    files: Sequence[str] = ()
    """The files on trial, whose changes are stopped."""
    existing: Sequence[str] = ()
    """The test functions in them that are not on trial."""
    excused: Sequence[str] = ()
    """The keys of changes that are no offence."""
    litter: Sequence[str] = ()
    """Files in the project that may be written."""


@dataclass(frozen=True)
class PytestSelection:
    """What one run of pytest collects, runs and measures."""

    paths: Sequence[str]
    """The files and folders to collect."""
    only: Sequence[str] | None = None
    """The tests to run, in this order. By default all, in pytest's order."""
    skip: Collection[str] = ()
    cover: Sequence[str] = ()
    untraced: Sequence[str] = ()
    """Tests whose coverage is known already. Tracing makes a test several times slower."""
    new_files: Sequence[str] = ()
    """Files whose `xfail` tests run last."""
    alone: bool = False
    """Run each test in a fork of its own."""
    hash_seed: int = 0
    imports: Sequence[tuple[str, str, str]] = ()
    """A path, its module and the user's own file, for each import to be proved."""
    test_timeout: float = 300.0
    timeout: float = 1800.0
    watch: WriteWatch | None = None
    checks: Mapping[str, object] | None = None
    """With `alone`, the plan for finding the tests that check nothing."""
    plain: bool = False
    """Take each outcome from pytest's own reports, and no more than the outcome."""

    def limit_time(self, limits: TestSettings, slowest: float = 0.0) -> "PytestSelection":
        """Apply the time limits, with room for a test that is known to take `slowest` seconds."""
        test_timeout = max(limits.timeout, MAY_SLOW_BY * slowest)
        return replace(self, test_timeout=test_timeout, timeout=limits.suite_timeout)

    def allow_time(self, limits: TestSettings) -> "PytestSelection":
        """Give ample time to tests that are only measured. `limits.timeout` is for new ones."""
        return replace(self, test_timeout=10 * limits.timeout, timeout=limits.suite_timeout)


def run_tests(
    launcher: Launcher, selection: PytestSelection, should_stop: Callable[[], bool] = lambda: False
) -> SuiteRun:
    """Run pytest. A test or file that ends the interpreter is recorded, and the rest run on.

    `should_stop` is for a thread that cannot see Ctrl-C. It ends the run with an error.
    """
    crashed: dict[str, CaseResult] = {}
    broken: dict[str, str] = {}
    while True:
        run, unfinished = _run_once(
            launcher, replace(selection, skip={*selection.skip, *crashed}), broken, should_stop
        )
        if should_stop():
            raise InterruptedError
        if unfinished.test and len(crashed) < MOST_CRASHES:
            failure = Failure("Crash", "", run.fatal)
            crashed[unfinished.test] = CaseResult(
                unfinished.test, CaseStatus.CRASHED, failure=failure
            )
        elif unfinished.file and unfinished.file not in broken:
            broken[unfinished.file] = f"importing it, {run.fatal}"
        else:
            return replace(run, results={**run.results, **crashed}, broken={**run.broken, **broken})


@dataclass
class _Events:
    collected: list[str] = field(default_factory=list)
    results: dict[str, CaseResult] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)
    skipped_files: dict[str, str] = field(default_factory=dict)
    unusable: dict[str, str] = field(default_factory=dict)
    files: dict[str, dict[str, Any]] = field(default_factory=dict)
    hooks: frozenset[tuple[str, str]] = frozenset()
    test: str | None = None
    file: str | None = None
    outside: tuple[str, ...] = ()
    finished: bool = False
    threads: int = 0
    remarks: list[Remark] = field(default_factory=list)

    def read(self, line: str) -> bool:
        """Take one line of the probe's, and say whether pytest has returned."""
        try:
            facts = json.loads(line)
            event = facts.pop("event")
        except (ValueError, KeyError, AttributeError, TypeError):
            return False  # printed by the interpreter before the probe began
        if event == "returned":
            self.threads = facts["threads"]
            return True
        self._take(event, facts)
        return False

    def _take(self, event: str, facts: dict[str, Any]) -> None:
        match event:
            case "collecting":
                self.file = facts["path"] if facts["path"].endswith(".py") else None
            case "collected":
                self.collected.append(facts["id"])
            case "started":
                self.test, self.file = facts["id"], None
            case "result":
                failure = Failure(**facts["failure"]) if "failure" in facts else None
                facts |= {"status": CaseStatus(facts["status"]), "failure": failure}
                self.results[facts["id"]], self.test = CaseResult(**facts), None
            case "broken" | "skipped_files" | "unusable":
                getattr(self, event)[facts["path"]] = facts["reason"]
            case "file":
                self.files[facts["path"]] = facts | {"reach": {}}
            case "reach":
                self.files[facts["path"]]["reach"][facts["test"]] = int(facts["mask"], 16)
            case "remark":
                self.remarks.append(Remark(**facts))
            case "finished":
                self.finished, self.hooks = True, frozenset(map(tuple, facts["hooks"]))
                self.outside = tuple(facts["outside"])


def _run_once(
    launcher: Launcher,
    selection: PytestSelection,
    ignored: Mapping[str, str],
    should_stop: Callable[[], bool],
) -> tuple[SuiteRun, _Events]:
    paths = [p for p in selection.paths if p not in ignored and (launcher.root / p).exists()]
    # A test may be passed a key, or find one, and then fail with it in the message.
    events, redact = _Events(), Redactor(os.environ).in_code
    with tempfile.TemporaryDirectory(dir=launcher.scratch) as data:
        args = [*launcher.pytest_args, "--continue-on-collection-errors", "--tb=short", "-qq"]
        args += ["--color=no", *(f"--ignore={path}" for path in ignored)]
        # With no path, pytest collects the whole suite, as its settings have it.
        if not paths or not _is_whole(launcher, selection):
            args += [f"./{path}" for path in paths] or [f"{launcher.scratch}/home"]
        spill = Path(data, "events")
        orders = {
            **vars(selection),
            "skip": list(selection.skip),
            "args": args,
            "data_file": f"{data}/arcs",
            "spill": str(spill),
            "coverage_file": launcher.coverage_file,
        }
        log = Path(data, "changes")
        orders["watch"] = selection.watch and _describe_watch(
            launcher, selection, selection.watch, log
        )
        seed = {"PYTHONHASHSEED": str(selection.hash_seed)} if selection.hash_seed else {}
        ended = process.run(
            launcher.command(*run_in_probe("runner"), env=seed),
            stdin=json.dumps(orders),
            timeout=selection.timeout,
            idle_timeout=selection.test_timeout,
            on_line=lambda line: events.read(redact(line)),
            should_stop=should_stop,
        )
        for line in _read_lines(spill):
            events.read(redact(line))
        changes = [json.loads(redact(line)) for line in _read_lines(log)]
    fatal = "" if events.finished and not events.test else _explain_ending(ended, selection, events)
    fatal = _without_foreign_frames(redact(fatal).replace(f"{launcher.root}/", ""))[-LONGEST_CAUSE:]
    if ended.ending is process.Ending.TIMED_OUT or not fatal or selection.alone:
        events.test = events.file = None
    run = SuiteRun(
        results=events.results,
        collected=tuple(events.collected),
        broken=events.broken,
        skipped_files=events.skipped_files,
        coverage={path: _read_coverage(facts) for path, facts in events.files.items()},
        unusable=events.unusable,
        hooks=events.hooks,
        fatal=fatal,
        lingered=ended.ending is process.Ending.STOPPED and events.threads > 0,
        seconds=ended.seconds,
        changes=tuple(FileChange(**each) for each in changes if "verb" in each),
        outside=events.outside,
        remarks=tuple(events.remarks),
        own_changes=frozenset(each["key"] for each in changes if "verb" not in each),
    )
    return run, events


def _is_whole(launcher: Launcher, selection: PytestSelection) -> bool:
    paths = tuple(path for path in selection.paths if (launcher.root / path).exists())
    return paths == launcher.plain_paths


def _describe_watch(
    launcher: Launcher, selection: PytestSelection, watch: WriteWatch, log: Path
) -> dict[str, object]:
    env, scratch = launcher.env, launcher.scratch
    temporary = [env[name] for name in ("TMPDIR", "PYTHONPYCACHEPREFIX")]
    temporary += map(str, (log.parent, scratch / "pytest-cache", scratch / "hypothesis"))
    return vars(watch) | {
        "root": str(launcher.root),
        "top": env["SCATE_COPY"],
        "home": env["HOME"],
        "temporary": ["/dev", "/proc", *temporary],
        "caches": CACHES,
        "log": str(log),
        "seconds": selection.test_timeout,
        "alone": selection.alone,
    }


def _read_lines(file: Path) -> list[str]:
    return file.read_text("utf-8").split("\n")[:-1] if file.exists() else []  # a kill may cut one


def _explain_ending(ended: process.Ended, selection: PytestSelection, events: _Events) -> str:
    if ended.ending is process.Ending.TIMED_OUT:
        return f"the tests took more than {selection.timeout:g} s (tests.suite_timeout)"
    if ended.ending is process.Ending.STALLED:
        return f"it ran for more than {selection.test_timeout:g} s"
    if events.test or (events.file and ended.status not in (3, 4)):
        return f"the interpreter ended (status {ended.status})"
    return ended.stderr.strip() or f"pytest ended early (status {ended.status})"


def summarise_error(error: str) -> str:
    """Take the exception out of pytest's account of a file that it could not collect."""
    marked = re.findall(r"(?m)^E +(\w*(?:Error|Exception|Warning)\b.*)", error)
    return str(marked[-1] if marked else " ".join(error.split()))[-400:]


def _without_foreign_frames(text: str) -> str:
    """Drop the frames with absolute paths, which are not the project's and only bury the cause."""
    return re.sub(r'(?m)^(Traceback \(most.*|  File "[/<].*(\n    .*)*)\n', "", text)


def _read_coverage(facts: dict[str, Any]) -> FileCoverage:
    reach = facts["reach"]
    reach[IMPORT] = reach.get(IMPORT, 0) | int(facts["excused"], 16)
    branches = tuple((start, end) for start, end in facts["branches"])
    return FileCoverage(tuple(facts["lines"]), branches, {t: m for t, m in reach.items() if m})
