"""How often the gate on tests that cannot fail refuses tests that people and models really wrote.

    python benchmarks/wrong_refusals.py [SUITES] [--project NAME==VERSION ...]

SUITES is a folder with one folder of model-written tests for each project, named after the project.
Every refusal is listed, because only a reader can tell whether it is wrong: a test that asserts
nothing is rightly refused, whoever wrote it. The rate that is printed is therefore an upper bound.
"""

import argparse
import tokenize
from pathlib import Path

from releases import fetch

from scate.supervisor.gates.can_fail import find_unsound_tests
from scate.supervisor.python.edit.outline import PytestOutline
from scate.supervisor.python.source import parse

PROJECTS = ("jinja2==3.1.6", "cachetools==5.5.2", "sqlparse==0.5.3")
PACKAGES = {"jinja": "jinja2"}


def read(path: Path) -> str:
    with tokenize.open(path) as file:
        return file.read()


def report(title: str, folder: Path, package: str) -> tuple[int, int]:
    """Print one suite's refusals, and return their number and that of its test functions."""
    files = {path.relative_to(folder).as_posix(): read(path) for path in folder.rglob("*.py")}
    total, refusals = 0, []
    for path, text in sorted(files.items()):
        if not Path(path).name.startswith("test") or not (source := parse(text)):
            continue
        total += len(PytestOutline(source.tree).tests())
        helpers = {other: code for other, code in files.items() if other != path}
        unsound = find_unsound_tests(
            text, project_modules=[package], target_module="", helpers=helpers
        )
        refusals += [f"  {path}::{name}: {why.partition(':')[0]}" for name, why in unsound.items()]
    print(f"{title}: {len(refusals)} of {total} refused", *refusals, sep="\n")
    return len(refusals), total


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="?", type=Path)
    parser.add_argument("--project", action="append", help="a release that has a tests/ folder")
    options = parser.parse_args()
    if options.suites and not options.suites.is_dir():
        parser.error(f"{options.suites} is not a folder")
    counts = [
        report(f"{folder.name}, model-written", folder, PACKAGES.get(folder.name, folder.name))
        for folder in sorted(options.suites.iterdir() if options.suites else ())
        if folder.is_dir()
    ]
    for project in options.project or PROJECTS:
        name, _, version = project.partition("==")
        tests = fetch(name, version).root / "tests"
        counts.append(report(project, tests, name.replace("-", "_")))
    refused, total = map(sum, zip(*counts, strict=True))
    print(f"All: {refused} of {total} test functions refused ({refused / max(total, 1):.2%})")


if __name__ == "__main__":
    main()
