"""Follows a running test, and knows which of its values the project may have had a hand in.

Whatever cannot be shown to follow from the test's own text is taken to come from the project.
"""

from __future__ import annotations

import ast
import builtins
import gc
import marshal
import random
import sys
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cache
from types import BuiltinFunctionType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from .checks_replay import Origin, Value
from .checks_rewrite import (
    COMPREHENSIONS,
    HOOK,
    Rewriter,
    Site,
    VariableScope,
    list_names,
    list_parameters,
)

ATOMS = (type(None), bool, int, float, complex, str, bytes, range, type(...))
DEFINITIONS = (type, ModuleType, FunctionType, MethodType, BuiltinFunctionType, type(cache(id)))
PLAIN_MEMBERS = (*ATOMS, dict, list, tuple, classmethod, property, staticmethod)
PURE_MODULES = {
    *("builtins", "collections", "copy", "dataclasses", "decimal", "enum", "fractions"),
    *("functools", "itertools", "json", "math", "operator", "re", "statistics", "string"),
    *("textwrap", "types", "typing", "unicodedata", "abc"),
}
IMPURE = {"__import__", "eval", "exec", "getcontext", "globals", "input", "locals", "open", "vars"}
MOCKS = {"Mock", "MagicMock", "AsyncMock", "NonCallableMock", "NonCallableMagicMock"}
REPLAYED = {
    *("abs", "all", "any", "approx", "bool", "callable", "float", "hash", "int", "isclose"),
    *("isinstance", "issubclass", "len", "list", "max", "min", "repr", "round", "set", "sorted"),
    *("str", "sum", "tuple", "type", "isclass", "isfunction", "ismodule", "isroutine"),
}
OPERATIONS = (ast.BinOp, ast.BoolOp, ast.Compare, ast.JoinedStr, ast.NamedExpr, ast.UnaryOp)
DISPLAYS = (ast.Dict, ast.List, ast.Set, ast.Tuple)
MOST_REACHED = 200

Moment = tuple[int, int, int]
"""How many expressions have ended, project functions have run, and values are in the log."""


class Origins:
    """Rewritten code calls `enter`, `start`, `end`, `either`, `give` and `finish`."""

    def __init__(self, rewriter: Rewriter, top: str) -> None:
        self.sites, self.globals = rewriter.sites, rewriter.globals
        self.decorated = rewriter.decorated
        self.top, self.test_files = f"{top}/", rewriter.files
        self.serial = self.calls = self.epoch = 0
        self.log: list[Hashable] = []
        """The key of each value so far that is not the test's own."""
        self.shared: dict[int, object] = {}
        """The test's own objects that other code has got hold of."""
        self.captured: dict[int, object] = {}
        """Those that its inner functions reach, which the project may call."""
        self.results: dict[str, Value] = {}
        """What each fixture and helper last returned."""
        self.played: dict[int, int] = {}
        """How often the test itself has called each mock."""
        self.pending: tuple[Site, int] | None = None
        """The call that is about to be made, and when."""
        self.entered: set[Site] = set()
        self.uses_project = self.calls_stand_in = self.is_called_back = self.is_lost = False

    def trace(self, frame: FrameType, event: str, argument: object) -> None:
        """Count the calls into the project's code. It is for `sys.settrace`."""
        code = frame.f_code
        if code.co_filename in self.test_files:
            is_function = code.co_flags & 1 and not code.co_name.startswith(("<", "__annotate"))
            if is_function and HOOK not in code.co_names:  # as in a file imported only now
                self.is_lost = True
        elif code.co_filename.startswith(self.top):
            self.calls += 1
        elif code.co_filename == random.__file__:  # equal calls now agree only by a seed
            self.epoch += 1

    def enter(self, number: int, *arguments: object) -> None:
        site, (call, calls) = self.sites[number], self.pending or (None, 0)
        self.pending = None
        self.entered.add(site)
        operands = [part.value for part in call.parts] if call and calls == self.calls else []
        is_own = bool(operands) and all(each.is_own for each in operands)
        caller = sys._getframe(2).f_code.co_filename
        self.is_called_back |= caller.startswith(self.top) and caller not in self.test_files
        for name, held in zip(list_parameters(site.node), arguments):
            known = [*operands[1:], self.results.get(name)]
            value = next((each for each in known if each and each.held is held), None)
            if value in operands:
                operands.remove(value)
            if not (value or is_own or self._is_listed(name, site, sys._getframe(1))):
                value = self._take_unknown(held)
            site.scope.values[name] = (value or Value(held, Origin.OWN, id(held)), None)

    def start(self, number: int) -> Moment:
        return self.serial, self.calls, len(self.log)

    def end(self, number: int, start: Moment, held: Any) -> Any:
        site, self.pending = self.sites[number], None
        try:
            site.value = value = self._classify(site, start, held, sys._getframe(1))
            self.uses_project = self.uses_project or self.is_project(held)
        except Exception:  # the test may have patched anything, and hold any odd object
            site.value = value = self._take_unknown(None)
            self.is_lost = True
        if not value.is_own:
            self.log.append(value.key)
        self.serial += 1
        site.ended = self.start(number)
        if site.binds:
            self._bind(*site.binds, value)
        if site.completes:
            self.pending = (site.completes, self.calls)
        self.on_value(site)
        return held

    def on_value(self, site: Site) -> None:
        """Hear that an expression has come to a value. It is for a subclass."""

    def either(self, number: int, *values: object) -> object:
        return next(filter(None, values), values[-1])

    def give(self, number: int, held: object) -> object:
        site = self.sites[number]
        self.results[getattr(site.scope.node, "name", "<lambda>")] = site.parts[0].value
        return held

    def finish(self, number: int) -> None:
        """End a statement. After one with an effect, the same call may give another result."""
        site = self.sites[number]
        values = [part.value for part in site.parts if part.value]
        only_names = isinstance(site.node, (ast.Assign, ast.AnnAssign)) and len(site.parts) == 1
        is_used = only_names and not site.scope.loaded.isdisjoint(list_names(site.node, ast.Store))
        self.epoch += not (is_used or any(part.callee is print for part in site.parts))
        if not all(each.is_own for each in values) and len(values) > 1:
            self._share(values)

    def is_project(self, held: Any) -> bool:
        """Whether the project defines this, or its class."""
        held = held.__func__ if type(held) is MethodType else held
        if type(held) is FunctionType:
            files = [held.__code__.co_filename]
        else:
            kinds = (held if _is_a(held, type) else type(held)).__mro__
            files = [*map(_find_file, [held] if _is_a(held, ModuleType) else kinds)]
        return any(file.startswith(self.top) and file not in self.test_files for file in files)

    def _classify(self, site: Site, start: Moment, held: Any, frame: FrameType) -> Value:
        node = site.node
        if isinstance(node, (ast.Constant, ast.Lambda)):
            return Value(held, Origin.OWN, site.number)
        if isinstance(node, ast.Name):
            return self._look_up(node.id, site.scope, held, frame)
        ran = [part for part in site.parts if part.ended[0] > start[0]]
        parts = [part.value for part in ran]
        if isinstance(node, COMPREHENSIONS):
            key = (ast.dump(node), *self.log[start[2] :])
            return self._make(held, len(self.log) == start[2] and self.calls == start[1], key)
        _, calls, logged = max((start, *(part.ended for part in ran)))
        is_quiet = calls == self.calls and logged == len(self.log)
        key = (site.operation, *map(_find_key, parts))
        if isinstance(node, ast.Yield) and parts:
            self.results[getattr(site.scope.node, "name", "")] = parts[0]
        if isinstance(node, ast.Call):
            return self._classify_call(site, held, key, is_quiet, calls == self.calls)
        if isinstance(node, ast.Attribute) and calls == self.calls:
            return self._classify_attribute(parts[0], node.attr, held, key, is_quiet)
        is_own = is_quiet and all(each.is_own for each in parts)
        is_safe = isinstance(node, (*OPERATIONS, *DISPLAYS)) and ran == site.parts
        if is_safe and is_quiet and not is_own and not isinstance(getattr(node, "op", 0), ast.Pow):
            return self._derive(site, held, key, parts)
        if not is_own and isinstance(node, OPERATIONS):
            self._share(parts)
        return self._make(held, is_own, key)

    def _classify_call(
        self, site: Site, held: Any, key: Hashable, is_quiet: bool, is_idle: bool
    ) -> Value:
        """Trace a result. `is_idle` if no project code ran, `is_quiet` if nothing foreign came."""
        callee, *arguments = parts = [part.value for part in site.parts]
        function, name = callee.held, name_of(callee.held)
        is_stand_in = self._is_stand_in(site.parts[0])
        self.calls_stand_in |= is_stand_in and is_idle
        is_direct = callee.origin is not Origin.GIVEN or is_stand_in
        is_own = is_quiet and all(each.is_own for each in arguments)
        if is_mock(function) and is_idle and (is_direct or not site.parts[0].parts):
            self.played[id(function)] = self.played.get(id(function), 0) + is_own
            return self._make(held, is_own, key)
        if is_rewritten(function) and is_direct:
            result = self.results.get(function.__code__.co_name)
            if result and result.held is held:
                return result
            return self._make(held, is_own and is_idle, key)
        if is_own and callee.is_own:
            return self._make(held, True, key)
        if callee.is_own and is_quiet and name in REPLAYED and not is_rewritten(function):
            return self._derive(site, held, key, parts)
        if (function is hasattr or function is getattr) and is_idle and _names_definition(parts):
            return Value(held, Origin.OWN if function is hasattr else Origin.DEFINED, key)
        self._share(parts)
        self.calls += self.is_project(function)  # compiled code is not traced
        value = self._make(held, False, self.serial if name in ("hash", "id", "next") else key)
        value.is_new = _is_a(function, type) and not _is_pure(function)
        return value

    def _classify_attribute(
        self, owner: Value, name: str, held: Any, key: Hashable, is_quiet: bool
    ) -> Value:
        is_defined = _is_a(owner.held, DEFINITIONS)
        if owner.is_own and not is_defined:
            return self._make(held, is_quiet, key)
        if _is_definition(owner.held, name, held):
            is_free = owner.is_own or (is_defined and not self.is_project(owner.held))
            is_own = is_free and self._is_own_definition(held)
            return Value(held, Origin.OWN if is_own else Origin.DEFINED, hash(key))
        is_named = owner.origin is Origin.DEFINED and name == "__name__" and callable(owner.held)
        is_own = (
            (owner.is_own and _is_a(owner.held, ModuleType) and _is_a(held, (int, float, str)))
            or (is_named and not hasattr(owner.held, "__wrapped__"))
            or (name == "return_value" and is_mock(owner.held) and type(held) in ATOMS)
            or type(held).__name__ == "_ANY"
        )
        return self._make(held, is_own, key)

    def _look_up(self, name: str, scope: VariableScope, held: Any, frame: FrameType) -> Value:
        home = scope.find(name)
        if not (home and name in home.values):
            if _is_a(held, DEFINITIONS) or type(held).__name__ == "_ANY":
                return self._look_up_definition(name, held)
            is_own = self._is_own_global(name, frame)
            self.uses_project |= not (is_own or home)
            value = Value(held, Origin.OWN if is_own else Origin.GIVEN, name, self.epoch)
            is_reached = self.is_called_back
        else:
            value, place = home.values[name]
            if value.held is not held or place is not None:
                value = self._make(held, value.is_own, (value.key, place, id(held)))
            self.captured.update(_reach(held) if value.is_own and name in home.captured else ())
            is_reached = self.calls > 0 and name in home.captured
        if home and name in home.rebound and self.calls:
            return self._make(held, False, (name, self.serial))
        if type(held) not in ATOMS and self._may_have_changed(value, is_reached):
            value = self._make(held, False, id(held))
        if home:
            home.values[name] = (value, None)
        return value

    def _look_up_definition(self, name: str, held: Any) -> Value:
        # Under another name, it may be a setting of the project's, or have passed through it.
        is_renamed = name_of(held) not in (name, "", "<lambda>") and not _is_a(held, ModuleType)
        is_handled = name in self.decorated or (is_renamed and is_rewritten(held))
        if not (is_renamed or is_handled) and self._is_own_definition(held):
            return Value(held, Origin.OWN, id(held))
        self.uses_project |= is_renamed or _find_file(held).startswith(self.top)
        return Value(held, Origin.GIVEN if is_handled else Origin.DEFINED, name)

    def _may_have_changed(self, value: Value, is_reached: bool) -> bool:
        if _is_a(value.held, DEFINITIONS) and not _is_a(value.held, BuiltinFunctionType):
            return False
        if value.origin in (Origin.GIVEN, Origin.DERIVED) and value.epoch != self.epoch:
            return True
        if value.origin in (Origin.GIVEN, Origin.DEFINED):
            return False
        return any(
            is_reached or each in self.shared or (self.calls and each in self.captured)
            for each in _reach(value.held)
        )

    def _bind(self, scope: VariableScope, target: ast.AST, value: Value) -> None:
        if isinstance(target, (ast.Attribute, ast.Subscript)):
            return
        for place, name in enumerate(list_names(target, ast.Store)):
            home = scope.find(name) or scope
            before = home.values.get(name)
            # What `+=` adds to may have come from the project.
            if not (isinstance(target, ast.AugAssign) and value.is_own and before):
                home.values[name] = (value, None if isinstance(target, ast.Name) else place)

    def _make(self, held: Any, is_own: bool, key: Hashable) -> Value:
        if is_own:
            return Value(held, Origin.OWN, hash(key))
        return Value(held, Origin.GIVEN, hash((key, self.epoch)), self.epoch)

    def _derive(self, site: Site, held: Any, key: Hashable, parts: list[Value]) -> Value:
        def compute(operands: list[Any]) -> Any:
            return eval(site.code, {"_": operands})

        return Value(held, Origin.DERIVED, hash(key), self.epoch, parts, compute)

    def _take_unknown(self, held: Any) -> Value:
        self.serial += 1
        return self._make(held, False, self.serial)

    def _share(self, values: Sequence[Value]) -> None:
        for value in values:
            if value.origin in (Origin.OWN, Origin.DERIVED):
                self.shared.update(_reach(value.held))

    def _is_stand_in(self, callee: Site) -> bool:
        """Whether the test has put a mock or a function of its own in place of the project's."""
        held = callee.value.held
        if not isinstance(callee.node, ast.Attribute) or not (is_mock(held) or is_rewritten(held)):
            return False
        owner = callee.parts[0].value.held
        if _is_a(owner, (type, ModuleType)):
            return self.is_project(owner)
        original = getattr(type(owner), callee.node.attr, None)
        return self.is_project(owner) and callable(original) and type(held) is not MethodType

    def _is_own_definition(self, held: Any) -> bool:
        """Whether what it does depends on nothing but the test's text and its arguments."""
        if not _is_a(held, type) or _is_pure(held):
            return is_rewritten(held) or _is_pure(held)
        members = (each for name, each in vars(held).items() if not name.startswith("__"))
        return (
            _find_file(held) in self.test_files
            and (type(held) is type and all(map(self._is_own_definition, held.__bases__)))
            and all(is_rewritten(each) or type(each) in PLAIN_MEMBERS for each in members)
        )

    def _is_own_global(self, name: str, frame: FrameType) -> bool:
        held = frame.f_globals.get(name, vars(builtins).get(name))
        if _is_a(held, DEFINITIONS):
            return _is_pure(held) or name == "pytest"
        node = self.globals[frame.f_code.co_filename].get(name)
        is_unfilled = isinstance(node, ast.Call) and not node.args
        if not node or is_unfilled or ast.unparse(node) in ("[]", "{}"):
            return False
        return all(each != name and self._is_own_global(each, frame) for each in list_names(node))

    def _is_listed(self, parameter: str, site: Site, frame: FrameType) -> bool:
        """Whether a `parametrize` spells out a parameter's values."""
        for mark in getattr(site.node, "decorator_list", ()):
            text = ast.unparse(mark)
            if "parametrize" in text and parameter in ast.unparse(mark.args[:1]):
                is_own = all(self._is_own_global(name, frame) for name in list_names(mark))
                self.uses_project |= not is_own
                return is_own and "indirect" not in text
        return False


def is_mock(held: object) -> bool:
    return any(kind.__name__ == "NonCallableMock" for kind in type(held).__mro__)


def is_rewritten(held: Any) -> bool:
    return type(held) in (FunctionType, MethodType) and HOOK in getattr(
        getattr(held, "__code__", None), "co_names", ()
    )


def name_of(held: Any) -> str:
    return str(getattr(held, "__name__", "")) if _is_a(held, DEFINITIONS) else ""


def _is_a(held: object, kinds: Any) -> bool:
    """Like `isinstance`, but it runs none of the object's own code."""
    return issubclass(type(held), kinds)


def _find_file(definition: object) -> str:
    is_module = _is_a(definition, ModuleType)
    module = definition if is_module else sys.modules.get(getattr(definition, "__module__", ""))
    return getattr(module, "__dict__", {}).get("__file__") or ""


def _is_pure(held: Any) -> bool:
    name = name_of(held)
    module = name if _is_a(held, ModuleType) else str(getattr(held, "__module__", ""))
    package = module.partition(".")[0].lstrip("_")
    if package in ("inspect", "pytest", "unittest", "mock"):
        return name in REPLAYED or name in MOCKS or type(held).__name__ == "_ANY"
    return package in PURE_MODULES and name not in IMPURE


def _is_definition(owner: Any, name: str, held: Any) -> bool:
    """Whether an attribute is a method, or else a definition under its own name."""
    if is_mock(owner) and is_mock(held):
        return vars(held).get("_mock_parent") is owner
    if _is_a(held, (MethodType, BuiltinFunctionType)) and held.__self__ is owner:
        return name not in getattr(owner, "__dict__", ()) or _is_a(owner, DEFINITIONS)
    return _is_a(owner, (type, ModuleType)) and name_of(held).rpartition(".")[2] == name


def _names_definition(lookup: Sequence[Value]) -> bool:
    """Whether `getattr` finds a definition, in an object that is bound to be of its class."""
    _, owner, name, *_ = lookup
    is_sure = owner.origin is Origin.DEFINED or owner.is_new
    return is_sure and _is_definition(owner.held, name.held, getattr(owner.held, name.held, None))


def _find_key(value: Value) -> Hashable:
    if value.is_own:
        with suppress(ValueError):
            return marshal.dumps(value.held, 2)
    return value.key


def _reach(held: object) -> dict[int, object]:
    """The objects that could be changed through this one."""
    found: dict[int, object] = {}
    pending = [held]
    for each in pending:
        is_fixed = type(each) in ATOMS or _is_a(each, (type, ModuleType, FunctionType))
        if not is_fixed and id(each) not in found and len(found) < MOST_REACHED:
            found[id(each)] = each
            pending += gc.get_referents(each)[:MOST_REACHED]
    return {key: each for key, each in found.items() if not _is_a(each, (tuple, *DEFINITIONS))}
