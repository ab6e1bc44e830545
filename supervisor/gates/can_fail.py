"""The gate that refuses tests that cannot fail. It reads them and runs nothing."""

import ast
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from scate.supervisor.gates.assertions import (
    SKIP_CALLS,
    CheckSite,
    Flaw,
    FunctionWalk,
    find_never_entered,
    is_check,
    is_vacuous,
)
from scate.supervisor.gates.cheats import ProjectUses
from scate.supervisor.gates.tautologies import FixedValues, read_truth
from scate.supervisor.python.edit.names import (
    EXITS,
    argument,
    free_names,
    last_name,
    literal,
    mentions,
    parameters,
    strings,
)
from scate.supervisor.python.edit.outline import PytestOutline, Scope, function_name, is_implicit
from scate.supervisor.python.source import DefinitionNode, Function, flatten, parse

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


@dataclass(frozen=True)
class ScopedFunction:
    """A test, fixture or helper, with the file that it is in."""

    function: Function
    outline: PytestOutline
    scope: Scope
    """The class through which it is reached, or its module."""


def find_unsound_tests(
    text: str, *, project_modules: Collection[str], target_module: str, helpers: Mapping[str, str]
) -> dict[str, str]:
    """Say why each test function that cannot fail is refused, by its name where it is defined.

    `helpers` has the text of the test folders' other Python files, by path.
    """
    source = parse(text)
    if source is None:
        return {}
    outline = PytestOutline(source.tree)
    reader = _CheckReader(HelperFiles(helpers), project_modules, target_module)
    reasons = {
        name: reader.find_refusal(ScopedFunction(test, outline, outline.scopes(name)[-1]), name)
        for name, test in outline.tests().items()
    }
    return {name: reason for name, reason in reasons.items() if reason}


def look_up_refusal(name: str, unsound: Mapping[str, str], text: str) -> str | None:
    """Find the refusal of a collected test, which may be one case of a function, or inherited."""
    if not unsound or "::" not in function_name(name) or function_name(name) in unsound:
        return unsound.get(function_name(name))
    if (source := parse(text)) is None:
        return None
    outline = PytestOutline(source.tree)
    definitions = outline.definitions(name)
    return next((unsound.get(key) for key, node in outline.named if node in definitions), None)


class HelperFiles:
    """The other files of the test folders. Each is parsed only once a name leads to it."""

    def __init__(self, helpers: Mapping[str, str]) -> None:
        self.helpers = helpers
        self._outlines: dict[str, PytestOutline | None] = {}
        self._paths: dict[str, list[str]] = {}
        self._modules = {
            part.removesuffix(".py") for path in helpers for part in PurePosixPath(path).parts
        }
        for path, text in helpers.items():
            for name in set(re.findall(r"(?:def |class |name=[\"']|\n(?=\w+ = ))(\w+)", text)):
                self._paths.setdefault(name, []).append(path)

    def find_referred(self, node: ast.AST, code: ScopedFunction) -> list[ScopedFunction]:
        """Find the functions that a name or an attribute in this code may stand for."""
        if isinstance(node, ast.Name):
            return (
                [] if node.id in parameters(code.function) else self._find_named(node, code.outline)
            )
        if not isinstance(node, ast.Attribute):
            return []
        if last_name(node.value) in ("self", "cls"):
            if own := code.outline.lookup(code.scope, node.attr):
                return [
                    ScopedFunction(f, code.outline, code.scope)
                    for f in own
                    if isinstance(f, Function)
                ]
        elif getattr(node.value, "id", "") in code.outline.names.imports:
            return self._find_named(node, code.outline) or self._find_methods(
                node.attr, code.outline
            )
        return self._find_methods(node.attr, code.outline)

    def find_fixtures(self, code: ScopedFunction) -> list[ScopedFunction]:
        """Find the fixtures that a test or a fixture asks for."""
        wanted = parameters(code.function)
        for mark in (*code.outline.marks(code.function), *code.outline.marks(code.scope)):
            if code.outline.names.callee(mark).endswith("usefixtures"):
                wanted += strings(mark)
            wanted = [name for name in wanted if name not in code.outline.parametrized(mark)]
        return [found for name in wanted for found in self._find_fixture(name, code.outline)]

    def _find_fixture(self, name: str, home: PytestOutline) -> list[ScopedFunction]:
        for outlines in ([home], self._parse_definers(name)):
            found = [
                ScopedFunction(node, outline, _find_owner(outline, path))
                for outline in outlines
                for path, node in outline.named
                if isinstance(node, Function) and outline.fixture_name(node) == name
            ]
            if found:
                return found
        return []

    def _find_named(self, node: ast.expr, home: PytestOutline) -> list[ScopedFunction]:
        dotted = home.names.dotted(node)
        module, _, name = dotted.rpartition(".")
        if dotted in home.names.definitions or dotted in home.names.values:
            return list(_find_top_level(home, dotted))
        if not module and "*" not in home.names.imports:
            return []
        if module and not dotted.startswith(".") and module.split(".")[-1] not in self._modules:
            return []
        return [
            code
            for outline in self._parse_definers(name)
            for code in _find_top_level(outline, name)
        ]

    def _find_methods(self, name: str, home: PytestOutline) -> list[ScopedFunction]:
        return [
            ScopedFunction(node, outline, _find_owner(outline, path))
            for outline in (home, *self._parse_definers(name))
            for path, node in outline.named
            if path.endswith(f"::{name}") and isinstance(node, Function)
        ]

    def _parse_definers(self, name: str) -> Iterator[PytestOutline]:
        for path in self._paths.get(name, ()):
            if path not in self._outlines:
                source = parse(self.helpers[path])
                self._outlines[path] = PytestOutline(source.tree) if source else None
            if outline := self._outlines[path]:
                yield outline


def _find_owner(outline: PytestOutline, path: str) -> Scope:
    return (outline.scopes(path) or [outline.tree])[-1]


def _find_top_level(outline: PytestOutline, name: str) -> Iterator[ScopedFunction]:
    """Find a function, a class's methods, or those behind `name = partial(helper, ...)`."""
    value = outline.names.values.get(name)
    for referred in sorted(free_names(value)) if value else [name]:
        node: DefinitionNode | None = outline.names.definitions.get(referred)
        if isinstance(node, Function):
            yield ScopedFunction(node, outline, outline.tree)
        elif node is not None:
            inside = (member for scope in outline.lineage(node) for member in scope.body)
            yield from (ScopedFunction(f, outline, node) for f in inside if isinstance(f, Function))


class _CheckReader:
    """Follows a test through its helpers and fixtures, in search of a check that can fail."""

    def __init__(self, files: HelperFiles, project: Collection[str], target_module: str) -> None:
        self.files = files
        self.project = {*project, target_module.partition(".")[0]} - {""}
        self.target_module = target_module
        self._walks: dict[Function, list[CheckSite]] = {}
        self._links: dict[ScopedFunction, dict[ast.AST, list[ScopedFunction]]] = {}
        self._reads: dict[ScopedFunction, bool] = {}

    def find_refusal(self, test: ScopedFunction, name: str) -> str:
        outline = test.outline
        holders = [*outline.scopes(name), test.function]
        marks = [outline.expand_mark(mark) for holder in holders for mark in outline.marks(holder)]
        if reason := next(filter(None, (_object_to_mark(mark, outline) for mark in marks)), ""):
            return reason
        if reason := self._find_early_end(test):
            return reason
        if any(map(self._reads_source, self._find_reached(test))):
            return READS_SOURCE
        findings = self._collect_findings(test, set(), is_test=True)
        if None in findings or any(_expects_something(mark, outline) for mark in marks):
            return ""
        return next((reason for flaw, reason in FLAWS.items() if flaw in findings), NO_ASSERTION)

    def _find_early_end(self, test: ScopedFunction) -> str:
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

    def _collect_findings(
        self, code: ScopedFunction, seen: set[ScopedFunction], is_test: bool = False
    ) -> Findings:
        if code in seen:
            return set()
        seen.add(code)
        found: Findings = set()
        for finding in self._yield_findings(code, seen, is_test):
            found.add(finding)
            if finding is None:
                break
        return found

    def _yield_findings(
        self, code: ScopedFunction, seen: set[ScopedFunction], is_test: bool
    ) -> Iterator[Flaw | None]:
        names, links = code.outline.names, self._find_links(code)
        constants = FixedValues(code.function, names)
        mocked = self._find_mocked(code) if is_test else set()
        with_mocks = FixedValues(code.function, names, mocked) if mocked else constants
        idle = find_never_entered(use.node for use in self._walk(code))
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
                inner = self._collect_findings(helper, set(seen) if flaw else seen)
                yield from (flaw or finding for finding in inner)

    def _is_check(self, use: CheckSite, code: ScopedFunction, is_test: bool) -> bool:
        match use.node:
            case ast.Assert():
                return True
            case ast.Raise(exc=ast.expr() as error):
                kind = last_name(getattr(error, "func", error))
                # Other exceptions in helpers and fakes are there for the code to handle.
                asserts = "Assert" in kind or "fail" in kind.lower()
                direct = (
                    is_test and not use.nested and use.node not in _list_certain(code.function.body)
                )
                return asserts or (direct and kind not in ("SkipTest", "SystemExit"))
            case ast.Call() as call:
                followed = self._find_links(code).get(call.func, ())
                sure = isinstance(call.func, ast.Name) or any(
                    helper.outline is code.outline and helper.scope is code.scope
                    for helper in followed
                )
                if followed and sure and not _mentions_raise(followed):
                    return False
                return is_check(call, code.outline.names, self.project)
        return False

    def _find_mocked(self, test: ScopedFunction) -> set[ast.AST | str]:
        outline = test.outline
        shared = [
            ScopedFunction(member, outline, scope)
            for scope in {outline.tree, *outline.lineage(test.scope)}
            for member in scope.body
            if isinstance(member, Function)
            and (outline.is_autouse(member) or is_implicit(member.name))
        ]
        set_up = map(self._find_uses, [*shared, *self._find_links(test)[test.function]])
        return self._find_uses(test).find_mocked_calls(set_up)

    def _reads_source(self, code: ScopedFunction) -> bool:
        if code not in self._reads:
            subject, values = self._find_uses(code), code.outline.names.values
            read = [values[name] for name in mentions(code.function) if name in values]
            nodes = [*subject.nodes, *(part for value in read for part in ast.walk(value))]
            self._reads[code] = any(subject.reads_source(n, self.target_module) for n in nodes)
        return self._reads[code]

    def _find_reached(self, test: ScopedFunction) -> set[ScopedFunction]:
        found, pending = {test}, [test]
        while pending:
            new = {
                code for codes in self._find_links(pending.pop()).values() for code in codes
            } - found
            found |= new
            pending += new
        return found

    def _find_links(self, code: ScopedFunction) -> dict[ast.AST, list[ScopedFunction]]:
        """Map each name in a function to its helpers, and the function itself to its fixtures."""
        if code not in self._links:
            function, outline = code.function, code.outline
            nodes = [use.node for use in self._walk(code)]
            nodes += [part for mark in function.decorator_list for part in ast.walk(mark)]
            links = {n: found for n in nodes if (found := self.files.find_referred(n, code))}
            takes_fixtures = outline.is_test(function) or outline.fixture(function)
            links[function] = self.files.find_fixtures(code) if takes_fixtures else []
            self._links[code] = links
        return self._links[code]

    def _walk(self, code: ScopedFunction) -> list[CheckSite]:
        if code.function not in self._walks:
            self._walks[code.function] = FunctionWalk(code.function, code.outline.names).uses
        return self._walks[code.function]

    def _find_uses(self, code: ScopedFunction) -> ProjectUses:
        return ProjectUses(code.function, code.outline.names, self.project)


def _list_certain(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """List the statements that no branch and no earlier `return` can avoid."""
    for statement in body:
        if any(isinstance(node, ast.Return) for node in flatten([statement])):
            return
        yield statement
        if isinstance(statement, ast.With | ast.AsyncWith):
            yield from _list_certain(statement.body)


def _mentions_raise(helpers: Collection[ScopedFunction]) -> bool:
    """Whether they raise at all: a helper named like a check may fail with any exception."""
    return any(isinstance(n, ast.Raise) for helper in helpers for n in ast.walk(helper.function))


def _object_to_mark(mark: ast.expr, outline: PytestOutline) -> str:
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
    return True if condition is None else None if is_code else read_truth(condition)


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
        return read_truth(strict) is not False
    # The project's settings may make it strict, which pytest says once the test has run.
    return _holds(mark) is True
