"""How often the gates refuse tests that people and models really wrote.

    python benchmarks/wrong_refusals.py [NAME==VERSION ...] [--tests FOLDER] [--most N]

A seeded sample of each release's test files is taken out, and then goes through all the gates as
if an agent had written it. With FOLDER, its files are judged in place of the release's own. Only
test functions that pass here count. Every refusal is listed, because only a reader can tell whether
it is wrong: a test that asserts nothing is rightly refused, whoever wrote it.
"""

import argparse
import random
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

from releases import PYTEST, Release, fetch
from structlog.testing import CapturingLogger

from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.verify import verify
from scate.supervisor.model.results import CaseResult, CaseStatus, file_of, function_of
from scate.supervisor.python.baseline import measure_baseline
from scate.supervisor.python.edit.remove import remove_tests
from scate.supervisor.python.provision import create_workspace
from scate.supervisor.python.source import decode, encode
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.project import find_project
from scate.supervisor.workspace.workspace import Workspace, locate_workspace

RELEASES = {
    "blinker==1.9.0": ["pytest-asyncio"],
    "click==8.1.8": [],
    "h11==0.16.0": [],
    "humanize==4.11.0": ["freezegun"],
    "itsdangerous==2.2.0": ["freezegun"],
    "marshmallow==4.0.0": ["simplejson", "tzdata"],
    "more-itertools==10.5.0": [],
    "pluggy==1.5.0": [],
    "tenacity==9.0.0": ["tornado", "typeguard"],
    "toolz==1.0.0": [],
}
"""With what their tests need."""
MOST_CASES = 5


def open_workspace(release: Release, root: Path, name: str, tests: str | None = None) -> Workspace:
    layout = {"installed_from": str(release.root), "test_folder": tests}
    # The files that are taken out would have excused their own private names.
    chosen = {"python": str(release.python), "project": layout, "tests": {"allow_private": True}}
    settings = Settings.model_validate(chosen)
    home = root.parent / "home"
    project = find_project(root, [], settings, home)
    workspace = locate_workspace(project, [], settings, home / name, home / "cache")
    create_workspace(workspace)
    return workspace


def draw_tests(results: Mapping[str, CaseResult], most: int) -> set[str]:
    """Draw passing functions, a file at a time, with the first few cases of each."""
    cases, rng = defaultdict(list), random.Random(0)
    for test in results:
        cases[function_of(test)].append(test)
    passing = [
        function
        for function, tests in cases.items()
        if "::test" in function.lower()
        and all(results[test].status is CaseStatus.PASSED for test in tests)
    ]
    rng.shuffle(passing)
    files = list(dict.fromkeys(map(file_of, passing)))
    drawn = sorted(passing, key=lambda function: files.index(file_of(function)))[:most]
    return {test for function in drawn for test in cases[function][:MOST_CASES]}


def take_out(root: Path, drawn: Collection[str], collected: Collection[str]) -> dict[str, bytes]:
    """Remove the files of these tests from the project, and return them without their others."""
    draft = {}
    for path in set(map(file_of, drawn)):
        names = [test.partition("::")[2] for test in collected if file_of(test) == path]
        others = [name for name in names if f"{path}::{name}" not in drawn]
        data = (root / path).read_bytes()
        draft[path] = encode(remove_tests(decode(data), others, names).text, like=data)
        (root / path).unlink()
    return draft


def judge(release: Release, tests: Path | None, most: int) -> tuple[dict[str, str], int]:
    """Give the reason for each refused function, and the number of functions that were judged."""
    with tempfile.TemporaryDirectory() as folder:
        root = release.copy_to(Path(folder, "project").resolve())
        if tests:
            shutil.rmtree(root / "tests")
            shutil.copytree(tests, root / "tests")
        workspace = open_workspace(release, root, "whole")
        whole = measure_baseline(workspace, [])
        drawn = draw_tests(whole.results, most)
        draft = take_out(root, drawn, whole.collected)
        workspace = open_workspace(release, root, "rest", workspace.project.test_folders[0])
        baseline, log = measure_baseline(workspace, []), CapturingLogger()
        verdict = verify(GateContext(workspace, baseline, {}, log=log), draft)
    logged = (call.kwargs["tests"] for call in log.calls if call.args == ("assertions unjudged",))
    for function in sorted({function_of(test) for tests in logged for test in tests}):
        print(f"Its assertions could not be judged: {function}")
    functions, kept = set(map(function_of, drawn)), set(map(function_of, verdict.work.tests))
    reasons = {function_of(each.what): each.reason for each in reversed(verdict.rejected)}
    return {
        function: reasons.get(function) or reasons.get(file_of(function), "it went with another")
        for function in sorted(functions)
        if function in reasons or function not in kept
    }, len(functions)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("releases", nargs="*", default=list(RELEASES))
    parser.add_argument("--tests", type=Path)
    parser.add_argument("--most", type=int, default=120, help="test functions of each release")
    options = parser.parse_args()
    if options.tests and not options.tests.is_dir():
        parser.error(f"{options.tests} is not a folder")
    refused = total = 0
    for name in options.releases:
        package, _, version = name.partition("==")
        release = fetch(package, version, [PYTEST, *RELEASES.get(name, ())])
        reasons, count = judge(release, options.tests, options.most)
        lines = (f"  {function}: {reason}" for function, reason in reasons.items())
        print(f"{name}: {len(reasons)} of {count} refused", *lines, sep="\n", flush=True)
        refused, total = refused + len(reasons), total + count
    print(f"All: {refused} of {total} test functions refused ({refused / max(total, 1):.2%})")


if __name__ == "__main__":
    main()
