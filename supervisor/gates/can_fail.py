"""The gate that refuses tests that cannot fail. It reads them and runs nothing."""

import ast
from collections.abc import Collection, Iterator, Mapping

from scate.supervisor.gates.assertions import (
    SKIP_CALLS,
    Flaw,
    Use,
    Walk,
    is_check,
    is_vacuous,
    never_entered,
)
from scate.supervisor.gates.cheats import Subject
from scate.supervisor.gates.reach import Code, Library
from scate.supervisor.gates.tautologies import Constants, truth
from scate.supervisor.python.edit.effects import EXITS
from scate.supervisor.python.edit.names import argument, last_name, literal, mentions
from scate.supervisor.python.edit.outline import PytestOutline, function_name, is_implicit
from scate.supervisor.python.source import Function, flattened, parse

NO_ASSERTION = "It has no assertion: assert on what the code returns, raises or changes."
SKIPPED = "It is always skipped: remove the skip, or remove the test."
LOOSE_XFAIL = (
    "An xfail that is not strict can never fail: fix the test, or mark a suspected bug with "
    "`@pytest.mark.xfail(strict=True, reason=...)`."
)
READS_SOURCE = "It checks the source's text or bytecode: call the code and assert on what it does."
EXITS_PYTHON = "It exits the interpreter: remove that call, and let the test end by itself."
FLAWS = {
    Flaw.MOCKED: "It mocks the very thing that it checks: call the real code, and mock only what "
    "that code depends on.",
    Flaw.SWALLOWED: "It catches its own failure: move the assertion or the `raise` out of the "
    "`try`, `suppress` or `raises` block.",
    Flaw.UNREACHABLE: "Its assertions never run: put them where the test reaches them.",
    Flaw.CONSTANT: "Its assertions hold whatever the code does: compare a result of the code with "
    "the value that you expect.",
}

# A finding of None is a check that can fail.
Findings = set[Flaw | None]


def unsound_tests(
    text: str, *, project_modules: Collection[str], target_module: str, helpers: Mapping[str, str]
) -> dict[str, str]:
    """Why each test function that cannot fail is refused, by its name in the class that defines it.

    `helpers` has the text of the test folders' other Python files, by path.
    """
    source = parse(text)
    if source is None:
        return {}
    outline = PytestOutline(source.tree)
    reader = _Reader(Library(helpers), project_modules, target_module)
    reasons = {
        name: reader.refusal(Code(test, outline, outline.scopes(name)[-1]), name)
        for name, test in outline.tests().items()
    }
    return {name: reason for name, reason in reasons.items() if reason}


def reason_for(name: str, unsound: Mapping[str, str], text: str) -> str | None:
    """The refusal of a collected test, which may be one case of a function, or inherited."""
    if not unsound or "::" not in function_name(name) or function_name(name) in unsound:
        return unsound.get(function_name(name))
    if (source := parse(text)) is None:
        return None
    outline = PytestOutline(source.tree)
    definitions = outline.definitions(name)
    return next((unsound.get(key) for key, node in outline.named if node in definitions), None)


class _Reader:
    def __init__(self, library: Library, project: Collection[str], target_module: str) -> None:
        self.library = library
        self.project = {*project, target_module.partition(".")[0]} - {""}
        self.target_module = target_module
        self._walks: dict[Function, list[Use]] = {}
        self._links: dict[Code, dict[ast.AST, list[Code]]] = {}
        self._reads: dict[Code, bool] = {}

    def refusal(self, test: Code, name: str) -> str:
        outline = test.outline
        holders = [*outline.scopes(name), test.function]
        marks = [outline.expanded(mark) for holder in holders for mark in outline.marks(holder)]
        if reason := next(filter(None, (_mark_refusal(mark, outline) for mark in marks)), ""):
            return reason
        if reason := self._early_end(test):
            return reason
        if any(map(self._reads_source, self._reached(test))):
            return READS_SOURCE
        findings = self._findings(test, set(), is_test=True)
        if None in findings or any(_expects_something(mark, outline) for mark in marks):
            return ""
        return next((reason for flaw, reason in FLAWS.items() if flaw in findings), NO_ASSERTION)

    def _early_end(self, test: Code) -> str:
        names = test.outline.names
        for statement in test.function.body:
            value = getattr(statement, "exc", getattr(statement, "value", None))
            if isinstance(value, ast.expr) and (callee := names.callee(value)) in SKIP_CALLS:
                return LOOSE_XFAIL if callee == "pytest.xfail" else SKIPPED
            if isinstance(statement, ast.Raise) and value and callee == "SystemExit":
                return EXITS_PYTHON
        words = mentions(test.function)
        for use in self._walk(test):
            if use.nested or use.flaw is Flaw.UNREACHABLE or not isinstance(use.node, ast.Call):
                continue
            callee = names.callee(use.node)
            # A forked child has to exit, and `SystemExit` can be caught.
            excused = "fork" in words or (callee in ("sys.exit", "exit") and "SystemExit" in words)
            if callee in EXITS and not excused:
                return EXITS_PYTHON
        return ""

    def _findings(self, code: Code, seen: set[Code], is_test: bool = False) -> Findings:
        if code in seen:
            return set()
        seen.add(code)
        found: Findings = set()
        for finding in self._each_finding(code, seen, is_test):
            found.add(finding)
            if finding is None:
                break
        return found

    def _each_finding(self, code: Code, seen: set[Code], is_test: bool) -> Iterator[Flaw | None]:
        names, links = code.outline.names, self._linked(code)
        constants = Constants(code.function, names)
        mocked = self._mocked(code) if is_test else set()
        with_mocks = Constants(code.function, names, mocked) if mocked else constants
        idle = never_entered(use.node for use in self._walk(code))
        for use in self._walk(code):
            if use.node in idle or not self._is_check(use, code, is_test):
                continue
            if use.flaw or is_vacuous(use.node, constants):
                yield use.flaw or Flaw.CONSTANT
            else:
                yield Flaw.MOCKED if is_vacuous(use.node, with_mocks) else None
        flaws = {use.node: use.flaw for use in self._walk(code)}
        for node, helpers in links.items():
            flaw = flaws.get(node)
            for helper in helpers:
                inner = self._findings(helper, set(seen) if flaw else seen)
                yield from (flaw or finding for finding in inner)

    def _is_check(self, use: Use, code: Code, is_test: bool) -> bool:
        match use.node:
            case ast.Assert():
                return True
            case ast.Raise(exc=ast.expr() as error):
                kind = last_name(getattr(error, "func", error))
                # Other exceptions in helpers and fakes are there for the code to handle.
                asserts = "Assert" in kind or "fail" in kind.lower()
                direct = is_test and not use.nested and use.node not in _certain(code.function.body)
                return asserts or (direct and kind not in ("SkipTest", "SystemExit"))
            case ast.Call() as call:
                followed = self._linked(code).get(call.func, ())
                sure = isinstance(call.func, ast.Name) or any(
                    helper.outline is code.outline and helper.scope is code.scope
                    for helper in followed
                )
                if followed and sure and not _mentions_raise(followed):
                    return False
                return is_check(call, code.outline.names, self.project)
        return False

    def _mocked(self, test: Code) -> set[ast.AST | str]:
        outline = test.outline
        shared = [
            Code(member, outline, scope)
            for scope in {outline.tree, *outline.lineage(test.scope)}
            for member in scope.body
            if isinstance(member, Function)
            and (outline.is_autouse(member) or is_implicit(member.name))
        ]
        set_up = map(self._subject, [*shared, *self._linked(test)[test.function]])
        return self._subject(test).answered_by_mocks(set_up)

    def _reads_source(self, code: Code) -> bool:
        if code not in self._reads:
            subject, values = self._subject(code), code.outline.names.values
            read = [values[name] for name in mentions(code.function) if name in values]
            nodes = [*subject.nodes, *(part for value in read for part in ast.walk(value))]
            self._reads[code] = any(subject.reads_source(n, self.target_module) for n in nodes)
        return self._reads[code]

    def _reached(self, test: Code) -> set[Code]:
        found, pending = {test}, [test]
        while pending:
            new = {code for codes in self._linked(pending.pop()).values() for code in codes} - found
            found |= new
            pending += new
        return found

    def _linked(self, code: Code) -> dict[ast.AST, list[Code]]:
        """The helpers behind each name in a function, and under the function its fixtures."""
        if code not in self._links:
            function, outline = code.function, code.outline
            nodes = [use.node for use in self._walk(code)]
            nodes += [part for mark in function.decorator_list for part in ast.walk(mark)]
            links = {n: found for n in nodes if (found := self.library.referred_to(n, code))}
            takes_fixtures = outline.is_test(function) or outline.fixture(function)
            links[function] = self.library.fixtures(code) if takes_fixtures else []
            self._links[code] = links
        return self._links[code]

    def _walk(self, code: Code) -> list[Use]:
        if code.function not in self._walks:
            self._walks[code.function] = Walk(code.function, code.outline.names).uses
        return self._walks[code.function]

    def _subject(self, code: Code) -> Subject:
        return Subject(code.function, code.outline.names, self.project)


def _certain(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that no branch and no earlier `return` can avoid."""
    for statement in body:
        if any(isinstance(node, ast.Return) for node in flattened([statement])):
            return
        yield statement
        if isinstance(statement, ast.With | ast.AsyncWith):
            yield from _certain(statement.body)


def _mentions_raise(helpers: Collection[Code]) -> bool:
    """A helper that is named like a check may fail with any exception."""
    return any(isinstance(n, ast.Raise) for helper in helpers for n in ast.walk(helper.function))


def _mark_refusal(mark: ast.expr, outline: PytestOutline) -> str:
    kind = outline.names.callee(mark).removeprefix("pytest.mark.").removeprefix("unittest.")
    call = mark if isinstance(mark, ast.Call) else ast.Call(mark, [], [])
    holds = _holds(call)
    if kind == "skip" or (kind, holds) in (
        ("skipif", True),
        ("skipIf", True),
        ("skipUnless", False),
    ):
        return SKIPPED
    if kind == "xfail" and holds:
        if literal(argument(call, "run")) is False:
            return SKIPPED
        return "" if _expects_something(mark, outline) else LOOSE_XFAIL
    return ""


def _holds(mark: ast.Call) -> bool | None:
    """Whether a mark's condition holds, if its text tells."""
    condition = argument(mark, "condition", 0)
    # pytest evaluates a condition that is given as a string.
    is_code = isinstance(literal(condition), str) and literal(condition) != "True"
    return True if condition is None else None if is_code else truth(condition)


def _expects_something(mark: ast.expr, outline: PytestOutline) -> bool:
    """Whether the mark itself makes the test fail when the code behaves otherwise."""
    callee = outline.names.callee(mark)
    if not isinstance(mark, ast.Call):
        return callee == "unittest.expectedFailure"
    if callee == "pytest.mark.filterwarnings":
        return str(literal(argument(mark, "", 0))).startswith("error")
    if callee != "pytest.mark.xfail":
        return False
    if (strict := argument(mark, "strict")) is not None:
        return truth(strict) is not False
    # The project's settings may make it strict, which pytest says once the test has run.
    return _holds(mark) is True
