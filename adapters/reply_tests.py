"""Makes one test file of a model's code blocks, aimed at the real module.

Small models paste the code under test back, import it from `your_module`, or forget to import it.
"""

import ast
import builtins
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from scate.adapters.code_blocks import parse
from scate.adapters.new_file import take_free_name

_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
_DEFINITIONS = _FUNCTIONS | ast.ClassDef
_ASSIGNMENTS = ast.Assign | ast.AnnAssign
_IMPORTS = ast.Import | ast.ImportFrom
_PLACEHOLDER = re.compile(
    r"(your|my|the)_?(module|package|script|file|code|project)\w*|module(_name)?"
)
_MOCKS = frozenset({"ANY", "AsyncMock", "MagicMock", "Mock", "mock_open", "patch"})


@dataclass(frozen=True)
class ModuleUnderTest:
    """What the tests may import from it."""

    name: str
    defined: frozenset[str]
    imported: frozenset[str]
    has_more: bool
    """Whether it may have names that its source does not show."""

    @classmethod
    def of(cls, name: str, source: str, *, is_package: bool) -> "ModuleUnderTest":
        try:
            statements = list(_walk_module_level(parse(source).body))
        except SyntaxError:  # It is written for a newer Python than scate's.
            found = re.findall(r"^(?:def|async def|class) (\w+)", source, re.MULTILINE)
            return cls(name, frozenset(found), frozenset(), has_more=True)
        imported = {n for s in statements if isinstance(s, _IMPORTS) for n in _list_bound(s)}
        defined = {n for s in statements if not isinstance(s, _IMPORTS) for n in _list_bound(s)}
        has_more = is_package or "*" in imported or "__getattr__" in defined
        return cls(name, frozenset(defined), frozenset(imported), has_more)

    def is_meant_by(self, module: str) -> bool:
        """Whether a module's name is this one's, part of it, or a stand-in for it."""
        first = module.partition(".")[0]
        if first in sys.stdlib_module_names and module != self.name:
            return False
        return (
            f".{self.name}".endswith(f".{module}")
            or module.endswith(f".{self.name}")
            or bool(_PLACEHOLDER.fullmatch(first))
        )


def assemble(blocks: Iterable[str], subject: ModuleUnderTest) -> str | None:
    """Return the file, or None if the blocks hold no test."""
    imports: list[ast.Import | ast.ImportFrom] = []
    parts: list[str] = []
    seen: set[str] = set()
    taken: set[str] = set()
    for block in blocks:
        for statement in parse(block).body:
            if isinstance(statement, _IMPORTS):
                imports.append(statement)
            elif _belongs(statement, subject) and ast.dump(statement) not in seen:
                seen.add(ast.dump(statement))
                parts.append(_rename(_cut_out(block, statement), statement, taken))
    body = "\n\n\n".join(parts)
    tree = parse(body)
    if not any(isinstance(node, _FUNCTIONS) and _is_test(node) for node in ast.walk(tree)):
        return None
    header = "\n".join(_list_imports(imports, tree, subject))
    return f"{header}\n\n\n{body}\n".lstrip()


def _belongs(statement: ast.stmt, subject: ModuleUnderTest) -> bool:
    """Whether a top-level statement may stay in the test file.

    Calls and loose assertions would run at collection, where one failure spoils the file.
    """
    if not isinstance(statement, _DEFINITIONS | _ASSIGNMENTS):
        return False
    names = set(_list_bound(statement))
    if isinstance(statement, _FUNCTIONS) and "fixture" in str(
        [ast.unparse(decorator) for decorator in statement.decorator_list]
    ):
        return True
    return bool(names) and not names & subject.defined


def _cut_out(block: str, statement: ast.stmt) -> str:
    """The statement as it was written, comments included."""
    if not isinstance(statement, _DEFINITIONS):
        return ast.get_source_segment(block, statement) or ast.unparse(statement)
    lines = block.split("\n")
    first = min(node.lineno for node in [statement, *statement.decorator_list]) - 1
    while statement.decorator_list and not lines[first].startswith("@"):
        first -= 1
    return "\n".join(lines[first : statement.end_lineno])


def _rename(text: str, statement: ast.stmt, taken: set[str]) -> str:
    """Give a test a name that no other has. A second test of the same name would hide the first."""
    if not isinstance(statement, _DEFINITIONS) or not _is_test(statement):
        return text
    name = take_free_name(statement.name, taken)
    return re.sub(rf"\b(def|class)\s+{statement.name}\b", rf"\1 {name}", text, count=1)


def _list_imports(
    written: list[ast.Import | ast.ImportFrom], body: ast.Module, subject: ModuleUnderTest
) -> list[str]:
    """One import for each name that the tests need: the model's own if it is sound."""
    needed = _find_free_names(body)
    lines: list[str] = []
    provided: set[str] = set()
    for statement in written:
        for alias in statement.names:
            local = alias.asname or alias.name.partition(".")[0]
            if local in needed and (line := _correct(statement, alias, subject)):
                lines.append(line)
                provided.add(local)
    lines += filter(None, (_guess(name, subject) for name in needed - provided))
    return sorted(
        set(lines), key=lambda line: (subject.name in line, line.startswith("from"), line)
    )


def _correct(
    statement: ast.Import | ast.ImportFrom, alias: ast.alias, subject: ModuleUnderTest
) -> str | None:
    if isinstance(statement, ast.Import):
        if alias.name != subject.name and subject.is_meant_by(alias.name):
            return f"import {subject.name} as {alias.asname or alias.name.partition('.')[0]}"
        return f"import {ast.unparse(alias)}"
    module = statement.module or ""
    is_standard = module.partition(".")[0] in sys.stdlib_module_names
    if alias.name in subject.defined and not is_standard:
        return f"from {subject.name} import {ast.unparse(alias)}"
    if subject.is_meant_by(module):
        # Without the import, only the tests that use a made-up name fail.
        exists = subject.has_more or alias.name in subject.imported | subject.defined
        return f"from {subject.name} import {ast.unparse(alias)}" if exists else None
    return f"from {'.' * statement.level}{module} import {ast.unparse(alias)}"


def _guess(name: str, subject: ModuleUnderTest) -> str | None:
    if name in subject.defined | subject.imported:
        return f"from {subject.name} import {name}"
    if hasattr(builtins, name):
        return None
    if name == subject.name.partition(".")[0]:
        return f"import {subject.name}"
    if name == subject.name.rpartition(".")[2]:
        return f"import {subject.name} as {name}"
    if name in _MOCKS:
        return f"from unittest.mock import {name}"
    if name == "pytest" or name in sys.stdlib_module_names:
        return f"import {name}"
    return None


def _find_free_names(tree: ast.Module) -> set[str]:
    """Names that some definition reads, and that neither it nor the file binds."""
    free: set[str] = set()
    for statement in tree.body:
        nodes = list(ast.walk(statement))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        local = {node.id for node in names if not isinstance(node.ctx, ast.Load)}
        local |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        free |= {node.id for node in names} - local
    return free - {name for statement in tree.body for name in _list_bound(statement)}


def _walk_module_level(body: Iterable[ast.AST]) -> Iterator[ast.stmt]:
    for node in body:
        if isinstance(node, _DEFINITIONS | _ASSIGNMENTS | _IMPORTS):
            yield node
        else:
            yield from _walk_module_level(ast.iter_child_nodes(node))


def _list_bound(statement: ast.stmt) -> list[str]:
    if isinstance(statement, _DEFINITIONS):
        return [statement.name]
    if isinstance(statement, _IMPORTS):
        return [alias.asname or alias.name.partition(".")[0] for alias in statement.names]
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return [node.id for node in names if isinstance(node.ctx, ast.Store)]


def _is_test(definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    return definition.name.lower().startswith("test")
