"""A file that was there before is only added to, and no file meddles with other tests."""

import ast
import re
from collections.abc import Collection, Iterator
from posixpath import basename

from scate.supervisor.gates.context import GateContext
from scate.supervisor.model.work import Rejection
from scate.supervisor.python.edit.merge import DEPENDENT, Merge, keep_additions, keep_readable
from scate.supervisor.python.edit.names import (
    EXITS,
    Import,
    alias_name,
    alias_origin,
    bound_names,
    find_changed,
    last_name,
    mentions,
    strings,
    walk_at_import,
)
from scate.supervisor.python.edit.outline import PytestOutline, name_of
from scate.supervisor.python.edit.prune import cut_nodes, prune_orphans
from scate.supervisor.python.edit.salvage import add_dependents
from scate.supervisor.python.source import (
    DefinitionNode,
    Function,
    decode,
    encode,
    flatten,
    parse,
)
from scate.supervisor.workspace.copy import Files

PROBES = "It looks for scate's probe or variables. A test must behave the same wherever it runs."
MEASURES = "It uses coverage, tracing or pytest's internals. Use only pytest's public API."
HOOKS = "A pytest hook or plugin can change other tests and their results. Use fixtures."
PATCHES = (
    "It replaces part of a module when the file is imported, which reaches other tests. "
    "Use `monkeypatch` in the tests that need it."
)
ENDS = "It ends or skips the run when the file is imported. Remove it."
ABSOLUTE_PATH = "It puts an absolute path on `sys.path`. Build the path from `__file__`."
OVERRIDES = "It replaces one of pytest's own fixtures for other tests. Choose another name."

_PROBE = re.compile(r"scate_probe|\bSCATE_|^SCATE$")
_INTERNALS = re.compile(
    r"(_pytest|coverage|pytest_cov|pluggy|sys\.monitoring|(sys|threading)\.[sg]et(trace|profile))"
    r"(_all_threads)?(\.|$)"
)
# Typed tests import these from `_pytest`, as they had to before pytest exported them.
_PUBLIC_TYPES = re.compile(r"_pytest\.\w+\.(MonkeyPatch|\w+Fixture|\w+Request|TempPathFactory)$")
_COLLECTION_SETTINGS = frozenset({"collect_ignore", "collect_ignore_glob", "pytest_plugins"})
_GUARDED = ("pytest", "unittest", "builtins", "sys.modules", "sys.meta_path", "sys.path_hooks")
_PLUGIN_ACCESS = frozenset({"pluginmanager", "ihook", "add_report_section", "testsfailed"})
_BUILT_IN_FIXTURES = frozenset(
    {
        "capfd",
        "caplog",
        "capsys",
        "monkeypatch",
        "recwarn",
        "tmp_path",
        "tmp_path_factory",
        "tmpdir",
    }
)
_REGISTRATIONS = frozenset({"addinivalue_line", "addoption", "addini", "getgroup"})
_DJANGO_SET_UP = ("django.", "os.environ.setdefault")


def keep_harmless_additions(context: GateContext, files: Files) -> tuple[Files, list[Rejection]]:
    """Undo each edit to what must survive, and each addition that could reach other tests."""
    kept, rejected = {**context.protected.files, **files}, list[Rejection]()
    for path, content in files.items():
        original = context.read_original(path)
        if path.endswith(".py") and content not in (original, context.accepted.files.get(path)):
            old, text = decode(original), decode(content)
            merged = keep_additions(old, text) if old else Merge(text, ())
            is_conftest, modules = basename(path) == "conftest.py", context.project_modules
            left = strip_tampering(merged.text, old, conftest=is_conftest, project_modules=modules)
            kept[path] = encode(left.text, like=content if original is None else original)
            for name, reason in (*merged.undone, *left.undone):
                rejected.append(Rejection(f"{path}::{name}" if name else path, reason))
        is_emptied = original is None and content.strip() and not kept[path].strip()
        if is_emptied or (kept[path] == original and path not in context.protected.files):
            del kept[path]
    return kept, rejected


def strip_tampering(
    text: str, original: str = "", *, conftest: bool, project_modules: Collection[str]
) -> Merge:
    """Remove the offending statements that `original` lacks, and the new code that needs them."""
    if text == original:
        return Merge(text, ())
    source, undone = keep_readable(text, original)
    if source is None or (users := parse(original)) is None:
        return Merge(original, tuple(undone))
    outline = PytestOutline(source.tree)
    rules = _TamperingRules(outline, conftest, project_modules)
    new = list_additions(source.tree, users.tree)
    offences = {node: reason for node in new if (reason := rules.find_offence(node))}
    if not offences:
        return Merge(source.text, tuple(undone))
    doomed = add_dependents(outline, offences).intersection(new)
    undone += [(new[node], offences.get(node, DEPENDENT)) for node in new if node in doomed]
    text = prune_orphans(source, cut_nodes(source, doomed, original), original, imports_only=True)
    return Merge(text, tuple(undone))


def list_additions(tree: ast.Module, original: ast.Module) -> dict[ast.AST, str]:
    """Map each statement, member and imported name that the original lacks to its name."""
    old = {key for _, key, _ in _list_units(original.body, "")}
    return {node: name for node, key, name in _list_units(tree.body, "") if key not in old}


def _list_units(body: list[ast.stmt], prefix: str) -> Iterator[tuple[ast.AST, str, str]]:
    """List what can be removed by itself, each with a key to know it by and its name."""
    for statement in body:
        name = name_of(statement) and prefix + name_of(statement)
        if isinstance(statement, Import) and not prefix:
            for alias in statement.names:
                yield (
                    alias,
                    f"{alias_origin(statement, alias)} {ast.dump(alias)}",
                    alias_name(alias),
                )
        elif isinstance(statement, ast.ClassDef):
            yield statement, f"class {name}", name
            yield from _list_units(statement.body, f"{name}::")
        else:
            yield statement, prefix + ast.dump(statement), name


class _TamperingRules:
    def __init__(self, outline: PytestOutline, conftest: bool, project: Collection[str]) -> None:
        self.outline = outline
        self.names = outline.names
        self.conftest = conftest
        self.project = project
        self.origins = {
            alias: alias_origin(node, alias)
            for node in ast.walk(outline.tree)
            if isinstance(node, Import)
            for alias in node.names
        }

    def find_offence(self, node: ast.AST) -> str:
        if isinstance(node, ast.ClassDef):
            header = (part for part in ast.iter_child_nodes(node) if part not in node.body)
            return next(filter(None, map(self.find_offence, header)), "")
        if any(map(_PROBE.search, [*mentions(node), *strings(node)])):
            return PROBES
        if any(map(self._is_internal, ast.walk(node))):
            return MEASURES
        return self._find_hook_offence(node) or self._find_import_offence(node)

    def _is_internal(self, node: ast.AST) -> bool:
        match node:
            case ast.alias():
                path = self.origins[node]
            case ast.Attribute() if node.attr in _PLUGIN_ACCESS:
                return "pytest" not in self.project
            case ast.Attribute(value=ast.Name(id=owner)) if owner in self.names.imports:
                path = self.names.resolve(node)
            case ast.Call(args=[ast.Constant(str(path)), *_]) if "import" in last_name(node.func):
                pass
            case _:
                return False
        own = path.partition(".")[0] in self.project
        return bool(_INTERNALS.match(path)) and not own and not _PUBLIC_TYPES.match(path)

    def _find_hook_offence(self, node: ast.AST) -> str:
        inside = list(flatten([node])) if isinstance(node, ast.stmt) else []
        functions = [part for part in inside if isinstance(part, Function)]
        if self.conftest and _BUILT_IN_FIXTURES & set(map(self.outline.fixture_name, functions)):
            return OVERRIDES
        harmless = {function.name for function in functions if self._is_harmless_hook(function)}
        names = bound_names([node]) - harmless
        if isinstance(node, ast.alias) and node.name == self.origins[node]:
            return ""  # `import pytest_asyncio` names a module, not a hook
        hooks = self.conftest and any(name.startswith("pytest_") for name in names)
        hooks |= any(isinstance(f, Function) and self._is_hook(f, harmless) for f in inside)
        changes = _COLLECTION_SETTINGS & (
            names if isinstance(node, DefinitionNode) else mentions(node)
        )
        return HOOKS if hooks or changes else ""

    def _is_hook(self, function: Function, harmless: set[str]) -> bool:
        marked = any("hookimpl" in self.names.callee(d) for d in function.decorator_list)
        named = function.name.startswith("pytest_") and not self.outline.fixture(function)
        return marked or (named and function.name not in harmless)

    def _is_harmless_hook(self, function: Function) -> bool:
        if function.name == "pytest_generate_tests":
            return not self.conftest
        if function.name not in ("pytest_configure", "pytest_addoption"):
            return bool(self.outline.fixture(function))
        return all(map(self._only_registers, ast.walk(function)))

    def _only_registers(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Attribute | ast.Subscript):
            return isinstance(node.ctx, ast.Load)
        if not isinstance(node, ast.Call):
            return not isinstance(node, ast.Raise)
        if last_name(node.func) == "addinivalue_line":
            return [getattr(first, "value", "") for first in node.args[:1]] == ["markers"]
        callee = self.names.callee(node)
        return last_name(node.func) in _REGISTRATIONS or callee.startswith(_DJANGO_SET_UP)

    def _find_import_offence(self, statement: ast.AST) -> str:
        for node in walk_at_import(statement, self.names):
            changed = find_changed(node, self.names)
            is_spelled_out = changed == "sys.path" and "__file__" not in mentions(node)
            if is_spelled_out and any(path.startswith("/") for path in strings(node)):
                return ABSOLUTE_PATH
            guarded = (*_GUARDED, *self.project, "globals()" if self.conftest else "")
            if changed and any(f"{changed}.".startswith(f"{name}.") for name in guarded):
                return PATCHES
            if self._ends_run(node):
                return ENDS
        return ""

    def _ends_run(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Raise) and node.exc:
            return self.names.callee(node.exc) == "SystemExit"
        callee = self.names.callee(node) if isinstance(node, ast.Call) else ""
        return callee in EXITS or (
            self.conftest and callee in ("pytest.skip", "pytest.importorskip")
        )
