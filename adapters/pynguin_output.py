"""Turn what Pynguin exports into tests that a person can read and would keep."""

import ast
import builtins
import copy
import keyword
import re
from collections.abc import Collection, Iterable, Iterator

from scate.adapters.new_file import take_free_name

_VARIABLE = re.compile(r"var_\d+")
_RAISED = re.compile(r"^\s*raise\s+(?:\w+\.)*(\w+)", re.MULTILINE)
_UNSTABLE_CALLS = frozenset({"__dir__", "__hash__", "__sizeof__", "hash", "id"})
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_LOOSE_TOLERANCE = ", abs=0.01, rel=0.01)"
_SEED = re.compile(r"_pynguin_random\.seed\((\d+)\)")
# Pynguin's own fixture patches `random` at import, for every other test as well.
_SEEDING = """


@pytest.fixture(autouse=True)
def seeded_random():
    state = random.getstate()
    random.seed({seed})
    yield
    random.setstate(state)"""


def tidy(exported: str, module: str, module_source: str) -> str | None:
    """Return a test file, or None if no test in `exported` checks anything.

    Pynguin must have run with `--no-xfail`, so that every exception stands in a `pytest.raises`.
    """
    tree = ast.parse(exported.replace(_LOOSE_TOLERANCE, ")"))
    alias = module.rpartition(".")[2] + "_"
    deliberate = set(_RAISED.findall(module_source))
    bodies = [
        _cut_to_checks(_simplify(test.body, alias), deliberate)
        for test in tree.body
        if isinstance(test, ast.FunctionDef) and test.name.startswith("test_")
        if not test.decorator_list
    ]
    bodies = [body for body in bodies if body]
    if not bodies:
        return None
    unqualify = _Unqualify(alias)
    bodies = [[unqualify.visit(statement) for statement in body] for body in bodies]
    taken: set[str] = set()
    tests = [
        f"def {take_free_name(_test_name(body), taken)}():\n" + _indent(body)
        for body in _drop_prefixes([_name_variables(body) for body in bodies])
    ]
    header = _write_header(tree, module, unqualify.names, set(re.findall(r"\w+", "".join(tests))))
    title = f'"""What {module} does today, as found by Pynguin\'s search."""'
    return "\n\n\n".join([f"{title}\n\n{header}", *tests]) + "\n"


class _Replace(ast.NodeTransformer):
    def __init__(self, values: dict[str, ast.expr]) -> None:
        self.values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return copy.deepcopy(self.values.get(node.id, node))


class _Unqualify(ast.NodeTransformer):
    """Rewrites `module_.name` as `name`, and notes what must then be imported."""

    def __init__(self, alias: str) -> None:
        self.alias = alias
        self.names: set[str] = set()

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id == self.alias:
            self.names.add(node.attr)
            return ast.Name(_local_name(node.attr))
        return self.generic_visit(node)


def _local_name(name: str) -> str:
    """Return the name under which the tests import something.

    pytest must not collect what is imported, and built-ins must keep their meaning.
    """
    return f"_{name}" if name.lower().startswith("test") or hasattr(builtins, name) else name


def _simplify(body: list[ast.stmt], alias: str) -> list[ast.stmt]:
    """Write constants where they are used, and drop assertions that check nothing lasting."""
    constants = _Replace({})
    results: dict[str, ast.stmt] = {}
    kept: list[ast.stmt] = []
    for statement in body:
        variable = _find_assigned(statement)
        if variable and isinstance(statement, ast.Assign):
            value = statement.value = constants.visit(statement.value)
            if _is_constant(value, alias):
                constants.values[variable] = value
                continue
        else:
            statement = constants.visit(statement)
        if isinstance(statement, ast.Assert):
            if not _checks_a_result(statement.test, results):
                continue
        elif any(_callee(node) not in (None, *_UNSTABLE_CALLS) for node in ast.walk(statement)):
            # A call may also change its arguments.
            results |= dict.fromkeys(filter(_VARIABLE.fullmatch, _names(statement)), statement)
        kept.append(statement)
    return kept


def _is_constant(value: ast.expr, alias: str) -> bool:
    match value:
        case ast.Constant() | ast.UnaryOp(operand=ast.Constant()):
            return True
        case ast.Attribute(value=owner):
            return _is_constant(owner, alias)
    return isinstance(value, ast.Name) and value.id == alias


def _checks_a_result(test: ast.expr, results: dict[str, ast.stmt]) -> bool:
    match test:
        case ast.Call(func=ast.Name(id="isinstance"), args=[ast.Name(id=variable), kind]):
            made = results.get(variable)
            if made and ast.unparse(made).startswith(f"{variable} = {ast.unparse(kind)}("):
                return False
    return any(name in results for name in _names(test)) and not _ADDRESS.search(ast.unparse(test))


def _cut_to_checks(body: list[ast.stmt], deliberate: Collection[str]) -> list[ast.stmt]:
    """Cut a test before its first accidental crash, and after its last check."""
    end = 0
    for index, statement in enumerate(body):
        raised = _find_raised(statement)
        if raised and raised not in deliberate:
            break
        if raised or isinstance(statement, ast.Assert):
            end = index + 1
    kept: list[ast.stmt] = []
    read: set[str] = set()
    for statement in reversed(body[:end]):
        variable = _find_assigned(statement)
        if variable and variable not in read and isinstance(statement, ast.Assign):
            statement = ast.Expr(statement.value)
        if isinstance(statement, ast.Expr) and not any(map(_callee, ast.walk(statement))):
            continue
        read.update(_names(statement))
        kept.append(statement)
    return kept[::-1]


def _name_variables(body: list[ast.stmt]) -> list[ast.stmt]:
    taken = {name for statement in body for name in _names(statement)}
    taken.update(dir(builtins), keyword.kwlist)
    names: dict[str, ast.expr] = {}
    for statement in body:
        variable = _find_assigned(statement)
        if variable and isinstance(statement, ast.Assign):
            callee = (_callee(statement.value) or "").lstrip("_")
            wanted = _snake(callee) if callee[:1].isupper() else "result" if callee else "value"
            names[variable] = ast.Name(take_free_name(wanted, taken))
    return [_Replace(names).visit(statement) for statement in body]


def _drop_prefixes(bodies: list[list[ast.stmt]]) -> Iterator[list[ast.stmt]]:
    """Drop the tests that others repeat.

    A test that is the beginning of another one checks nothing of its own.
    """
    by_text = {_indent(body) + "\n": body for body in bodies}
    for text, body in by_text.items():
        if not any(other != text and other.startswith(text) for other in by_text):
            yield body


def _test_name(body: list[ast.stmt]) -> str:
    steps = [statement for statement in body if not isinstance(statement, ast.Assert)]
    last = steps[-1].body[-1] if isinstance(steps[-1], ast.With) else steps[-1]
    called = next(filter(None, map(_callee, ast.walk(last))), "value")
    raised = _find_raised(steps[-1])
    return f"test_{_snake(called)}" + (f"_raises_{_snake(raised)}" if raised else "")


def _write_header(tree: ast.Module, module: str, names: set[str], used: set[str]) -> str:
    """The imports that the tests need, with a plain import of the module in place of Pynguin's."""
    wanted = {name if _local_name(name) == name else f"{name} as _{name}" for name in names}
    seed = _SEED.search(ast.unparse(tree))
    imports = {"import pytest", "import random"} if seed else set()
    for statement in tree.body:
        text = ast.unparse(statement)
        if isinstance(statement, ast.ImportFrom) and statement.module == module:
            wanted.update(name.name for name in statement.names if name.name in used)
        elif isinstance(statement, ast.Import | ast.ImportFrom) and _binds(text) & used:
            imports.add(text)
    target = f"from {module} import {', '.join(sorted(wanted))}" if wanted else ""
    lines = "\n\n".join(filter(None, ["\n".join(sorted(imports - {f"import {module}"})), target]))
    return lines + (_SEEDING.format(seed=seed[1]) if seed else "")


def _binds(import_line: str) -> set[str]:
    return set(re.findall(r"\w+", import_line.partition("import ")[2]))


def _find_assigned(statement: ast.stmt) -> str | None:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) if _VARIABLE.fullmatch(name):
            return name
    return None


def _find_raised(statement: ast.stmt) -> str | None:
    match statement:
        case ast.With(items=[ast.withitem(context_expr=ast.Call(args=[exception]))]):
            return ast.unparse(exception).rpartition(".")[2]
    return None


def _callee(node: ast.AST) -> str | None:
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return None


def _names(node: ast.AST) -> set[str]:
    return {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}


def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower().strip("_")


def _indent(body: Iterable[ast.stmt]) -> str:
    return "\n".join(
        f"    {line}" for statement in body for line in ast.unparse(statement).split("\n")
    )
