"""What a simulated agent makes of an instruction's text, which is all that it is shown."""

import re
from dataclasses import dataclass

_TARGET = re.compile(r"(?:tests for|test of|In|into|parts of) `([^`]+\.py)`")
_ITEM = re.compile(
    r"^- (?P<past>past )?line (?P<line>\d+)|^@@ (?P<mutant>\S+), line (?P<at>\d+) @@", re.MULTILINE
)
_FAILING = re.compile(r"^`(\S+::.+?)` failed with|^Likewise (.*)", re.MULTILINE)
_CARRY_ON = re.compile(r"^(?:(?:Continue with|Complete) the tests|No test of)", re.MULTILINE)
_NAMED = re.compile(r"^- `([\w.]+)`: |have the fewest tests: (.*)", re.MULTILINE)
_QUOTED = re.compile(r"`([^`]+)`")


@dataclass(frozen=True)
class Item:
    line: int
    past: bool = False
    """A way out of the line that no test takes, and not the line itself."""
    mutant: str = ""


@dataclass(frozen=True)
class Reading:
    path: str | None
    opening: bool
    """It asks for the whole module's tests."""
    carry_on: bool
    items: tuple[Item, ...]
    functions: tuple[str, ...]
    """Named as missed or weakly tested, with no word of how to reach them."""
    explains_setup: bool
    failing: tuple[str, ...]
    """The node ids that are sent back."""


def read(text: str) -> Reading:
    target, explains_setup = _TARGET.search(text), "until a test builds the right state" in text
    named = ([one] if one else _QUOTED.findall(more) for one, more in _NAMED.findall(text))
    failing = ([one] if one else _QUOTED.findall(more) for one, more in _FAILING.findall(text))
    return Reading(
        target[1] if target else None,
        opening="Write thorough pytest tests" in text,
        carry_on=bool(_CARRY_ON.search(text)),
        items=tuple(
            Item(int(found["line"] or found["at"]), bool(found["past"]), found["mutant"] or "")
            for found in _ITEM.finditer(text)
        ),
        functions=() if explains_setup else tuple(name for names in named for name in names),
        explains_setup=explains_setup,
        failing=tuple(test for tests in failing for test in tests),
    )
