"""The MCP tools. They work in a private copy of their own, and with no mutants."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Protocol

from scate.supervisor.arms.brief import describe_findings
from scate.supervisor.drivers.step.change import say_broken
from scate.supervisor.drivers.step.written import list_changed
from scate.supervisor.engine.log import open_log
from scate.supervisor.engine.setup import make_workspace, remove_workspace
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.paths import read_draft
from scate.supervisor.gates.verify import verify
from scate.supervisor.model.campaign import worker_folder
from scate.supervisor.model.coverage import FileCoverage, Item
from scate.supervisor.model.job import Job
from scate.supervisor.model.observation import Observation
from scate.supervisor.model.quoting import code, count, cut, some
from scate.supervisor.model.survey import Survey
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.model.work import Verdict, Work
from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.python.analysis.gaps import describe_missed
from scate.supervisor.python.analysis.summary import LIMIT, analyse
from scate.supervisor.python.analysis.unreachable import find_unreachable
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.placement import list_file_names, suggest_test_file
from scate.supervisor.python.provision import make_twin
from scate.supervisor.settings.load import load_settings
from scate.supervisor.store.campaigns import CampaignLedger
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.copy import PrivateCopy
from scate.supervisor.workspace.workspace import Workspace, workspace_from_json

MOST_LISTED = 30


@dataclass(frozen=True)
class ToolContext:
    observer: Observer
    target: TargetSpec
    test_file: str
    coverage: FileCoverage
    """Of the project's tests and `work`."""
    work: Work
    agents_copy: PrivateCopy | None = None
    """It may hold tests that have not been judged yet. It is only read."""
    impossible: tuple[Item, ...] = ()

    def split(self) -> list["ToolContext"]:
        """One for each target that an answer is about. In a checkout, a change may have several."""
        if self.agents_copy:
            return [self]
        coverage, targets = self.observer.baseline.coverage, self.observer.survey.targets
        return [replace(self, target=each, coverage=coverage[each.path]) for each in targets]

    def list_unjudged(self) -> list[str]:
        if not (copy := self.agents_copy):
            return []
        changed = copy.list_changed()
        return [path for path in changed if copy.read(path) != self.work.files.get(path)]


class NothingToTest(ScateError):
    """A change leaves no target. The message is the tool's whole answer."""


class ToolSource(Protocol):
    def open(self, target: str, since: str = "") -> ToolContext: ...

    def close(self) -> None: ...


class CheckoutSource:
    """The checkout as it stands. It is copied and measured again when it has changed."""

    def __init__(
        self, repo: Path, config: str | None, python: str | None, since: str | None = None
    ) -> None:
        self.repo, self.config, self.flags = repo, config, {"python": python, "since": since}
        self.last: tuple[tuple[str, str], ToolContext] | None = None

    def open(self, target: str, since: str = "") -> ToolContext:
        asked = (target, since)
        if self.last and asked in (("", ""), self.last[0]):
            asked, context = self.last
            workspace = context.observer.workspace
            checkout = workspace.project.checkout
            has_moved = workspace.settings.since and checkout.git.head() != checkout.head
            if not has_moved and not list_changed(workspace):
                return context
        self.close()
        self.last = asked, self._measure(*asked)
        return self.last[1]

    def close(self) -> None:
        if self.last:
            remove_workspace(self.last[1].observer.workspace)
        self.last = None

    def _measure(self, target: str, since: str) -> ToolContext:
        flags = self.flags | ({"since": since} if since else {})
        settings = load_settings(self.repo, self.config, flags)
        if not (target or settings.since):
            raise UsageError("Give `target`: a source file, or file.py::Name.")
        new = make_workspace(self.repo, [target] if target else [], settings, None)
        try:
            spec, project = new.targets[0], new.workspace.project
            if not (spec.named or new.change):
                raise UsageError(f"Name one file as `target`, such as {project.spell(spec.path)}.")
            found, observer = new.survey()
            if not found.targets:
                raise NothingToTest(cut("\n".join([*_say_survey(found), *found.notes()]), LIMIT))
            spec = found.targets[0]
        except BaseException:
            remove_workspace(new.workspace)
            raise
        coverage = found.baseline.coverage[spec.path]
        file = suggest_test_file(new.workspace, observer.target(spec), found.baseline, ())
        return ToolContext(observer, spec, file, coverage, Work())


class RunSource:
    """The target that a run is at, with the tests that it has accepted."""

    def __init__(self, home: Path, run: str) -> None:
        self.home, self.run = home, run
        self.observer: Observer | None = None

    def open(self, target: str, since: str = "") -> ToolContext:
        workspace, survey, job = self._read_run()
        if since and since != workspace.settings.since:
            raise UsageError("The run has settled which lines count. Leave `since` out.")
        if target and not target.partition("::")[0].endswith(job.target.path):
            raise UsageError(f"This turn is about {job.target.label}. Leave `target` out.")
        if not self.observer:
            # It goes with the run, even if the server is killed.
            own = make_twin(workspace, workspace.folder / "agent" / "tools")
            self.observer = Observer(own, survey, open_log(None, None))
        state = job.target, job.test_file, job.coverage, job.work, workspace.copy
        return ToolContext(self.observer, *state, tuple(each.item for each in job.impossible))

    def close(self) -> None:
        if self.observer:
            self.observer.workspace.discard()

    def _read_run(self) -> tuple[Workspace, Survey, Job]:
        run, _, worker = self.run.partition("/")
        with closing(Store(self.home)) as store:
            found = store.read_open_run(run)
            ledger = CampaignLedger(store, run)
            job = (
                ledger.find_job(int(worker))
                if worker
                else next(reversed(store.list_jobs(run)), None)
            )
        if not found or not job:
            raise ScateError(f"The run {run} is not under way.")
        workspace, survey = workspace_from_json(found[0]), found[2]
        if worker:
            workspace = replace(workspace, folder=worker_folder(workspace.folder, int(worker)))
        return workspace, survey, job


def analyze(context: ToolContext, limit: int) -> str:
    observer, verdict = context.observer, Verdict(context.work)
    workspace = observer.workspace
    if context.agents_copy and (paths := context.list_unjudged()):
        verdict = _judge(context, context.agents_copy.root, paths)
    workspace.copy.stage(verdict.work.files)
    parts = [] if context.agents_copy else _say_survey(observer.survey)  # a run has said it
    for each in context.split():
        target, whole = observer.target(each.target), _add_coverage(each, verdict)
        seen = Observation(target, whole.within(target.lines), whole=whole)
        outline, settled = Outline(target.tree, target.text), observer.settle_conditions(target)
        dead = find_unreachable(outline, whole, settled, each.impossible)
        folders = workspace.project.test_folders
        parts.append(analyse(seen, workspace.copy.root, folders, limit, dead))
    return cut("\n".join(["\n\n".join(parts), *_say_rejections(verdict)]), 2 * LIMIT)


def _say_survey(survey: Survey) -> list[str]:
    skipped = (f"Skipped {code(p, 300)}: {code(why, 300)}" for p, why in survey.skipped.items())
    return list(filter(None, [say_broken(survey.broken_tests), *skipped]))


def check_test(context: ToolContext, source: str) -> str:
    (name,) = list_file_names(context.observer.workspace.project, "scate_draft")
    path = str(PurePosixPath(context.test_file).with_name(name))
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(source.encode(errors="replace"))
        verdict = _judge(context, root, [path])
    lines = [*_say_kept(context, verdict), *_say_rejections(verdict)]
    lines += (_say_gain(each, verdict) for each in context.split())
    lines.append(f"Nothing was saved. Write what you keep to {code(context.test_file, 300)}.")
    return cut("\n".join(lines).replace(f"{path}::", ""), LIMIT)


def _judge(context: ToolContext, root: Path, paths: Sequence[str]) -> Verdict:
    observer, target = context.observer, context.observer.target(context.target)
    gates = GateContext(
        observer.workspace,
        observer.baseline,
        observer.collect_spans(context.target),
        target.module,
        name=target.name or "",
        accepted=context.work,
        related=observer.find_related_tests(context.coverage, context.work),
        unreliable=observer.unreliable,
        old_side=observer.old_side,
    )
    draft, refused = read_draft(gates, root, paths)
    verdict = verify(gates, draft)
    return replace(verdict, rejected=(*refused, *verdict.rejected))


def _add_coverage(context: ToolContext, verdict: Verdict) -> FileCoverage:
    coverage = context.coverage
    if new := verdict.coverage.get(context.target.path):
        coverage = coverage.plus(new).without(verdict.work.bugs)
    return coverage


def _say_kept(context: ToolContext, verdict: Verdict) -> Iterator[str]:
    new = verdict.work.beyond(context.work)
    sound = [code(test, 200) for test in new.tests if test not in new.bugs]
    yield f"Would be kept: {some(sound, MOST_LISTED) or 'no passing test'}."
    if new.bugs:
        yield f"Kept as suspected bugs: {some([code(test, 200) for test in new.bugs], 10)}."


def _say_rejections(verdict: Verdict) -> Iterator[str]:
    if verdict.rejected:
        yield "Would be rejected:"
    for each in verdict.rejected[:MOST_LISTED]:
        yield f"- {code(each.what, 200)}: {code(each.reason, 300)}"
    if len(verdict.rejected) > MOST_LISTED:
        yield f"- {len(verdict.rejected) - MOST_LISTED} more"
    if verdict.findings:
        yield "To be mended, as the project's own checks object:"
    yield from (f"- {line}" for line in describe_findings(verdict.findings))


def _say_gain(context: ToolContext, verdict: Verdict) -> str:
    counted, sides = context.observer.lines(context.target), (Verdict(context.work), verdict)
    before, after = (_add_coverage(context, each).within(counted) for each in sides)
    lines = sorted(after.covered_lines - before.covered_lines)
    branches = after.covered_branches - before.covered_branches
    listed = f" ({some([str(line) for line in lines], 40)})" if lines else ""
    return (
        f"Newly covered in {code(context.target.label, 300)}: {count(len(lines), 'line')}{listed} "
        f"and {count(len(branches), 'branch')}. With it, {describe_missed(after)}."
    )
