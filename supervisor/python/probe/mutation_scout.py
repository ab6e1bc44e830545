"""Finds out, in one unmutated run, which tests each mutant could affect."""

from __future__ import annotations

import ast
import atexit
import builtins
import mmap
import sys
from _lsprof import Profiler
from bisect import bisect_left
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from .mutation_constants import find_constants, watch_module
from .mutation_infection import Infection
from .mutation_swap import LiveCode

MARK, MARKS, CHECK, TYPE = "_scate_mark", "_scate_marks", "_scate_check", "_scate_type"
FLAGS = ("loaded", "blind", "elsewhere")
"""The target was imported; part of it was compiled anew; another process or thread took part."""
UNREAD = 2
"""The mark of a site in a constant that has been worked out, and that nothing has read."""
STARTS = ("os.fork", "os.forkpty", "_thread.start_new_thread", "_thread.start_joinable_thread")
ANNOTATIONS = ("annotation", "returns")
Function = (ast.FunctionDef, ast.AsyncFunctionDef)


class Scout:
    """Marks sites in a mapped file, so that forks and child interpreters mark them too."""

    def __init__(self, sites: list[dict[str, Any]], note: str, is_child: bool = False) -> None:
        self._sites = sites
        self._loaded: list[CodeType] = []
        self._defaults: dict[tuple[str, int], list[int]] = {}
        self._size = len(sites) + len(FLAGS)
        with open(note + ".marks", "r+b" if is_child else "w+b") as file:
            file.truncate(self._size)
            self._marks = mmap.mmap(file.fileno(), self._size)
        self._infection = Infection(self._marks)
        vars(builtins).update({MARK: self._marks.__setitem__, MARKS: self._marks, TYPE: type})
        vars(builtins)[CHECK] = self._infection.check
        sys.addaudithook(self._hear)

    def instrument(self, loader: SourceFileLoader) -> CodeType:
        path, module = loader.path, sys.modules.get(loader.name)
        tree = ast.parse(loader.get_data(path))
        marker = _Marker(self._sites, self._infection)
        is_watchable = type(module) is ModuleType and vars(module).get("__file__") == path
        constants = marker.defer_to_reads(tree) if is_watchable else {}
        marker.visit(tree)
        for number in marker.list_unmarked():  # these may matter anywhere
            self._marks[number] = 1

        def mark_read(name: str) -> None:
            for number in constants[name]:
                self._marks[number] = 1

        if module and constants:
            watch_module(module, list(constants), mark_read)
        self._defaults.update({(path, line): found for line, found in marker.defaults.items()})
        self._loaded.append(compile(tree, path, "exec", dont_inherit=True))
        self.flag("loaded")
        return self._loaded[-1]

    def look_for_rewriting(self) -> None:
        """Flag a function that a decorator has compiled anew from its source, without the marks."""
        if self._loaded and LiveCode(self._loaded).rewritten:
            self.flag("blind")

    def flag(self, name: str) -> None:
        self._marks[len(self._sites) + FLAGS.index(name)] = 1

    def take(self) -> dict[str, Any]:
        """The flags, and the sites at which a mutant would have differed, since the last call."""
        marks = self._marks[:]
        self._marks[:] = bytes(self._size)
        self._infection.start_afresh()
        found: dict[str, Any] = dict(zip(FLAGS, marks[len(self._sites) :]))
        found["hits"] = [number for number, mark in enumerate(marks[: -len(FLAGS)]) if mark]
        found["unread"] = [number for number in found["hits"] if marks[number] == UNREAD]
        return found

    def _hear(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "object.__getattr__" and args[1] in ("__defaults__", "__kwdefaults__"):
            code = args[0].__code__
            for number in self._defaults.get((code.co_filename, code.co_firstlineno), ()):
                self._marks[number] = 1
        elif event in STARTS:
            self.flag("elsewhere")


def list_calls(run: Callable[[], str], root: str) -> tuple[str, list[str] | None]:
    """Run a test, and list the functions under `root` that this thread enters, if that can be."""
    profiler = Profiler(subcalls=False, builtins=False)
    try:
        profiler.enable()
    except ValueError:  # the project has a profiler running
        return run(), None
    outcome = run()
    was_replaced = sys.version_info < (3, 12) and id(sys.getprofile()) != id(profiler)
    profiler.disable()
    codes = (entry.code for entry in profiler.getstats())
    names = [
        f"{code.co_filename[len(root) :]}::{getattr(code, 'co_qualname', code.co_name)}"
        for code in codes
        if not isinstance(code, str) and code.co_filename.startswith(root)
    ]
    return outcome, None if was_replaced else names


def scout_child(sites: list[dict[str, Any]], note: str) -> Callable[[SourceFileLoader], CodeType]:
    """Scout in a child interpreter, and return what loads the target there."""
    scout = Scout(sites, note, is_child=True)
    scout.flag("elsewhere")
    atexit.register(scout.look_for_rewriting)
    return scout.instrument


class _Marker(ast.NodeTransformer):
    """Puts a mark before each site. The code that follows runs in its own frame, as it did."""

    def __init__(self, sites: list[dict[str, Any]], infection: Infection) -> None:
        self.defaults: dict[int, list[int]] = {}
        """By its first line, the sites that are a function's default values."""
        self._sites, self._infection = sites, infection
        self._lines = sorted(site["node"][0] for site in sites)
        self._numbers: dict[tuple[Any, ...], list[int]] = {}
        for number, site in enumerate(sites):
            self._numbers.setdefault((*site["node"], site["statement"]), []).append(number)
        self._above: list[ast.AST] = []
        self._deferred: set[int] = set()
        self._reads: dict[ast.AST, list[int]] = {}

    def list_unmarked(self) -> list[int]:
        left = (*self._numbers.values(), *self._reads.values())
        return [number for numbers in left for number in numbers]

    def defer_to_reads(self, tree: ast.Module) -> dict[str, list[int]]:
        """Have the sites in each constant marked where it is read, and return them by its name."""
        found = {}
        for name, (value, reads) in find_constants(tree).items():
            parts = (part for part in ast.walk(value) if isinstance(part, ast.expr))
            if numbers := [n for part in parts for n in self._numbers.get(_place_of(part), ())]:
                found[name] = numbers
                self._deferred.update(numbers)
                self._reads.update(dict.fromkeys(reads, numbers))
        self._lines = sorted({*self._lines, *(_place_of(read)[0] for read in self._reads)})
        return found

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.stmt) and not self._holds_a_site(node):
            return node
        if type(node).__name__ in ("MatchValue", "MatchMapping", "MatchClass"):
            return node  # a pattern may hold only literals and names
        if self._above and any(node is getattr(self._above[-1], each, 0) for each in ANNOTATIONS):
            return node  # it may be kept as text
        if not isinstance(node, (ast.expr, ast.stmt)):
            return self._visit_below(node)
        # Before its parts are marked, for these read them.
        is_outermost = isinstance(node, Function) and not self._is_in_function()
        entry = self._mark_defaults(node) if is_outermost else []  # type: ignore[arg-type]
        parts = (node, *_list_compared(node))
        marks = [self._make_mark(n, node, part) for part in parts for n in self._claim(part)]
        marks += [_parse(f"{MARK}({number}, 1)", node) for number in self._reads.pop(node, ())]
        if not isinstance(node, ast.JoinedStr):
            self._visit_below(node)
        if isinstance(node, Function):
            start = int(ast.get_docstring(node, clean=False) is not None)
            node.body[start:start] = entry
        if isinstance(node, ast.stmt):
            return [*(ast.copy_location(ast.Expr(mark), node) for mark in marks), node]
        return ast.copy_location(ast.BoolOp(ast.Or(), [*marks, node]), node) if marks else node

    def _visit_below(self, node: ast.AST) -> ast.AST:
        self._above.append(node)
        self.generic_visit(node)
        return self._above.pop()

    def _holds_a_site(self, node: ast.stmt) -> bool:
        index = bisect_left(self._lines, _first_line(node))
        return index < len(self._lines) and self._lines[index] <= (node.end_lineno or 0)

    def _is_in_function(self) -> bool:
        return any(isinstance(node, (*Function, ast.Lambda)) for node in self._above)

    def _claim(self, node: ast.expr | ast.stmt) -> list[int]:
        return self._numbers.pop(_place_of(node), [])

    def _make_mark(self, number: int, node: ast.expr | ast.stmt, part: ast.AST) -> ast.expr:
        """An expression, always None, that marks a site if mutating `part` would change `node`."""
        if number in self._deferred:
            return _parse(f"None if {MARKS}[{number}] else {MARK}({number}, {UNREAD})", node)
        change = part, self._sites[number]["replacement"]
        if self._is_in_function() and self._infection.watch(number, node, change, self._above):
            return _parse(f"None if {MARKS}[{number}] else {CHECK}({number})", node)
        return _parse(f"{MARK}({number}, 1)", node)

    def _mark_defaults(self, node: ast.FunctionDef) -> list[ast.stmt]:
        """Mark constant defaults, which matter only to a call that gets them, or to a look-up."""
        args, entry = node.args, []
        named = zip(reversed(args.posonlyargs + args.args), reversed(args.defaults))
        for arg, default in (*named, *zip(args.kwonlyargs, args.kw_defaults)):
            if not isinstance(default, ast.Constant):
                continue
            for number in self._claim(default):
                self.defaults.setdefault(_first_line(node), []).append(number)
                name, value = arg.arg, repr(default.value)
                test = f"{TYPE}({name}) is {TYPE}({value}) and {name} == {value}"
                mark = _parse(f"{test} and {MARK}({number}, 1)", node.body[0])
                entry.append(ast.copy_location(ast.Expr(mark), node.body[0]))
        return list(entry)


def _place_of(node: Any) -> tuple[Any, ...]:
    span = node.lineno, node.col_offset, node.end_lineno, node.end_col_offset
    return *span, isinstance(node, ast.stmt)


def _list_compared(node: ast.AST) -> list[ast.Constant]:
    """List a comparison's constants, which matter only if it comes out otherwise."""
    sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
    items = (item for side in sides for item in getattr(side, "elts", [side]))
    return [item for item in items if isinstance(item, ast.Constant)]


def _first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def _parse(text: str, place: ast.AST) -> ast.expr:
    expression = ast.parse(text, mode="eval").body
    for node in ast.walk(expression):
        ast.copy_location(node, place)
    return expression
