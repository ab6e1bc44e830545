"""A comparison as CSV, one row a cell. What was not measured is empty, never zero."""

import csv
import io
import unicodedata

from scate.supervisor.drivers.compare.summary import CellReport, ComparisonReport
from scate.supervisor.model.quoting import printable

IDENTITY = ("agent", "policy", "target", "seed", "training", "state")
PAIRS = ("lines", "branches", "mutants", "evaluation_mutants", "requirements")
COUNTS = ("tests", "suspected_bugs", "turns", "cost_usd", "gain", "stop_reason")
COLUMNS = (
    *IDENTITY,
    *(f"{name}_{part}" for name in PAIRS for part in ("before", "after", "total")),
    *(
        *COUNTS,
        "gain_per_dollar",
        "requirements_judged",
        "attempts",
        "spent_usd",
        "failure",
        "patch",
    ),
)
FORMULA_STARTS = ("=", "+", "-", "@")


def as_csv(report: ComparisonReport) -> str:
    text = io.StringIO()
    # Quoted, or a spreadsheet that splits at semicolons would find a formula within a text.
    rows = csv.DictWriter(text, COLUMNS, quoting=csv.QUOTE_NONNUMERIC)
    rows.writeheader()
    for cell in report.cells:
        rows.writerow({name: _inert(value) for name, value in _row(cell).items()})
    return text.getvalue()


def _row(cell: CellReport) -> dict[str, object]:
    row = {name: getattr(cell, name) for name in (*IDENTITY, "spent_usd", "failure", "patch")}
    row["attempts"] = len(cell.attempts)
    if score := cell.score:
        row |= {name: getattr(score, name) for name in COUNTS}
        row["gain_per_dollar"] = score.gain / score.cost_usd if score.cost_usd else None
        row["requirements_judged"] = score.judged
        for name in PAIRS:
            row[f"{name}_before"] = getattr(score.before, name)[0]
            row[f"{name}_after"], row[f"{name}_total"] = getattr(score.after, name)
    return row


def _inert(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = " ".join(printable(value).split())
    is_formula = unicodedata.normalize("NFKC", text).startswith(FORMULA_STARTS)  # full-width too
    return f"'{text}" if is_formula else text
