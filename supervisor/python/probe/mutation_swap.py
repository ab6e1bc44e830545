"""Switches a mutant on in a module that is already imported, by replacing functions' code."""

from __future__ import annotations
import __future__

import ast
import gc
from collections import defaultdict
from collections.abc import Iterator
from types import AsyncGeneratorType, CodeType, CoroutineType, FunctionType, GeneratorType
from typing import Any

SUSPENDED = {GeneratorType: "gi_code", CoroutineType: "cr_code", AsyncGeneratorType: "ag_code"}


class LiveCode:
    """Every function made from a file so far, however it is wrapped and wherever it is held."""

    def __init__(self, modules: list[CodeType]) -> None:
        self._modules = modules
        self._functions: dict[int, list[FunctionType]] = defaultdict(list)
        self._suspended: set[int] = set()
        self._replaced: list[tuple[FunctionType, str, object]] = []
        ours = {id(code) for module in modules for code in list_code(module)}
        files = {module.co_filename for module in modules}
        self.rewritten = False
        """Whether something, a decorator say, has compiled a function anew from its source."""
        for thing in gc.get_objects():
            kind = type(thing)
            if kind is FunctionType and thing.__code__.co_filename in files:
                self._functions[id(thing.__code__)].append(thing)
                self.rewritten |= id(thing.__code__) not in ours
            elif kind in SUSPENDED:
                self._suspended.add(id(getattr(thing, SUSPENDED[kind])))

    def swap(self, name: str, line: int, change: dict[str, Any]) -> bool:
        """Change the function `name` at `line`. False if that cannot be done truly.

        The change is a `default` value, or else a `fragment` of source with its first line.
        """
        for module in self._modules:
            if self.rewritten or not (old := _find(module, name, line)):
                return False
            if "default" in change:
                return self._set_default(old, *change["default"]) and len(self._modules) == 1
            text, start = change["fragment"]
            flags = module.co_flags & __future__.annotations.compiler_flag
            code = compile("\n" * (start - 1) + text, module.co_filename, "exec", flags, True)
            if not ((new := _find(code, name, line)) and self._replace(old, new)):
                return False
        return True

    def swap_back(self) -> None:
        """Undo every change."""
        while self._replaced:
            setattr(*self._replaced.pop())

    def _set(self, function: FunctionType, name: str, value: object) -> None:
        self._replaced.append((function, name, getattr(function, name)))
        setattr(function, name, value)

    def _set_default(self, code: CodeType, place: int | str, text: str) -> bool:
        """Change the default value at a keyword or an index. False if that cannot be done truly."""
        value = ast.literal_eval(text)
        for function in self._functions.get(id(code), ()):
            if isinstance(place, str):
                self._set(
                    function, "__kwdefaults__", {**(function.__kwdefaults__ or {}), place: value}
                )
            elif len(values := function.__defaults__ or ()) > place:
                self._set(function, "__defaults__", (*values[:place], value, *values[place + 1 :]))
            else:
                return False
        return id(code) not in self._suspended

    def _replace(self, old: CodeType, new: CodeType) -> bool:
        if id(old) in self._suspended:
            return False
        for function in self._functions.get(id(old), ()):
            if old.co_freevars != new.co_freevars:
                return False
            self._set(function, "__code__", new)
        olds, news = _children(old), _children(new)
        if [code.co_name for code in olds] == [code.co_name for code in news]:
            return all(map(self._replace, olds, news))
        inner = {id(code) for child in olds for code in list_code(child)}
        return inner.isdisjoint(self._functions) and inner.isdisjoint(self._suspended)


def _children(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def list_code(code: CodeType) -> Iterator[CodeType]:
    """A code object, and all that are nested in it."""
    yield code
    for child in _children(code):
        yield from list_code(child)


def _find(parent: CodeType, name: str, line: int) -> CodeType | None:
    """Find a function's code. It touches few objects, since in a fork each is a page to copy."""
    for code in reversed(_children(parent)):
        if code.co_firstlineno == line and code.co_name == name:
            return code
        if code.co_firstlineno <= line and (found := _find(code, name, line)):
            return found
    return None
