"""How a ladder of models is written: `haiku,sonnet,opus+high`."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from scate.supervisor.settings.kinds import split_commas

MOST_RUNGS = 8


def split_rung(rung: str) -> tuple[str | None, str | None]:
    """Return its model and its effort. A colon would not do: `phi3:medium` is a model's name."""
    found = re.fullmatch(r"(.*)\+(\w+)", rung)
    return (found[1] or None, found[2]) if found else (rung, None)


def _check_rungs(rungs: tuple[str, ...]) -> tuple[str, ...]:
    if len(rungs) > MOST_RUNGS:
        raise ValueError(f"give at most {MOST_RUNGS} rungs")
    for rung in rungs:
        if not (re.fullmatch(r"[^\s,]{1,200}", rung) and rung.isprintable()):
            raise ValueError("write each rung as MODEL or MODEL+EFFORT, with commas between")
        if rungs.count(rung) > 1:
            raise ValueError(f"{rung} is there twice, so remove one")
    return rungs


Ladder = Annotated[tuple[str, ...], BeforeValidator(split_commas), AfterValidator(_check_rungs)]
