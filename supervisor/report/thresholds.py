"""`--fail-under`: the least that a run or a measurement must reach."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

from scate.supervisor.errors import UsageError
from scate.supervisor.model.observation import Figures, Pair
from scate.supervisor.model.quoting import count, some
from scate.supervisor.model.survey import EXCLUDED
from scate.supervisor.report.details import Details
from scate.supervisor.report.words import MEASURES

COVERAGE = "coverage"
"""Lines and branches together, as coverage.py's own total has them."""
THRESHOLD = re.compile(r"\s*(?:([a-z]+)\s*=)?\s*([0-9]{1,3}(?:\.[0-9]{1,9})?)\s*%?\s*")


def read_thresholds(given: Sequence[str]) -> dict[str, Decimal]:
    thresholds: dict[str, Decimal] = {}
    for text in (part for each in given for part in each.split(",")):
        found = THRESHOLD.fullmatch(text)
        if not found or found[1] not in (None, COVERAGE, *MEASURES) or Decimal(found[2]) > 100:
            raise UsageError(
                f"Cannot read --fail-under {text!r}. Give a percentage from 0 to 100, alone or "
                f"for one of {', '.join(MEASURES)}, as in branches=80."
            )
        name = found[1] or COVERAGE
        thresholds[name] = max(Decimal(found[2]), thresholds.get(name, Decimal(0)))
    return thresholds


def check_thresholds(details: Details, thresholds: Mapping[str, Decimal]) -> Iterator[str]:
    """A change may rightly have nothing to count, but all of its code must have been measured."""
    if (change := details.survey.change) and any(thresholds.values()):
        edited = (details.spell(each.path) for each in change.files if each.touched)
        skipped = details.survey.skipped
        if unmeasured := [path for path in edited if skipped.get(path, EXCLUDED) != EXCLUDED]:
            yield f"{some(unmeasured, 3)} changed, and could not be measured"
        is_off = {"mutants": details.mutant_limit == 0 and bool(details.targets)}
        thresholds = {
            name: least
            for name, least in thresholds.items()
            if _pair(details.after, name)[1] or is_off.get(name) or details.not_begun
        }
    yield from find_shortfalls(details.after, thresholds, details.not_begun)


def find_shortfalls(
    figures: Figures, thresholds: Mapping[str, Decimal], not_begun: int = 0
) -> Iterator[str]:
    """Say which thresholds are missed. Nothing is rounded up, and the unmeasured cannot pass."""
    for name, least in thresholds.items():
        reached, total = _pair(figures, name)
        needs_a_turn = least and name in ("mutants", "requirements")
        if needs_a_turn and not_begun:
            yield f"{name} were not measured in {count(not_begun, 'target')} that got no turn"
        elif needs_a_turn and not total:
            yield f"no {name} were measured, so they cannot reach {least}%"
        elif reached * 100 < least * total:
            percent = reached * 10_000 // total / 100
            yield f"{name} at {percent:g}% ({reached} of {total}) is under {least}%"


def _pair(figures: Figures, name: str) -> Pair:
    if name != COVERAGE:
        return tuple(getattr(figures, name))
    return figures.lines[0] + figures.branches[0], figures.lines[1] + figures.branches[1]
