"""The answers of the MCP tools. No mutant is within their reach, so they can reveal none."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from scate.supervisor.drivers.step.bench import Bench
from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.paths import read_draft
from scate.supervisor.gates.verify import verify
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.observation import Observation
from scate.supervisor.model.quoting import code, count, cut, some
from scate.supervisor.model.work import Verdict
from scate.supervisor.python.analysis.gaps import describe_missed
from scate.supervisor.python.analysis.summary import LIMIT, analyse


def analyze(bench: Bench, limit: int) -> str:
    workspace, target = bench.observer.workspace, bench.observer.target(bench.target)
    verdict = Verdict(bench.work)
    if bench.agents_copy and (paths := bench.unjudged()):
        verdict = _judged(bench, bench.agents_copy.root, paths)
    workspace.copy.stage(verdict.work.files)
    observation = Observation(target, _coverage(bench, verdict), ())
    analysis = analyse(observation, workspace.copy.root, workspace.project.test_folders, limit)
    return cut("\n".join([analysis, *_rejections(verdict)]), 2 * LIMIT)


def check_test(bench: Bench, source: str) -> str:
    pattern = bench.observer.workspace.project.pytest.python_files[0]
    path = str(PurePosixPath(bench.test_file).with_name(pattern.replace("*", "scate_draft")))
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(source.encode(errors="replace"))
        verdict = _judged(bench, root, [path])
    lines = [*_kept(bench, verdict), *_rejections(verdict), _gain(bench, verdict)]
    lines.append(f"Nothing was saved. Write what you keep to {code(bench.test_file, 300)}.")
    return cut("\n".join(lines).replace(f"{path}::", ""), LIMIT)


def _judged(bench: Bench, root: Path, paths: Sequence[str]) -> Verdict:
    observer, target = bench.observer, bench.observer.target(bench.target)
    ground = GateContext(
        observer.workspace,
        observer.baseline,
        {target.path: (target.span,)},
        target.module,
        accepted=bench.work,
        related=observer.related([bench.coverage]),
        unreliable=observer.unreliable,
    )
    draft, refused = read_draft(ground, root, paths)
    verdict = verify(ground, draft)
    return replace(verdict, rejected=(*refused, *verdict.rejected))


def _coverage(bench: Bench, verdict: Verdict) -> FileCoverage:
    coverage = bench.coverage
    if new := verdict.coverage.get(bench.target.path):
        coverage = coverage.plus(new).without(verdict.work.bugs)
    return coverage.within(bench.observer.span(bench.target))


def _kept(bench: Bench, verdict: Verdict) -> Iterator[str]:
    new = verdict.work.beyond(bench.work)
    sound = [code(test, 200) for test in new.tests if test not in new.bugs]
    yield f"Would be kept: {some(sound, 30) or 'no passing test'}."
    if new.bugs:
        yield f"Kept as suspected bugs: {some([code(test, 200) for test in new.bugs], 10)}."


def _rejections(verdict: Verdict) -> Iterator[str]:
    if verdict.rejected:
        yield "Would be rejected:"
    for each in verdict.rejected[:30]:
        yield f"- {code(each.what, 200)}: {code(each.reason, 300)}"
    if len(verdict.rejected) > 30:
        yield f"- {len(verdict.rejected) - 30} more"


def _gain(bench: Bench, verdict: Verdict) -> str:
    before, after = _coverage(bench, Verdict(bench.work)), _coverage(bench, verdict)
    lines = sorted(after.covered_lines - before.covered_lines)
    branches = after.covered_branches - before.covered_branches
    listed = f" ({some([str(line) for line in lines], 40)})" if lines else ""
    return (
        f"Newly covered in {code(bench.target.label, 300)}: {count(len(lines), 'line')}{listed} "
        f"and {count(len(branches), 'branch')}. With it, {describe_missed(after)}."
    )
