"""Watches the assertions of one run of a test, and fails the first that the project could fail."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from .checks_origins import Moment, Origins, is_mock, is_rewritten, name_of
from .checks_replay import Origin, Value, can_turn
from .checks_rewrite import COMPREHENSIONS, FUNCTIONS, Rewriter, Site, list_names

CHECK = re.compile(
    r"(^|_)(assert|check|verify|expect|validate)([_A-Z]|$)|^fail[A-Z]|match_lines?$"
    r"|^(fail|raises|warns|deprecated_call|raise_for_status|eq_|ok_)$"
)
EXPECTATION = re.compile(r"Raises|WarningsChecker|^_Assert")
"""The classes of context managers that fail unless something happens in them."""
FAILURE = re.compile(r"((return )?\w+\.fail\(|raise AssertionError|assert (False|0)\b)")
REPLAYED_CHECKS = ("unittest.case", "numpy.testing", "pandas._testing")
MOST_REPLAYS = 5

Turn = tuple[int, int]
"""A place where the project decides which way the test goes, and one of the other ways."""


class Watch(Origins):
    """With a `turn`, it sends the test that way instead, and leaves the assertions alone."""

    def __init__(
        self, rewriter: Rewriter, top: str, turn: Turn | None = None, usual: Collection[int] = ()
    ) -> None:
        """`usual` are the assertions that run when the test goes its own way."""
        super().__init__(rewriter, top)
        self.turn, self.usual, self.has_turned = turn, usual, False
        self.turns: dict[Turn, None] = {}
        self.checked: Counter[int] = Counter()
        self.flaws: set[str] = set()
        self.objects = False
        """Whether a failure now would be the test's own verdict, rather than a crash."""
        self.thrown: Any = None
        """What the test's own `raise` or `assert` has last raised."""
        self.has_trap = self.is_forced = False
        self._steps: dict[int, Moment] = {}

    def check(self, number: int, held: object) -> bool:
        site, holds = self.sites[number], bool(held)
        if holds:
            self._judge(site, site.parts[0].value)
        else:
            self.objects = site.parts[0].value.is_own or number in self.usual
            self.thrown = AssertionError
            self.flaws.add("swallowed")
        return holds

    def throw(self, number: int, held: object) -> object:
        self.objects |= held is not self.thrown
        self.thrown = held
        return held

    def decide(self, number: int, held: object) -> bool:
        truth, value = bool(held), self.sites[number].parts[0].value
        is_open = not value.is_own and ((number, 0) in self.turns or can_turn(value, truth))
        return truth != (is_open and self._offer(number))

    def loop(self, number: int, held: Any) -> Any:
        """The other ways of a loop are to have no round, and to have one."""
        site = self.sites[number]
        for rounds in () if site.parts[0].value.is_own else (0, 1):
            if self._offer(number, rounds):
                items = [None] * rounds
                return _yield_later(items) if isinstance(site.node, ast.AsyncFor) else items
        return held

    def match(self, number: int, held: object) -> object:
        self.is_lost |= not self.sites[number].parts[0].value.is_own
        return held

    @contextmanager
    def attempt(self, number: int, list_caught: Callable[[], list[Any]]) -> Iterator[None]:
        """Wrap a statement in a `try`. Its other ways are to raise if it does not, or not to."""
        before = self.start(number)[1:]
        try:
            yield
        except Exception:
            if self.start(number)[1:] == before or not self._offer(number):
                raise
            return
        for way in range(len(self.sites[number].node.handlers)):
            if self.start(number)[1:] != before and self._offer(number, way):
                kind = list_caught()[way]
                kind = kind[0] if isinstance(kind, tuple) else kind
                self.thrown, self.objects = kind.__new__(kind), False
                raise self.thrown

    def step(self, number: int) -> None:
        """Note the moment before a statement of a `with`."""
        self._steps[number], self.thrown = self.start(number), None

    @contextmanager
    def block(self, number: int) -> Iterator[None]:
        """Wrap a `with`, which may expect something of its block."""
        site = self.sites[number]
        self.epoch += 1
        yield
        self.epoch += 1
        self.uses_project |= isinstance(site.node.body[-1], (ast.Import, ast.ImportFrom))
        for part in site.parts:
            kind = type(part.value.held)
            if EXPECTATION.search(kind.__name__) or self._is_check(part):
                since = self._steps[number] if "Raises" in kind.__name__ else part.ended
                if self._is_rigged(site, part, since):
                    self.flaws.add("swallowed" if self.thrown else "constant")
                else:
                    is_pytests = kind.__module__.startswith("_pytest")
                    self._fail(part, pytest.fail.Exception if is_pytests else AssertionError)

    def on_value(self, site: Site) -> None:
        if (call := site.completes) and self.turn and self._is_check(call):
            name = self._name_callee(call)
            is_own = all(each.is_own for each in self._list_checked(call))
            is_plain = is_own and not re.search("(?i)raises|warns|logs", name)
            self.objects = name == "fail" or is_plain or call.number in self.usual
        if isinstance(site.node, ast.Call):
            values = [part.value.held for part in site.parts]
            if name_of(values[0]) in ("simplefilter", "filterwarnings"):
                self.has_trap |= values[1:2] == ["error"]
            elif values[0] is all and self._is_empty(site.parts[-1]):
                self.flaws.add("unreached")
                site.value = Value(True, Origin.OWN, site.number)
            elif EXPECTATION.search(type(site.value.held).__name__):
                site.value.origin = Origin.DEFINED  # it is nothing until it is entered
            elif self._is_check(site) and not hasattr(type(site.value.held), "__enter__"):
                self._judge(site, self._read_check(site))

    def find_flaw(self) -> str:
        """Say why nothing has made the test fail. Empty if something could."""
        if self.calls and (self.has_trap or self._finds_trap()):
            return ""
        if self.calls_stand_in and self.flaws - {"unreached"}:
            return "mocked"
        order = ("swallowed", "self_compared", "only_exists", "unreached", "constant", "unrelated")
        own = (site.node for site in self.entered if not site.scope.is_autouse)
        nodes = (node for function in own for node in ast.walk(function))
        fallback = "unreached" if any(map(_is_assertion, nodes)) else "no_assertion"
        return next((flaw for flaw in order if flaw in self.flaws), fallback)

    def _judge(self, site: Site, condition: Value) -> None:
        if self.turn or self.checked[site.number] >= MOST_REPLAYS:
            return
        inputs = condition.list_inputs()
        if inputs and can_turn(condition, True):
            self._fail(site, AssertionError)
        else:
            self.checked[site.number] += 1
            is_given = any(each.origin is Origin.GIVEN for each in inputs)
            is_there = inputs or "hasattr" in list_names(site.node)
            self.flaws.add(
                "self_compared" if is_given else "only_exists" if is_there else "constant"
            )

    def _fail(self, site: Site, failure: type[BaseException]) -> None:
        """Fail as the assertion would, to see whether that fails the test."""
        if self.turn or site.scope.is_autouse:
            return  # what is asked of every test says nothing for this one
        self.checked.setdefault(site.number, 0)
        self.is_forced = self.calls > 0 or self.uses_project
        self.flaws.add("swallowed" if self.is_forced else "unrelated")
        if self.is_forced:
            raise failure("scate has changed what this assertion looks at")

    def _offer(self, number: int, way: int = 0) -> bool:
        """Note that the test could go another way here, and say whether it is to."""
        self.turns[number, way] = None
        is_due = self.turn == (number, way) and not self.has_turned
        self.has_turned |= is_due
        return is_due

    def _is_rigged(self, block: Site, expectation: Site, since: Moment) -> bool:
        """Whether the block has itself supplied what is expected of it."""
        serial, calls, logged = since
        last, expected = block.node.body[-1], [part.value.held for part in expectation.parts[1:]]
        if isinstance(last, ast.Assert) and self.thrown is AssertionError:
            return True
        # With a message or a base class, or a second manager, it checks the project's exception.
        is_bare = len(block.parts) == 1 and expected in ([self.thrown], [type(self.thrown)])
        is_quiet = serial < self.serial and (calls, logged) == (self.calls, len(self.log))
        return is_quiet or (isinstance(last, ast.Raise) and is_bare)

    def _is_empty(self, site: Site) -> bool:
        """Whether a comprehension has yielded nothing."""
        loops, *_, element = site.parts if isinstance(site.node, COMPREHENSIONS) else (site, site)
        return bool(element.ended < loops.ended)

    def _name_callee(self, call: Site) -> str:
        callee = call.parts[0]
        return name_of(callee.value.held) or getattr(callee.node, "attr", "")

    def _is_check(self, call: Site) -> bool:
        """Whether a call of code that cannot be followed is, by its name, an assertion."""
        if not isinstance(call.node, ast.Call):
            return False
        callee, name = call.parts[0].value, self._name_callee(call)
        module = str(getattr(callee.held, "__module__", "")) if name_of(callee.held) else ""
        if (module, name) == ("subprocess", "run"):
            return "check=True" in ast.unparse(call.node)
        if callee.is_own and not is_mock(getattr(callee.held, "__self__", None)):
            return False
        if is_mock(callee.held) or is_rewritten(callee.held):
            return False
        if self.is_project(callee.held) and "assert" not in name and "test" not in module:
            return False  # `check_password` is code under test, not a check of it
        return bool(CHECK.search(name) or module.startswith("pytest_check"))

    def _list_checked(self, call: Site) -> list[Value]:
        """The values that a check looks at: its arguments, and a mock or a result that it is of."""
        callee, *arguments = call.parts
        values = [each.value for each in arguments]
        owner = callee.parts[0].value if isinstance(callee.node, ast.Attribute) else None
        if owner and is_mock(owner.held):
            is_played = 0 < self.played.get(id(owner.held), 0) == owner.held.call_count
            self.calls_stand_in |= is_played and not owner.is_own
            return values if is_played else [owner, *values]
        is_replayed = str(getattr(callee.value.held, "__module__", "")).startswith(REPLAYED_CHECKS)
        return values if is_replayed else [callee.value, *values]

    def _read_check(self, call: Site) -> Value:
        """Make a condition of a library's assertion."""
        checked, name = self._list_checked(call), self._name_callee(call)
        function, is_own = call.parts[0].value.held, all(each.is_own for each in checked)
        is_replayed = str(getattr(function, "__module__", "")).startswith(REPLAYED_CHECKS)
        has_run_project = self.calls != call.parts[-1].ended[1] + self.is_project(function)
        if has_run_project or not is_replayed or re.search("(?i)raises|warns", name):
            return Value(True, Origin.OWN if is_own and not has_run_project else Origin.GIVEN, 0)
        is_same = "equal" in name.lower() and len({each.group for each in checked[:2]}) == 1

        def compute(operands: list[Any]) -> bool:
            try:
                if not (is_same and len(checked) > 1):  # which only another type could fail
                    eval(call.code, {"_": [function, *operands]})
            except AssertionError:
                return False
            return True

        return Value(True, Origin.DERIVED, 0, 0, checked, compute)

    def _finds_trap(self) -> bool:
        """Whether the test has made a function or a mock that fails it if it is ever called."""
        nodes = {node for site in self.entered for node in ast.walk(site.node)}
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        for site in self.sites:
            if not isinstance(site.node, FUNCTIONS) or site in self.entered:
                continue
            if site.node in nodes if site.scope.outer else getattr(site.node, "name", "") in names:
                body = site.node.body if isinstance(site.node.body, list) else [site.node.body]
                if any(FAILURE.match(ast.unparse(statement)) for statement in body):
                    return True
        text = "".join(ast.unparse(site.node) for site in self.entered)
        return bool(re.search(r"side_effect ?= ?(AssertionError|\w+\.fail\b)", text))


async def _yield_later(items: list[None]) -> AsyncIterator[None]:
    for item in items:
        yield item


def _is_assertion(node: ast.AST) -> bool:
    name = getattr(getattr(node, "func", None), "attr", "")
    return isinstance(node, ast.Assert) or name.startswith("assert")
