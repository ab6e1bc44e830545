"""What a file uses that the project's oldest Python lacks. vermin has the data."""

import ast
import builtins
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from scate.supervisor.python.edit.names import bound_names
from scate.supervisor.python.source import (
    BOM,
    DefinitionNode,
    Function,
    bodies,
    decode,
    first_line,
    last_line,
    parse,
)
from scate.supervisor.workspace.workspace import Workspace

OLDEST = 6
SYNTAX = {
    "NamedExpr": ("named expressions", 8),
    "Match": ("pattern matching", 10),
    "TryStar": ("`except*`", 11),
    "TypeAlias": ("the type statement", 12),
    "TypeVar": ("type parameters", 12),
}
"""No guard helps a file that does not compile."""
DECLARATIONS = {
    "pyproject.toml": r"""(?m)^\s*["']?(?:requires-python|python)["']?\s*=\s*["'](.*?)["']""",
    "setup.cfg": r"(?m)^python_requires\s*[=:](.*)",
    "setup.py": r"""python_requires["']?\s*[=:]\s*["'](.*?)["']""",
}
ASKS_VERSION = re.compile(
    r"version_info|hexversion|python_version|hasattr|find_spec|\b_?(IS_)?PY|HAS_"
)
SKIPS = re.compile(r"(?i)skip|needs|requires|py_?3\d")
LACKS = re.compile(r"\b(Import|ModuleNotFound|Attribute|Name|Type)Error|\bException\b")


@dataclass(frozen=True)
class Novelty:
    line: int
    what: str
    minor: int
    """It came with Python 3.`minor`."""


def find_oldest_python(workspace: Workspace) -> int | None:
    """Find the minor version of the oldest Python 3 that the project says it runs on."""
    for path, pattern in DECLARATIONS.items():
        for declared in re.findall(pattern, decode(workspace.copy.original(path))):
            if floors := re.findall(r"(?:>=?|\^|~=?|==|^)\s*([23])(?:\.(\d+))?", declared):
                major, minor = floors[0]
                return max(OLDEST, int(minor or 0) if major == "3" else 0)
    return None


def find_novelties(text: str, oldest: int) -> list[Novelty]:
    """Find each use of what Python 3.`oldest` lacks, unless a guard keeps that version from it."""
    if not (source := parse(text)):
        return []
    tree, text = source.tree, text.removeprefix(BOM)
    nodes = ((node, SYNTAX.get(type(node).__name__)) for node in ast.walk(tree))
    found = [Novelty(vars(node)["lineno"], *new) for node, new in nodes if new and new[1] > oldest]
    _cut_guarded(tree)
    found += _find_unions(tree) if oldest < 10 else ()
    # vermin names only one use of each thing, so that one is cut and it is asked again.
    while (more := _ask_vermin(tree, text, oldest)) and _cut(tree, {each.line for each in more}):
        found += more
    return found


def uses(text: str, novelty: Novelty, oldest: int) -> bool:
    """Whether another file has the same, unguarded."""
    is_named = " " in novelty.what or re.findall(r"\w+", novelty.what)[-1] in text
    return is_named and any(each.what == novelty.what for each in find_novelties(text, oldest))


def _ask_vermin(tree: ast.Module, text: str, oldest: int) -> list[Novelty]:
    import vermin  # only now, since most commands never need its tables

    config = vermin.Config()
    config.set_format(vermin.formats.ParsableFormat())
    config.set_eval_annotations(not _postpones_annotations(tree))
    visitor = vermin.SourceVisitor(config, "", text)
    visitor.set_no_lines(set())
    visitor.tour(tree)
    visitor.minimum_versions()
    listed = re.findall(r"(?m):(\d+):\d*:[^:]*:3\.(\d+):(.*)", visitor.output_text())
    found = [
        Novelty(int(line), re.sub(r"'| (member|module)$", "", what), int(minor))
        for line, minor, what in listed
    ]
    # It sees a built-in name only where it is called, and even if it is imported from elsewhere.
    names, nodes = vermin.MOD_MEM_REQS(config), list(ast.walk(tree))
    own = {
        name for node in nodes if isinstance(node, ast.ImportFrom) for name in bound_names([node])
    }
    found += (
        Novelty(node.lineno, node.id, since[1])
        for node in nodes
        if isinstance(node, ast.Name) and node.id in vars(builtins)
        if node.id not in visitor.user_defined() and (since := names.get(node.id, [None])[-1])
    )
    return [each for each in found if each.minor > oldest and each.what not in own]


def _find_unions(tree: ast.Module) -> Iterator[Novelty]:
    """`X | Y` where it must be a type. vermin's own guess takes flags and sets for types too."""
    is_evaluated = not _postpones_annotations(tree)
    local = {part for node in ast.walk(tree) if isinstance(node, Function) for part in node.body}
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name("isinstance" | "issubclass"), [_, kind]):
                pass
            case ast.arg(annotation=kind) | ast.FunctionDef(returns=kind) if kind and is_evaluated:
                pass
            case ast.AnnAssign(annotation=kind) if is_evaluated and node not in local:
                pass
            case _:
                continue
        if any(isinstance(part, ast.BitOr) for part in ast.walk(kind)):
            yield Novelty(kind.lineno, "X | Y as a type", 10)


def _postpones_annotations(tree: ast.Module) -> bool:
    imports = (node for node in tree.body if isinstance(node, ast.ImportFrom))
    return any(n.module == "__future__" and "annotations" in ast.unparse(n) for n in imports)


def _cut_guarded(node: ast.AST) -> None:
    for body in bodies(node):
        kept = []
        for statement in body:
            if not _is_guarded(statement):
                kept.append(statement)
                _cut_guarded(statement)
            if _guards_the_rest(statement):
                break
        if any(map(_skips_all_tests, body)):
            kept = [each for each in kept if not isinstance(each, DefinitionNode)]
        body[:] = kept


def _is_guarded(statement: ast.stmt) -> bool:
    if isinstance(statement, DefinitionNode):
        marks = (getattr(each, "func", each) for each in statement.decorator_list)
        return any(SKIPS.search(ast.unparse(each)) for each in marks)
    if isinstance(statement, ast.Try):
        return any(not h.type or LACKS.search(ast.unparse(h.type)) for h in statement.handlers)
    if isinstance(statement, ast.With):
        return bool(re.match(rf".*suppress\(.*({LACKS.pattern})", ast.unparse(statement.items[0])))
    test = statement.test if isinstance(statement, ast.If) else None
    if isinstance(value := getattr(statement, "value", None), ast.IfExp):
        test = value.test
    return bool(test and re.search(f"{ASKS_VERSION.pattern}|TYPE_CHECKING", ast.unparse(test)))


def _guards_the_rest(statement: ast.stmt) -> bool:
    """Whether it skips or returns on a Python that lacks something of the standard library."""
    if isinstance(statement, ast.If | ast.Try) and _is_guarded(statement):
        return bool(re.search(r"skip\w*\(|\breturn\b|SkipTest", ast.unparse(statement)))
    match getattr(statement, "value", None):
        case ast.Call(ast.Attribute(attr="importorskip"), [ast.Constant(str(module)), *_]):
            return module in sys.stdlib_module_names
    return False


def _skips_all_tests(statement: ast.stmt) -> bool:
    is_mark = isinstance(statement, ast.Assign) and ast.unparse(statement).startswith("pytestmark")
    return is_mark and bool(SKIPS.search(ast.unparse(statement)))


def _cut(node: ast.AST, lines: set[int]) -> bool:
    """Cut the innermost statements at these lines, and say whether there were any."""
    is_cut = False
    for body in bodies(node):
        for statement in list(body):
            if any(first_line(statement) <= line <= last_line(statement) for line in lines):
                is_cut = True
                if not _cut(statement, lines):
                    body.remove(statement)
    return is_cut
