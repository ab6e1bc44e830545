"""The files that `report` and `measure` can write, and the formats of other tools among them."""

import json
import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from coverage import Coverage, CoveragePlugin, FileReporter

from scate.supervisor.errors import ScateError
from scate.supervisor.model.coverage import Branch, FileCoverage
from scate.supervisor.model.mutants import Fate, Judgement
from scate.supervisor.model.quoting import printable
from scate.supervisor.model.results import file_of
from scate.supervisor.python.mutation.jobs import site_of
from scate.supervisor.report import words
from scate.supervisor.report.annotations import render_annotations, render_sarif
from scate.supervisor.report.details import AnyDetails, Details
from scate.supervisor.report.markdown import markdown
from scate.supervisor.report.page.run import render_html

EMPTY_COBERTURA = """\
<?xml version="1.0" ?>
<coverage version="1" timestamp="0" lines-valid="0" lines-covered="0" line-rate="1" \
branches-valid="0" branches-covered="0" branch-rate="1" complexity="0"><packages/></coverage>
"""


def render_cobertura(details: Details) -> str:
    return _render_coverage(details, Coverage.xml_report, EMPTY_COBERTURA)


def render_lcov(details: Details) -> str:
    return _render_coverage(details, Coverage.lcov_report, "")


class _StoredFile(FileReporter):
    """Hands coverage.py a file's lines and branches as they were counted in the run.

    To parse the source again would lose the project's own exclusions, and its version of Python.
    """

    def __init__(self, repo: str, path: str, coverage: FileCoverage) -> None:
        self._path, self._coverage = _on_one_line(path), coverage
        super().__init__(os.path.join(_on_one_line(repo), self._path))

    def relative_filename(self) -> str:
        return self._path

    def lines(self) -> set[int]:
        return set(self._coverage.lines)

    def arcs(self) -> set[Branch]:
        return set(self._coverage.branches)

    def exit_counts(self) -> dict[int, int]:
        return Counter(start for start, _ in self._coverage.branches)

    def translate_lines(self, lines: Iterable[int]) -> set[int]:
        return set(self._coverage.covered_lines)

    def translate_arcs(self, arcs: Iterable[Branch]) -> set[Branch]:
        return set(self._coverage.covered_branches)


class _StoredFiles(CoveragePlugin):
    def __init__(self, files: Mapping[str, FileReporter]) -> None:
        self._files = files

    def file_reporter(self, filename: str) -> FileReporter:
        return self._files[filename]


def _render_coverage(details: Details, write: Callable[..., float], empty: str) -> str:
    if not details.targets and details.survey.change:
        return empty  # which coverage.py refuses to write
    if not details.targets:
        raise ScateError("The run has no target, so it has no coverage to write.")
    whole = {each.summary.path: each.after for each in details.targets}
    # Stand-ins for names, which coverage.py would resolve against today's file system.
    files = {
        f"/scate-report/{number}": _StoredFile(details.repo, *each)
        for number, each in enumerate(whole.items())
    }
    plugin = _StoredFiles(files)
    coverage = Coverage(
        data_file=None,
        config_file=False,
        branch=True,
        plugins=[lambda registry: registry.add_file_tracer(plugin)],
    )
    data = coverage.get_data()
    data.add_arcs(dict.fromkeys(files, ()))
    data.add_file_tracers(dict.fromkeys(files, plugin._coverage_plugin_name))
    with tempfile.TemporaryDirectory() as folder:
        write(coverage, list(files), outfile=f"{folder}/report")
        return Path(folder, "report").read_text(encoding="utf-8")


def _on_one_line(path: str) -> str:
    return printable(path).replace("\n", "\\n")


STATUSES = {
    Fate.KILLED: "Killed",
    Fate.TIMED_OUT: "Timeout",
    Fate.SURVIVED: "Survived",
    Fate.UNCOVERED: "NoCoverage",
    Fate.ERROR: "RuntimeError",
}
COLOURS = {"high": 80, "low": 60}
"""The scores at which a viewer turns from green to yellow to red. The schema requires them."""


def render_mutation_json(details: Details) -> str:
    """Write the mutants as the JSON of mutation-testing-elements, which Stryker's tools read."""
    files: dict[str, Any] = {}
    for target in details.distinct:
        if target.source is not None and target.mutants:
            empty = {"language": "python", "source": target.source, "mutants": []}
            lines = target.source.split("\n")
            mutants = [_export_mutant(details, each, lines) for each in target.mutants]
            files.setdefault(target.summary.path, empty)["mutants"] += mutants
    killers = {test for file in files.values() for m in file["mutants"] for test in m["killedBy"]}
    tests = defaultdict(list)
    for test in sorted(killers):
        tests[file_of(test)].append({"id": test, "name": test.partition("::")[2]})
    report = {
        "schemaVersion": "2",
        "thresholds": COLOURS,
        "projectRoot": details.repo,
        "framework": {"name": "scate", "version": details.version},
        "files": files,
        "testFiles": {path: {"tests": own} for path, own in tests.items()},
    }
    return json.dumps(report) + "\n"


def _export_mutant(details: Details, judged: Judgement, lines: Sequence[str]) -> dict[str, Any]:
    mutant, site = judged.mutant, site_of(judged.mutant)
    return {
        "id": mutant.id,
        "mutatorName": mutant.operator,
        "replacement": site.replacement,
        "location": {
            "start": _locate(lines, *site.node[:2]),
            "end": _locate(lines, *site.node[2:]),
        },
        "status": STATUSES[judged.fate],
        "killedBy": [details.shown(judged.killer)] if judged.killer else [],
    }


def _locate(lines: Sequence[str], line: int, offset: int) -> dict[str, int]:
    """Turn `ast`'s bytes of UTF-8 from 0 into a viewer's column, in UTF-16 units from 1."""
    start = lines[line - 1].encode()[:offset].decode(errors="ignore")
    return {"line": line, "column": len(start.encode("utf-16-le")) // 2 + 1}


FORMATS: dict[str, Callable[[AnyDetails], str]] = {
    "html": render_html,
    "markdown": markdown,
    "cobertura": render_cobertura,
    "lcov": render_lcov,
    "mutation_json": render_mutation_json,
    "annotations": render_annotations,
    "sarif": render_sarif,
}


def write_caveat(details: Details) -> str:
    """What the formats of other tools have no place to say."""
    is_exact = all(each.has_exact_detail for each in details.targets)
    return f"{details.notice} {'' if is_exact else words.INEXACT}".strip()
