"""The mutants as the JSON of mutation-testing-elements, which Stryker's tools read."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from scate.supervisor.model.mutants import Fate, Judgement
from scate.supervisor.model.results import file_of
from scate.supervisor.python.mutation.generate import site_of
from scate.supervisor.report.details import Details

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
        "killedBy": [details.spell(judged.killer)] if judged.killer else [],
    }


def _locate(lines: Sequence[str], line: int, offset: int) -> dict[str, int]:
    """Turn `ast`'s bytes of UTF-8 from 0 into a viewer's column, in UTF-16 units from 1."""
    start = lines[line - 1].encode()[:offset].decode(errors="ignore")
    return {"line": line, "column": len(start.encode("utf-16-le")) // 2 + 1}
