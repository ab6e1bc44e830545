"""What a test does, in a form that is equal for tests that differ only in names and layout."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import takewhile

from scate.supervisor.python.edit.names import (
    argument,
    assignment,
    bindings,
    last_name,
    literal,
    parameters,
)
from scate.supervisor.python.edit.outline import PytestOutline, Scope, is_implicit
from scate.supervisor.python.source import Function, Source, skip_docstring, unparse

READS_OWN_NAME = re.compile(r"_testMethod|self\.id\(|node\.(name|originalname|nodeid)|function\.__")
PLAIN_BASES = ("object", "unittest.TestCase")
DEFERRED = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
Arguments = Mapping[str, ast.expr]


class FileForms:
    """The forms of one file's tests. They may be compared across files that share their conftests.

    Whatever cannot be read off the text goes into a form by its place, so that a doubt makes two
    tests differ.
    """

    def __init__(self, path: str, source: Source) -> None:
        self.path, self.outline = path, PytestOutline(source.tree)
        self._may_read_names = bool(READS_OWN_NAME.search(source.text))
        top = [(name, node) for name, node in self.outline.named if "::" not in name]
        self._fixtures = {self.outline.fixture_name(node) for _, node in top}
        self._has_set_up = any(is_implicit(n) or self.outline.is_autouse(node) for n, node in top)

    def describe(self, cases: Sequence[str]) -> dict[str, str]:
        """Give the form of each case of one function. They must be all, in pytest's order."""
        name = cases[0].partition("::")[2]
        function = self.outline.find_function(name)
        if self._may_read_names or not function:
            return {}
        scopes, marks = self.outline.scopes(name), function.decorator_list
        for mark in marks:
            if len(rows := list(self._read_rows(mark))) == len(cases):
                others = [each for each in marks if each is not mark]
                pairs = zip(cases, rows, strict=True)
                return {c: self._write_form(function, scopes, others, row) for c, row in pairs}
        form = self._write_form(function, scopes, marks, {})
        return {case: form + case.partition("::")[2].partition("[")[2] for case in cases}

    def _read_rows(self, mark: ast.expr) -> Iterator[Arguments]:
        """Yield the arguments of each case, if this is a `parametrize` that spells them out."""
        names = self.outline.list_parametrized(mark)
        values = argument(mark, "argvalues", 1) if names and isinstance(mark, ast.Call) else None
        for row in values.elts if isinstance(values, ast.List | ast.Tuple) else ():
            parts = getattr(row, "elts", []) if names[1:] else [row]
            if isinstance(row, ast.Call) and last_name(row.func) == "param":
                parts = [] if argument(row, "marks") else row.args
            is_whole = len(parts) == len(names)
            yield dict(zip(names, parts, strict=True)) if is_whole else {" ".join(names): row}

    def _write_form(
        self, function: Function, scopes: Sequence[Scope], marks: list[ast.expr], given: Arguments
    ) -> str:
        fixtures = {*parameters(function)[len(scopes) > 1 :]} - given.keys()
        steps = skip_docstring(function)
        start = [ast.Assign([ast.Name(n, ast.Store())], v, lineno=0) for n, v in given.items()]
        body = _inline_variables(deepcopy([*start, *steps]))
        unused = given.keys() - {node.id for node in _list_names(steps)}  # a fixture may take them
        own = {name for step in body for name in bindings(step)} | {*parameters(function)}
        plain = _Normaliser(self.path, self.outline, own, _list_variables(body) - unused)
        checks = list(takewhile(lambda step: _is_independent(step, own), reversed(body)))
        lines = [unparse(plain.visit(each)) for each in (*deepcopy(marks), *body)]
        cut = len(lines) - len(checks)
        place = ""
        if self._has_set_up or fixtures & self._fixtures or "usefixtures" in str(lines):
            place = self.path
        if not all(map(self._is_plain, scopes[1:])) or re.search(r"self\b(?!\.assert)", str(lines)):
            place = f"{self.path}:{getattr(scopes[-1], 'lineno', 0)}"
        kind = type(function).__name__
        return ascii((place, kind, sorted(fixtures), lines[:cut], sorted(lines[cut:])))

    def _is_plain(self, scope: Scope) -> bool:
        """Whether a class only groups its tests."""
        assert isinstance(scope, ast.ClassDef)
        members = skip_docstring(scope)
        bases = map(self.outline.names.resolve, scope.bases)
        is_bare = not scope.decorator_list and not scope.keywords
        return is_bare and {*bases} <= {*PLAIN_BASES} and all(map(self.outline.is_test, members))


class _Normaliser(ast.NodeTransformer):
    """Numbers the variables, spells out what other names stand for, and drops messages."""

    def __init__(self, path: str, outline: PytestOutline, own: set[str], free: set[str]) -> None:
        """`own` are the function's names, and `free` those among them that could be any other."""
        self.path, self.names, self.own, self.free = path, outline.names, own, free
        self.numbers: dict[str, int] = {}

    def visit_Name(self, node: ast.Name) -> ast.expr:
        name, names = node.id, self.names
        if name in self.free:
            return ast.Name(f"${self.numbers.setdefault(name, len(self.numbers))}")
        if name in self.own:
            return node
        if isinstance(value := names.values.get(name), ast.Constant):
            return value
        is_local = name in names.values or name in names.definitions or "*" in names.imports
        if name in names.imports and not is_local and not names.imports[name].startswith("."):
            return ast.Name(names.imports[name])
        is_builtin = hasattr(builtins, name) and not (is_local or name in names.imports)
        return node if is_builtin and name[0] != "_" else ast.Name(f"{self.path}:{name}")

    def visit_Assert(self, node: ast.Assert) -> ast.Assert:
        match test := self.visit(node.test):
            case ast.Compare(left, [ast.Eq() | ast.NotEq()] as ops, [right]):
                if literal(left, left) is not left:
                    test = ast.Compare(right, ops, [left])
        return ast.Assert(test, None)


class _Substitution(ast.NodeTransformer):
    def __init__(self, name: str, value: ast.expr) -> None:
        self.name, self.value = name, value

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return deepcopy(self.value) if node.id == self.name else node


def _inline_variables(body: list[ast.stmt]) -> list[ast.stmt]:
    """Put the value in place of each variable that is a constant, or only feeds the next step."""
    names = _list_names(body)
    stores = Counter(node.id for node in names if not isinstance(node.ctx, ast.Load))
    loads = Counter(node.id for node in names if isinstance(node.ctx, ast.Load))
    rest: list[ast.stmt] = []
    for step in reversed(body):
        name, value = (isinstance(step, ast.Assign) and assignment(step)) or ("", None)
        is_fed = loads[name] == 1 and rest and _reads_at_once(rest[0], name)
        if value and stores[name] == 1 and loads[name] and (is_fed or type(value) is ast.Constant):
            rest = list(map(_Substitution(name, value).visit, rest))
        else:
            rest.insert(0, step)
    return rest


def _reads_at_once(step: ast.stmt, name: str) -> bool:
    is_simple = isinstance(step, ast.Assert | ast.Assign | ast.Expr)
    later = _list_names([node for node in ast.walk(step) if isinstance(node, DEFERRED)])
    return is_simple and name in {n.id for n in _list_names([step])} - {n.id for n in later}


def _list_variables(body: Sequence[ast.stmt]) -> set[str]:
    """The names that mean nothing outside the test. Those of a class's attributes do."""
    classes = [node for step in body for node in ast.walk(step) if isinstance(node, ast.ClassDef)]
    shared = [node for step in body for node in ast.walk(step) if isinstance(node, ast.Global)]
    stored = [
        {node.id for node in _list_names(nodes) if isinstance(node.ctx, ast.Store)}
        for nodes in (body, classes)
    ]
    return stored[0] - stored[1] - {name for each in shared for name in each.names}


def _is_independent(step: ast.stmt, own: set[str]) -> bool:
    """Whether this is an assertion that shares no variable with any other step."""
    return isinstance(step, ast.Assert) and own.isdisjoint(n.id for n in _list_names([step]))


def _list_names(nodes: Sequence[ast.AST]) -> list[ast.Name]:
    return [node for each in nodes for node in ast.walk(each) if isinstance(node, ast.Name)]
