"""Lines and branches as Cobertura and LCOV, written by coverage.py."""

import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from coverage import Coverage, CoveragePlugin, FileReporter

from scate.supervisor.errors import ScateError
from scate.supervisor.model.coverage import Branch, FileCoverage
from scate.supervisor.model.quoting import printable
from scate.supervisor.report.details import Details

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
