"""Finds out, in one unmutated run, which tests each mutant could affect."""

from __future__ import annotations

import ast
import builtins
import glob
import importlib
import json
import os
import re
import sys
import warnings
from contextlib import suppress
from types import CodeType
from typing import Any

from .mutation_import import was_fetched
from .mutation_swap import LiveCode

HIT = "_scate_hit"

HAS_EFFECTS = ("antigravity", "this", "readline", "rlcompleter", "tkinter", "turtle", "distutils")


class Scout:
    def __init__(self, sites: list[dict[str, Any]], note: str) -> None:
        self.loaded: list[CodeType] = []
        self._sites = sites
        self._note = note
        self._hits: set[int] = set()
        self._forked = False
        setattr(builtins, HIT, self._hits.add)
        os.register_at_fork(before=lambda: setattr(self, "_forked", True))

    def instrument(self, path: str) -> CodeType:
        marker = _Marker(self._sites)
        with open(path, "rb") as file:
            tree = marker.visit(ast.parse(file.read()))
        self._hits.update(marker.unmarked())  # these may matter anywhere
        code = compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)
        self.loaded.append(code)
        return code

    def is_blind(self) -> bool:
        return LiveCode(self.loaded).rewritten

    def take(self) -> tuple[set[int], bool]:
        """Since the last call: the sites that ran, and whether other processes may have run any."""
        hits = self._hits.copy()
        self._hits -= hits
        elsewhere, self._forked = was_fetched(self._note) or self._forked, False
        return hits, elsewhere


class _Marker(ast.NodeTransformer):
    """Calls only C code, so the depth of the stack and what `sys._getframe` sees are unchanged."""

    def __init__(self, sites: list[dict[str, Any]]) -> None:
        self._numbers: dict[tuple[Any, ...], list[int]] = {}
        for number, site in enumerate(sites):
            self._numbers.setdefault((*site["node"], site["statement"]), []).append(number)

    def unmarked(self) -> list[int]:
        return [number for numbers in self._numbers.values() for number in numbers]

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.JoinedStr):
            return self._mark(node)
        if type(node).__name__ in ("MatchValue", "MatchMapping"):
            return node  # a pattern may hold only literals
        self.generic_visit(node)
        return self._mark(node) if isinstance(node, (ast.expr, ast.stmt)) else node

    def _mark(self, node: ast.expr | ast.stmt) -> Any:
        span = node.lineno, node.col_offset, node.end_lineno, node.end_col_offset
        numbers = self._numbers.pop((*span, isinstance(node, ast.stmt)), None)
        if not numbers:
            return node
        hits: list[ast.expr] = [
            ast.Call(ast.Name(HIT, ast.Load()), [ast.Constant(number)], []) for number in numbers
        ]
        if isinstance(node, ast.stmt):
            return [*(ast.copy_location(ast.Expr(hit), node) for hit in hits), node]
        return ast.copy_location(ast.BoolOp(ast.Or(), [*hits, node]), node)


def note_primers(folder: str, known_modules: set[str]) -> None:
    """Note the patterns and standard modules that the tests asked for.

    Every fork would load them again, which can be most of a short test's time, and no test can tell
    that the warm server has done so early.
    """
    standard = set(getattr(sys, "stdlib_module_names", ())) - set(HAS_EFFECTS)
    library = os.path.dirname(os.__file__)
    modules = [
        name
        for name, module in list(sys.modules.items())
        if name not in known_modules
        and name.partition(".")[0] in standard
        and str(getattr(module, "__file__", "")).startswith(library)
    ]
    patterns = [key[1:] for key in list(getattr(re, "_cache", ())) if key[0] is str]
    with open(os.path.join(folder, "primers.json"), "w") as file:
        json.dump([modules, patterns], file)


def load_primers(folder: str) -> None:
    """Load what every worker has noted, for each has scouted only a share of the tests."""
    for name in glob.glob(os.path.join(glob.escape(os.path.dirname(folder)), "*", "primers.json")):
        with open(name) as file, warnings.catch_warnings(), suppress(ValueError):
            warnings.simplefilter("error")  # whatever warns is left for the test to meet
            modules, patterns = json.load(file)
            for module in modules:
                with suppress(Exception):
                    importlib.import_module(module)
            for pattern, flags in patterns:
                with suppress(Exception):
                    re.compile(pattern, flags)
