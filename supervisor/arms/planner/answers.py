"""Reading a plan or a score out of a model's reply. What cannot be read is None, never 0."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from scate.supervisor.model.questions import LONGEST, find_json_objects
from scate.supervisor.model.quoting import clip, printable

STEP_SIZE = 900
MOST_ESTIMATE = 50.0
MOST_NAMES = 40

_STEP_TEXT = ("description", "text", "action", "do", "instruction", "step")
_LISTED = re.compile(r"(?im)^[ \t#*>-]*(?:step[ \t]*\d+[.:)*\s-]*|\d+[.)][ \t]+)")
_NUMBER = r"-?\d{1,9}(?:\.\d+)?"


@dataclass(frozen=True)
class PlanForecast:
    """What a model says of a plan. A part that it left out is None."""

    runs: tuple[str, ...] | None
    opens: tuple[str, ...] | None
    immediate: float | None
    future: float | None


def read_steps(reply: str, most: int) -> tuple[str, ...] | None:
    """Steps past the limit join the last one, since the deepest work comes at the end."""
    steps = [
        step.strip()
        for step in _read_json_steps(reply) or _read_listed_steps(reply)
        if step.strip()
    ]
    if len(steps) > most:
        steps[most - 1 :] = ["\n".join(steps[most - 1 :])]
    return tuple(clip(printable(step), STEP_SIZE) for step in steps) or None


def read_forecast(reply: str) -> PlanForecast:
    fields = dict(entry for found in find_json_objects(reply) for entry in _flatten(found))

    def given(*keys: str) -> object:
        return next((fields[key] for key in keys if key in fields), None)

    def estimate(word: str, *keys: str) -> float | None:
        value = given(word, *keys)
        return _read_number(value if fields else _find_in_prose(reply, word))

    return PlanForecast(
        _read_names(given("runs", "executes", "executed", "e")),
        _read_names(given("opens", "reachable", "enables", "n")),
        estimate("immediate", "immediate_gain", "gain", "g"),
        estimate("future", "future_reach", "future_value", "v"),
    )


def _flatten(found: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """With plain keys, and one level of wrapping taken off."""
    inner = (entry for each in found.values() if isinstance(each, dict) for entry in each.items())
    for key, value in (*inner, *found.items()):
        yield re.sub(r"\W+", "_", str(key).strip().lower()), value


def _read_json_steps(reply: str) -> list[str]:
    objects = [dict(_flatten(found)) for found in find_json_objects(reply)]
    for found in reversed(objects):
        for key in ("steps", "plan"):
            if isinstance(steps := found.get(key), list):
                return [_read_step(step) for step in steps]
    return [text for found in objects if (text := _read_step(found))]


def _read_step(step: object) -> str:
    if isinstance(step, dict):
        texts = (step.get(key) for key in _STEP_TEXT)
        return next((text for text in texts if isinstance(text, str)), "")
    return step if isinstance(step, str) else ""


def _read_listed_steps(reply: str) -> Sequence[str]:
    return _LISTED.split(reply[-LONGEST:])[1:]


def _read_names(value: object) -> tuple[str, ...] | None:
    if isinstance(value, str):
        value = re.split(r"[,\n]", value)
    if not isinstance(value, list):
        return None
    names = (each.get("name") if isinstance(each, dict) else each for each in value[:MOST_NAMES])
    return tuple(
        clip(printable(name.strip()), 200)
        for name in names
        if isinstance(name, str) and name.strip()
    )


def _find_in_prose(reply: str, word: str) -> str | None:
    found = re.findall(rf"(?i)\b{word}[a-z_ *]{{0,20}}[:= *]+({_NUMBER})", reply[-LONGEST:])
    return found[-1] if found else None


def _read_number(value: object) -> float | None:
    if isinstance(value, str):
        value = float(found[0]) if (found := re.search(_NUMBER, value)) else None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    if isinstance(value, float) and math.isnan(value):
        return None
    return float(min(max(value, 0), MOST_ESTIMATE))
