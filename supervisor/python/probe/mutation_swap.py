"""Switches a mutant on in a module that is already imported, by replacing functions' code."""

from __future__ import annotations
import __future__

import gc
from collections import defaultdict
from collections.abc import Iterator
from types import AsyncGeneratorType, CodeType, CoroutineType, FunctionType, GeneratorType

SUSPENDED = {GeneratorType: "gi_code", CoroutineType: "cr_code", AsyncGeneratorType: "ag_code"}


class LiveCode:
    """Every function made from a file so far, however it is wrapped and wherever it is held."""

    def __init__(self, modules: list[CodeType]) -> None:
        self._modules = modules
        self._functions: dict[int, list[FunctionType]] = defaultdict(list)
        self._suspended: set[int] = set()
        self._replaced: list[tuple[FunctionType, CodeType]] = []
        ours = {id(code) for module in modules for code in _within(module)}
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

    def swap(self, fragment: str, start: int, name: str, line: int) -> bool:
        """Give the function `name` at `line` its code from `fragment`, which begins at `start`.

        False if it can't be.
        """
        fragment = "\n" * (start - 1) + fragment
        for module in self._modules:
            flags = module.co_flags & __future__.annotations.compiler_flag
            new = _find(compile(fragment, module.co_filename, "exec", flags, True), name, line)
            old = _find(module, name, line)
            if self.rewritten or not (old and new and self._replace(old, new)):
                return False
        return True

    def swap_back(self) -> None:
        """Give every function its own code again."""
        while self._replaced:
            function, code = self._replaced.pop()
            function.__code__ = code

    def _replace(self, old: CodeType, new: CodeType) -> bool:
        if id(old) in self._suspended:
            return False
        for function in self._functions.get(id(old), ()):
            if old.co_freevars != new.co_freevars:
                return False
            self._replaced.append((function, old))
            function.__code__ = new
        olds, news = _children(old), _children(new)
        if [code.co_name for code in olds] == [code.co_name for code in news]:
            return all(map(self._replace, olds, news))
        inner = {id(code) for child in olds for code in _within(child)}
        return inner.isdisjoint(self._functions) and inner.isdisjoint(self._suspended)


def _children(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for child in _children(code):
        yield from _within(child)


def _find(parent: CodeType, name: str, line: int) -> CodeType | None:
    """Looks at as few objects as it can: each one touched in a fork is a page to copy."""
    for code in reversed(_children(parent)):
        if code.co_firstlineno == line and code.co_name == name:
            return code
        if code.co_firstlineno <= line and (found := _find(code, name, line)):
            return found
    return None
