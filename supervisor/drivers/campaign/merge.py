"""Putting the targets' tests, each written on the project as it stood, into one tree."""

import ast
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import PurePosixPath

from scate.supervisor.drivers.campaign.renaming import rename_addition, repoint_imports
from scate.supervisor.model.job import Job
from scate.supervisor.model.work import Work
from scate.supervisor.python.edit.merge import DEPENDENT, keep_additions
from scate.supervisor.python.edit.names import bound_names, find_identifiers
from scate.supervisor.python.edit.outline import PytestOutline, is_implicit
from scate.supervisor.python.source import decode, encode, is_imported, parse
from scate.supervisor.workspace.copy import Files
from scate.supervisor.workspace.project import Project, is_within

MOST_RENAMES = 500
"""For one target in one file."""


@dataclass(frozen=True)
class MergeBase:
    """The project as every target found it."""

    project: Project
    original: Callable[[str], bytes | None]


def merge_jobs(base: MergeBase, jobs: Sequence[Job]) -> tuple[list[Job], dict[str, list[str]]]:
    """Stack each job on the ones before it, as those of a run are, and list what each has lost.

    What cannot be merged is left out, and the final gates then drop the tests that needed it.
    """
    chained, work, losses = [], Work(), {}
    for job in jobs:
        try:
            job, lost = _fit_job(base, job, work.files)
        except Exception:  # a fault here would lose the whole campaign, at every `resume`
            lost = sorted(_find_contested(job, work.files))
            files = {path: data for path, data in job.own.files.items() if path not in work.files}
            job = replace(job, own=replace(job.own, files=files))
        if lost:
            losses[job.target.label] = lost
        chained.append(replace(job, earlier=work))
        work = chained[-1].work
    return chained, losses


def vary_name(project: Project, path: str, word: str) -> str:
    """Make a name beside `path`, which pytest collects if it collected that."""
    file = PurePosixPath(path)
    names = (f"{file.stem}_{word}{file.suffix}", f"{word}_{file.name}")
    alike = (n for n in names if project.is_test_module(n) == project.is_test_module(path))
    return str(file.with_name(next(alike, names[0])))


def _fit_job(base: MergeBase, job: Job, earlier: Files) -> tuple[Job, list[str]]:
    job = _rename_files(base, job, earlier)
    for path in sorted(_find_contested(job, earlier)):
        job = _rename_clashes(base, job, path, decode(earlier[path]))
    joined = {
        path: _join(earlier[path], job.own.files[path]) for path in _find_contested(job, earlier)
    }
    lost = [
        f"{path}::{name}"
        for path, data in sorted(joined.items())
        for name in _list_lost(decode(job.own.files[path]), decode(data))
    ]
    return replace(job, own=replace(job.own, files={**job.own.files, **joined})), lost


def _list_lost(own: str, joined: str) -> list[str]:
    """List the names that did not survive. Of a merged class, only the members count."""
    kept, mine = _map_names(joined), _map_names(own)
    classes = {name.rpartition("::")[0] for name in mine}
    return [n for n, code in mine.items() if code and kept.get(n) != code and n not in classes]


def _find_contested(job: Job, earlier: Files) -> set[str]:
    return {path for path, data in job.own.files.items() if earlier.get(path, data) != data}


def _join(earlier: bytes, own: bytes) -> bytes:
    # The earlier targets' additions look deleted, and so are put back.
    return encode(keep_additions(decode(earlier), decode(own)).text, like=earlier)


def _rename_files(base: MergeBase, job: Job, earlier: Files) -> Job:
    """Rename each new test module or data file whose name is taken, so it needs no merging."""
    project, contested = base.project, _find_contested(job, earlier)
    # Without `__init__.py` files, pytest cannot tell apart two test files of the same name.
    taken = {os.path.basename(path) for path in earlier}
    for path in list(job.own.files):
        if project.is_test_module(path):
            clashes = path in contested or (path not in earlier and os.path.basename(path) in taken)
            must_move = clashes and not is_imported(path, job.own.files)
        else:
            must_move = path in contested and not path.endswith(".py")
        if must_move and base.original(path) is None:
            used = {*taken, *map(os.path.basename, (*job.own.files, *project.files))}
            names = (vary_name(project, path, str(number)) for number in count(2))
            free = next(name for name in names if os.path.basename(name) not in used)
            job = _move_file(base, job, path, free)
    return job


def _move_file(base: MergeBase, job: Job, old: str, new: str) -> Job:
    mention = re.compile(rb"(?<![\w.-])" + re.escape(os.fsencode(os.path.basename(old))) + rb"\b")
    files = {new if path == old else path: data for path, data in job.own.files.items()}
    for path, data in files.items():
        if path.endswith(".py") and not mention.search(base.original(path) or b""):
            files[path] = mention.sub(lambda _: os.fsencode(os.path.basename(new)), data)
    job = replace(job, test_file=new) if job.test_file == old else job
    return _rename_ids(replace(job, own=replace(job.own, files=files)), old, new)


def _rename_clashes(base: MergeBase, job: Job, path: str, earlier: str) -> Job:
    """Rename clashes one at a time, since what uses a renamed thing then clashes too."""
    original, tried = decode(base.original(path)), set[str]()
    for _ in range(MOST_RENAMES):
        clashes = _find_clashes(original, earlier, decode(job.own.files[path]))
        if (old := next((name for name in clashes if name not in tried), None)) is None:
            break
        tried.add(old)
        words = set(re.findall(r"\w+", "\n".join([earlier, *map(decode, job.own.files.values())])))
        names = (f"{old.rpartition('::')[2]}_{number}" for number in count(2))
        job = _rename(base, job, path, old, next(name for name in names if name not in words))
    return job


def _find_clashes(original: str, earlier: str, own: str) -> Iterator[str]:
    """Yield what this target added under a name that the earlier ones use for something else."""
    theirs, mine, existing = _map_names(earlier), _map_names(own), _map_names(original)
    # Two new classes of one name would be merged, and get each other's set-up.
    differing = [
        name for name in mine if "::" not in name and theirs.get(name, "") not in ("", mine[name])
    ]
    undone = [name for name, why in keep_additions(earlier, own).undone if why != DEPENDENT]
    used = {*find_identifiers(earlier), *(name.rpartition("::")[2] for name in theirs)}
    for name in (*differing, *undone):
        word = name.rpartition("::")[2]
        if name in mine and name not in existing and word in used and not is_implicit(word):
            yield name


def _map_names(text: str) -> dict[str, str]:
    """Map each definition and assignment to its code, and other bound names to an empty text."""
    tree = source.tree if (source := parse(text)) else ast.Module([], [])
    outline = PytestOutline(tree)
    code = {name: ast.dump(statement) for name, statement in outline.named}
    fixtures = {outline.fixture_name(each): ast.dump(each) for each in tree.body}
    return (
        dict.fromkeys(bound_names(tree.body), "") | {n: c for n, c in fixtures.items() if n} | code
    )


def _rename(base: MergeBase, job: Job, home: str, old: str, new: str) -> Job:
    files, module = dict(job.own.files), PurePosixPath(home)
    is_fixture = module.name == "conftest.py" and old in _list_fixtures(decode(files[home]))
    for path in (each for each in files if each.endswith(".py")):
        text = decode(files[path])
        sees_it = is_fixture and is_within(path, str(module.parent)) and old not in _map_names(text)
        if path == home or sees_it:
            text = rename_addition(text, decode(base.original(path)), old, new)
        if path != home:
            text = repoint_imports(text, module.stem, old, new)
        files[path] = encode(text, like=files[path])
    job = replace(job, own=replace(job.own, files=files))
    return _rename_ids(job, f"{home}::{old}", f"{home}::{old}".rpartition("::")[0] + f"::{new}")


def _list_fixtures(text: str) -> Collection[str]:
    source = parse(text)
    return set(map(PytestOutline(source.tree).fixture_name, source.tree.body)) if source else ()


def _rename_ids(job: Job, old: str, new: str) -> Job:
    """Give `new` to the tests whose ids start with `old`, wherever the job names them."""

    def rename(test: str) -> str:
        is_it = test == old or test.startswith((f"{old}::", f"{old}["))
        return new + test.removeprefix(old) if is_it else test

    def now(test: str) -> str:
        return rename(test) if test in job.own.tests else test

    def all_now(tests: Sequence[str]) -> tuple[str, ...]:
        return tuple(map(now, tests))

    tests = {now(test): replace(result, id=now(test)) for test, result in job.own.tests.items()}
    return replace(
        job,
        own=replace(job.own, tests=tests),
        turns=tuple(replace(turn, kept=all_now(turn.kept)) for turn in job.turns),
        coverage=replace(job.coverage, reach={now(t): m for t, m in job.coverage.reach.items()}),
        claims=tuple(replace(each, test=rename(each.test)) for each in job.claims),
        findings=tuple(replace(f, tests=tuple(map(rename, f.tests))) for f in job.findings),
        dismissed={rename(test): why for test, why in job.dismissed.items()},
        mutants=tuple(replace(m, killer=m.killer and now(m.killer)) for m in job.mutants),
        requirements=tuple(
            replace(s, tests=all_now(s.tests), named_by=all_now(s.named_by), bugs=all_now(s.bugs))
            for s in job.requirements
        ),
    )
