"""Keeping what an agent added to a user's file, and undoing everything else."""

import ast
import copy
import unittest
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from platform import python_version

from scate.supervisor.python.edit.names import (
    EXITS,
    Import,
    alias_name,
    alias_origin,
    assignment,
    bound_names,
    find_changed,
    is_main_guard,
    last_name,
    root_of,
    walk_at_import,
)
from scate.supervisor.python.edit.outline import PytestOutline, is_implicit, name_of
from scate.supervisor.python.edit.salvage import add_dependents, salvage
from scate.supervisor.python.source import (
    BOM,
    DefinitionNode,
    Edit,
    Source,
    compiles,
    find_rows_in_strings,
    flatten,
    indent_of,
    parse,
    split_lines,
    syntax_error,
)

_CHANGED = "Existing code must stay as it is. Add a new test instead."
_DELETED = "Existing code may not be deleted."
_REFORMATTED = "Existing lines must keep their order, formatting and comments."
DEPENDENT = "It needs something that was rejected."


@dataclass(frozen=True)
class Merge:
    """What is left of an edited file."""

    text: str
    undone: tuple[tuple[str, str], ...]
    """The name of each thing that was undone ("" if it has none), and why."""


def keep_additions(original: str, edited: str) -> Merge:
    """Keep the original, line for line, with those of the additions that cannot affect it."""
    if edited == original:
        return Merge(edited, ())
    if (before := parse(original)) is None:
        return Merge(original, (("", "scate cannot parse this file. Write a new test file."),))
    after, undone = keep_readable(edited, original)
    if after is None:
        return Merge(original, tuple(undone))
    merger = _AdditionMerger(before, after)
    undone += merger.undone
    if not merger.undone and merger.is_verbatim():
        return Merge(after.text, tuple(undone))
    text = merger.rebuild()
    if not compiles(text):
        return Merge(original, (*undone, ("", _CHANGED)))
    return Merge(text, tuple(dict.fromkeys(undone)) or (("", _REFORMATTED),))


def keep_readable(text: str, original: str) -> tuple[Source | None, list[tuple[str, str]]]:
    """Cut out syntax errors, since code that is unread must not run, and say what went."""
    reason = f"Python {python_version()} cannot read it. {syntax_error(text)}".strip()
    text, went = salvage(text, original=original) or (text, ())
    source = parse(text)
    return source, [(name, reason) for name in (went if source else [""])]


def _pair_up(old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> dict[ast.stmt, ast.stmt]:
    """Map each statement in `new` that is a version of one in `old` to that one."""
    pairs: dict[ast.stmt, ast.stmt] = {}
    for key in (ast.dump, _identify):
        waiting: dict[str, list[ast.stmt]] = {}
        taken = set(pairs.values())
        for statement in old:
            if statement not in taken:
                waiting.setdefault(key(statement), []).append(statement)
        for statement in new:
            if statement not in pairs and (candidates := waiting.get(key(statement))):
                pairs[statement] = candidates.pop(0)
    return pairs


def _identify(statement: ast.stmt) -> str:
    if isinstance(statement, ast.ImportFrom):
        return f"from {statement.level} {statement.module}"
    if isinstance(statement, ast.Import):
        return f"import {statement.names[0].name}"
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
        return "docstring"
    name = name_of(statement)
    return f"{isinstance(statement, ast.ClassDef)} {name}" if name else ast.dump(statement)


def _must_come_first(statement: ast.stmt) -> bool:
    return _identify(statement) in ("docstring", "from 0 __future__")


@dataclass(frozen=True)
class _Addition:
    statement: ast.stmt
    name: str
    siblings: list[ast.stmt]
    body: list[ast.stmt]
    """The original's statements among which it goes."""
    place: int
    """How many of them come before it."""


class _AdditionMerger:
    """Compares a file with its edited version, and rebuilds it with the harmless additions."""

    def __init__(self, before: Source, after: Source) -> None:
        self.before, self.after = before, after
        self.outline = PytestOutline(after.tree)
        self.rules = _AdditionRules(PytestOutline(before.tree), self.outline)
        self.undone: list[tuple[str, str]] = []
        self.additions: list[_Addition] = []
        self.refused: set[ast.AST] = set()
        self.grown: dict[ast.stmt, ast.stmt] = {}
        self.moved = False
        self._compare(before.tree.body, after.tree.body, None, "")
        if self.refused:
            self._refuse_dependents()

    def _compare(
        self, old: list[ast.stmt], new: list[ast.stmt], owner: ast.ClassDef | None, prefix: str
    ) -> None:
        pairs, place = _pair_up(old, new), 0
        preamble = len(list(takewhile(_must_come_first, old)))
        for statement in new:
            name = prefix + name_of(statement) if name_of(statement) else ""
            if (earlier := pairs.get(statement)) is None:
                self.moved |= place < preamble
                self._add(_Addition(statement, name, new, old, max(place, preamble)), owner)
                continue
            self.moved |= old.index(earlier) < place
            place = max(place, old.index(earlier) + 1)
            if ast.dump(earlier) == ast.dump(statement):
                self.moved |= self._read_text(self.before, earlier) != self._read_text(
                    self.after, statement
                )
            elif isinstance(earlier, ast.ClassDef) and isinstance(statement, ast.ClassDef):
                if _dump_header(earlier) != _dump_header(statement):
                    self.undone.append((name, _CHANGED))
                self._compare(earlier.body, statement.body, earlier, f"{name}::")
            elif isinstance(earlier, Import) and isinstance(statement, Import) and not owner:
                self._grow(earlier, _Addition(statement, name, new, old, place))
            else:
                self.undone.append((name, _CHANGED))
        for earlier in (statement for statement in old if statement not in pairs.values()):
            self.undone.append((prefix + name_of(earlier) if name_of(earlier) else "", _DELETED))

    def _add(self, addition: _Addition, owner: ast.ClassDef | None) -> None:
        statement = addition.statement
        self.additions.append(addition)
        if isinstance(statement, Import) and not owner:
            for alias in statement.names:
                self._refuse(alias, alias_name(alias), self.rules.check_import(statement, alias))
        elif not owner:
            self._refuse(statement, addition.name, self.rules.check_statement(statement))
        elif self.before.stands_alone(owner.body[0]):
            self._refuse(statement, addition.name, self.rules.check_member(statement, owner))
        else:
            self._refuse(statement, addition.name, _CHANGED)

    def _grow(self, earlier: Import, addition: _Addition) -> None:
        """Keep an import that only gained harmless names, or give them a line of their own."""
        statement = addition.statement
        assert isinstance(statement, Import)
        self._add(addition, None)
        had = set(map(ast.dump, earlier.names))
        has = set(map(ast.dump, statement.names))
        if not had <= has:
            self.undone.append(("", _CHANGED))
        alone = self.before.stands_alone(earlier) and self.after.stands_alone(statement)
        if had < has and alone and self.refused.isdisjoint(statement.names):
            self.grown[earlier] = self.additions.pop().statement
        else:
            self.moved = True
            self.refused.update(alias for alias in statement.names if ast.dump(alias) in had)

    def _refuse(self, node: ast.AST, name: str, reason: str) -> None:
        if reason:
            self.refused.add(node)
            self.undone.append((name, reason))

    def _refuse_dependents(self) -> None:
        lost = [node for node in self.refused if not bound_names([node]) & self.rules.taken]
        doomed = add_dependents(self.outline, lost)
        for addition in self.additions:
            statement = addition.statement
            if statement in doomed and statement not in self.refused:
                self._refuse(statement, addition.name, DEPENDENT)

    def is_verbatim(self) -> bool:
        """Whether the edited text has every line of the original, grown imports aside."""
        grown = {row for statement in self.grown for row in self.before.rows(statement)}
        remaining = iter(self.after.lines)
        same_start = self.before.text.startswith(BOM) == self.after.text.startswith(BOM)
        return (same_start and not self.moved) and all(
            any(line in (other, other.rstrip("\r\n")) for other in remaining)
            for row, line in enumerate(self.before.lines)
            if row not in grown
        )

    def rebuild(self) -> str:
        source = self.before
        edits = [edit for addition in self.additions for edit in self._insert(addition)]
        for earlier, statement in self.grown.items():
            text = "".join(self._fix_newlines(split_lines(self.after.segment(statement))))
            edits.append(Edit(source.start(earlier), source.end(earlier), text.rstrip()))
        end = len(source.text)
        unfinished = source.lines and not source.lines[-1].endswith(("\r", "\n"))
        if unfinished and any(edit.start == end for edit in edits):
            edits.insert(0, Edit(end, end, source.newline))
        return source.edit(edits)

    def _insert(self, addition: _Addition) -> Iterator[Edit]:
        statement, body = addition.statement, addition.body
        if statement in self.refused or not (code := self._indent(addition)):
            return
        index = addition.siblings.index(statement)
        first = self.after.rows(statement).start
        above = self.after.rows(addition.siblings[index - 1]).stop if index else first
        known = {line.strip() for line in self.before.lines} - {""}
        lead = [line for line in self.after.lines[above:first] if line.strip() not in known]
        if addition.place:
            row = self.before.rows(body[addition.place - 1]).stop
        else:
            row = self.before.rows(body[0]).start if body else len(self.before.lines)
            last = addition.siblings[-1] is statement or not body
            code += ["\n"] * (isinstance(statement, DefinitionNode) and not last)
        offset = self.before.starts[row]
        yield Edit(offset, offset, "".join(self._fix_newlines(lead + code)))

    def _indent(self, addition: _Addition) -> list[str]:
        """Indent an addition's lines like the statements that it joins."""
        statement, body = addition.statement, addition.body
        indent = indent_of(self.before.lines[self.before.rows(body[0]).start]) if body else ""
        if isinstance(statement, Import) and not self.refused.isdisjoint(statement.names):
            rest = copy.copy(statement)
            rest.names = [alias for alias in statement.names if alias not in self.refused]
            return [ast.unparse(rest)] if rest.names else []
        if not self.after.stands_alone(statement):
            return split_lines(indent + self.after.segment(statement))
        rows = self.after.rows(statement)
        written = indent_of(self.after.lines[rows.start])
        in_strings = find_rows_in_strings(statement)
        return [
            line
            if row in in_strings or not line.strip() or not line.startswith(written)
            else indent + line.removeprefix(written)
            for row, line in zip(rows, self.after.lines[rows.start : rows.stop], strict=True)
        ]

    def _fix_newlines(self, lines: list[str]) -> list[str]:
        return [line.rstrip("\r\n") + self.before.newline for line in lines]

    @staticmethod
    def _read_text(source: Source, statement: ast.stmt) -> str:
        return source.block(source.rows(statement)).rstrip("\r\n")


def _dump_header(node: ast.ClassDef) -> list[str]:
    return [ast.dump(part) for part in ast.iter_child_nodes(node) if not isinstance(part, ast.stmt)]


_SKIPS = frozenset({"pytest.skip", "pytest.importorskip", "pytest.xfail", "pytest.fail"})
# The gate on hooks looks into these two.
_SET_UP_HOOKS = frozenset({"pytest_configure", "pytest_addoption"})
_OWN_FILE = "Put it in a new test file."


class _AdditionRules:
    """Whether an addition could change what the user's tests do. Each check gives why, or ""."""

    def __init__(self, original: PytestOutline, edited: PytestOutline) -> None:
        self.original = original
        self.edited = edited
        self.taken = bound_names(original.tree.body) | original.uses(original.tree)
        self.taken |= {original.fixture_name(node) for _, node in original.named} - {""}
        nodes = list(ast.walk(original.tree))
        self.attributes = {
            node.attr
            for node in nodes
            if isinstance(node, ast.Attribute)
            and last_name(node.value) in {"self", "cls", *original.names.definitions}
        }
        self.annotated = any(getattr(n, "annotation", getattr(n, "returns", None)) for n in nodes)
        self.imported = {
            (alias_name(alias), alias_origin(node, alias))
            for node in flatten(original.tree.body)
            if isinstance(node, Import)
            for alias in node.names
        }
        new = _find_own_objects(edited.tree) | edited.names.definitions.keys()
        self.own = new - self.taken

    def check_import(self, statement: Import, alias: ast.alias) -> str:
        name, origin = alias_name(alias), alias_origin(statement, alias)
        if (name, origin) in self.imported:
            return ""
        if name == "*":
            return "A `*` import can replace names that existing tests use. Import them by name."
        if origin.startswith("__future__.") and self.annotated:
            return f"A `__future__` import changes the existing code. {_OWN_FILE}"
        return self._check_names({name})

    def check_statement(self, statement: ast.stmt) -> str:
        inside = list(flatten([statement]))
        if is_main_guard(statement) and not getattr(statement, "orelse", None):
            return ""
        imports = [(node, a) for node in inside if isinstance(node, Import) for a in node.names]
        names = bound_names([statement]) - {
            alias_name(alias) for node, alias in imports if not self.check_import(node, alias)
        }
        return (
            next(filter(None, (self.check_import(node, alias) for node, alias in imports)), "")
            or self._check_fixtures(inside)
            or self._check_names(names)
            or self._check_effects(statement)
        )

    def check_member(self, statement: ast.stmt, owner: ast.ClassDef) -> str:
        """Check a new statement in one of the original's classes."""
        if isinstance(statement, ast.Pass):
            return ""
        if not self.original.holds_tests(owner):
            return f"Existing tests may rely on `{owner.name}` as it is. Subclass it."
        inherits = set(self.original.foreign_bases(owner)) - {"unittest.TestCase"}
        for name in sorted(bound_names([statement])):
            if (
                is_implicit(name)
                or hasattr(unittest.TestCase, name)
                or name in self.attributes
                or self._is_inherited_or_read(owner, name)
                or (inherits and not isinstance(statement, DefinitionNode))
            ):
                return f"`{name}` could change this class's existing tests. Use a new class."
        return self._check_fixtures(list(flatten([statement]))) or self._check_effects(statement)

    def _is_inherited_or_read(self, owner: ast.ClassDef, name: str) -> bool:
        lineages = [self.original.lineage(node) for node in self.original.classes]
        family = {scope for lineage in lineages if owner in lineage for scope in lineage}
        heirs = {lineage[0] for lineage in lineages if owner in lineage[1:]}
        shadows = any(name in bound_names(scope.body) for scope in family - heirs)
        # Decorators and attributes look names up in the class before the module.
        direct = (
            part for member in owner.body for part in walk_at_import(member, self.original.names)
        )
        return shadows or any(isinstance(p, ast.Name) and p.id == name for p in direct)

    def _check_names(self, names: set[str]) -> str:
        for name in sorted(names):
            if name in self.taken:
                return f"The existing code already defines or uses `{name}`. Choose another name."
            if is_implicit(name) and name not in _SET_UP_HOOKS:
                return f"`{name}` would reach the existing tests. {_OWN_FILE}"
        return ""

    def _check_fixtures(self, statements: list[ast.stmt]) -> str:
        if any(map(self.edited.is_autouse, statements)):
            return "An autouse fixture would reach the existing tests. Request it by name."
        return self._check_names({self.edited.fixture_name(node) for node in statements} - {""})

    def _check_effects(self, statement: ast.stmt) -> str:
        for node in walk_at_import(statement, self.edited.names):
            if self._has_effect(node):
                return (
                    "It changes or skips things when the file is imported, which reaches the "
                    "existing tests. Do that in a fixture that only the new tests request."
                )
        return ""

    def _has_effect(self, node: ast.AST) -> bool:
        names = self.edited.names
        if changed := find_changed(node, names):
            return changed != "sys.path" and changed.partition(".")[0] not in self.own
        match node:
            case ast.Global():
                return bool(self.taken.intersection(node.names))
            case ast.Raise(exc=ast.expr() as error):
                return names.callee(error).endswith(("SkipTest", "SystemExit", "skip.Exception"))
            case ast.Call():
                callee = names.callee(node)
                return callee in _SKIPS | EXITS | {"exec"} or last_name(node.func) == "register"
            case ast.Expr(value=ast.Call() as call):
                # A call whose result is dropped is made for its effect.
                return last_name(root_of(call)) not in self.own
            case ast.FunctionDef(decorator_list=marks) | ast.ClassDef(decorator_list=marks):
                # `@app.route(...)` adds to an object that the existing tests use.
                owners = {names.callee(mark).rpartition(".")[0] for mark in marks}
                return not owners.isdisjoint(self.original.names.values)
        return False


def _find_own_objects(tree: ast.Module) -> set[str]:
    """Find the names that are assigned something other than what another name holds."""
    pairs = filter(None, map(assignment, ast.walk(tree)))
    aliases = ast.Name | ast.Attribute | ast.Subscript
    return {name for name, value in pairs if not isinstance(value, aliases)}
