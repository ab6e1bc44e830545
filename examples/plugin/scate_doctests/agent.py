"""An agent: it gets an instruction, and writes tests in the private copy."""

import ast
import doctest
from collections.abc import Iterator

from scate.adapters.base import AgentOptions, Outcome, Reply, Request, Workplace
from scate_doctests.docstrings import Documented, documented


class Copyist:
    """It has no model to read `request.text` with, so it goes by `request.focus`."""

    can_ask = False

    def __init__(self, options: AgentOptions, workplace: Workplace) -> None:
        options.refuse_extra("copyist")
        self._root = workplace.root

    def check(self) -> str:
        return "copyist 0.1.0"

    def send(self, request: Request) -> Reply:
        if not (focus := request.focus):
            return Reply(Outcome.EMPTY, cost_usd=0.0)
        tree = ast.parse((self._root / focus.path).read_bytes())
        for function in documented(tree, focus.lines):
            file = self._root / focus.test_file
            file = file.with_stem(f"{file.stem}_{function.name}")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("\n\n".join(_tests(focus.module, function)), encoding="utf-8")
        # It need not check its tests: scate runs them, and keeps only the sound ones.
        return Reply(Outcome.DONE, "Copied the examples.", cost_usd=0.0)

    def ask(self, request: Request) -> Reply:
        return Reply(Outcome.EMPTY, cost_usd=0.0)

    def close(self) -> None:
        pass


def _tests(module: str, function: Documented) -> Iterator[str]:
    yield f"from {module} import {function.name}\n"
    for number, example in enumerate(filter(_shows_a_value, function.examples), 1):
        call, shown = example.source.strip(), example.want.strip()
        yield f"def test_{function.name}_{number}():\n    assert repr({call}) == {shown!r}\n"


def _shows_a_value(example: doctest.Example) -> bool:
    return bool(example.want) and not example.exc_msg
