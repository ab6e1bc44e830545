"""The files that `report` and `measure` can write."""

from collections.abc import Callable

from scate.supervisor.report import words
from scate.supervisor.report.annotations import render_annotations, render_sarif
from scate.supervisor.report.coverage_files import render_cobertura, render_lcov
from scate.supervisor.report.details import AnyDetails, Details
from scate.supervisor.report.markdown import markdown
from scate.supervisor.report.mutation_json import render_mutation_json
from scate.supervisor.report.page.run import render_html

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
    """Say what the formats of other tools have no place for."""
    is_exact = all(each.has_exact_detail for each in details.targets)
    return f"{details.notice} {'' if is_exact else words.INEXACT}".strip()
