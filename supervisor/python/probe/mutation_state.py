"""Remembers all that the project's modules hold, and puts it back after a test has changed it."""

from __future__ import annotations

import abc
import logging
import os
import random
import sys
import threading
import types
import warnings
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from datetime import tzinfo
from functools import cache, partial
from gc import get_referents
from operator import is_
from typing import Any

MOST_REFERENCES = 60_000
"""Beyond this, comparing them takes longer than a fork."""
HEAP_TYPE = 1 << 9
CACHED = type(cache(len))
CONTAINERS = (OrderedDict, dict, list, set, deque)
SCALARS = frozenset((type(None), bool, int, float, str, bytes))
NOT_THE_PROJECTS = (
    *(types.ModuleType, types.CodeType, type(vars(abc.ABC)["_abc_impl"]), random.SystemRandom),
    *(logging.Manager, logging.Handler, type(os.environ), type(sys.modules["abc"].__spec__)),
)
TRANSPARENT = (
    *(object, tuple, frozenset, types.CellType, types.SimpleNamespace, types.MappingProxyType),
    *(type(threading.Lock()), type(threading.RLock()), *CONTAINERS),
)
"""Built-in types whose whole state the garbage collector can see, and locks."""
FUNCTION_MAKERS = ("builtins", "functools", "operator")
_getcwd, _getstate, _setstate = os.getcwd, random.Random.getstate, random.Random.setstate


class ProjectState:
    """Every object that can be reached from a module under `root`, short of others' code."""

    def __init__(self, root: str) -> None:
        self._root = os.path.join(root, "")
        self._modules = self._list_modules()
        self._known_modules = len(sys.modules)
        files = (str(space["__file__"]) for space in self._modules.values())
        self.can_be_restored = all(file.endswith(".py") for file in files)
        """False if there is too much state, or some is hidden in C, as an iterator's is."""
        self._caches: list[Any] = []
        self._filled: list[Any] = []
        self._randoms: list[tuple[random.Random, Any]] = []
        self._quiet = [_Saved(each) for each in self._walk()]
        self._lively: list[_Saved] = []
        """Those that have changed before, and so are looked at one by one."""
        self._gather()
        self._surroundings = self._describe_surroundings()

    def restore(self) -> bool:
        """Put everything back. False if that cannot be done."""
        for cached in self._caches:
            cached.cache_clear()
        for generator, state in self._randoms:
            _setstate(generator, state)
        if not _are_same(get_referents(*self._things), self._references):
            self._lively += [saved for saved in self._quiet if saved.has_changed()]
            self._quiet = [saved for saved in self._quiet if not saved.has_changed()]
            self._gather()
        changed = [saved for saved in self._lively if saved.has_changed()]
        for saved in changed:
            saved.put_back()
        if len(sys.modules) != self._known_modules:
            self._known_modules = len(sys.modules)
            if self._list_modules() != self._modules:
                return False
        is_back = all(saved.is_back() for saved in changed)
        return is_back and self._describe_surroundings() == self._surroundings

    def _gather(self) -> None:
        self._things = [saved.thing for saved in self._quiet]
        self._references = get_referents(*self._things)

    def _describe_surroundings(self) -> tuple[object, ...]:
        process = _getcwd(), sys.getrecursionlimit(), threading.active_count()
        lists = sys.path[:], sys.argv[:], sys.meta_path[:], warnings.filters[:]
        filled = [cached.cache_info().misses for cached in self._filled]
        return process, lists, dict(getattr(os.environ, "_data", {})), filled

    def _list_modules(self) -> dict[str, dict[str, Any]]:
        spaces = {name: _dict_of(module) for name, module in list(sys.modules.items())}
        return {
            name: space
            for name, space in spaces.items()
            if space and str(space.get("__file__")).startswith(self._root)
        }

    def _walk(self) -> Iterator[Any]:
        """Yield the objects that can change."""
        left: list[Any] = [*self._modules.values(), random.getstate]
        seen = {id(vars(sys.modules["builtins"])), id(sys.modules)}
        seen.update(map(id, (sys.stdin, sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)))
        count = 0
        while left and self.can_be_restored:
            thing = left.pop()
            kind, count = type(thing), count + 1
            if kind in SCALARS or id(thing) in seen or self._is_foreign(thing):
                continue
            seen.add(id(thing))
            if kind is types.FunctionType:
                left += [vars(thing), thing.__kwdefaults__, *(thing.__defaults__ or ())]
                left += thing.__closure__ or ()
            elif kind is CACHED:  # its entries are linked in C, so they cannot be put back
                (self._filled if thing.cache_info().currsize else self._caches).append(thing)
                left.append(vars(thing))
            elif kind is random.Random:
                self._randoms.append((thing, _getstate(thing)))
            elif issubclass(kind, type):
                left += [*_dict_of_class(thing).values(), *thing.__mro__[1:], kind]
                yield _ClassSpace(thing)
            else:
                space = _dict_of(thing)  # first, for asking may create it
                left += [space, *get_referents(thing)]
                self.can_be_restored = _shows_its_state(kind) and count < MOST_REFERENCES
                if kind not in (tuple, frozenset):
                    yield thing

    def _is_foreign(self, thing: Any) -> bool:
        if issubclass(type(thing), type):
            return str(type.__getattribute__(thing, "__module__")) not in self._modules
        owner = str(type(thing).__module__)
        is_pytests = owner.startswith(("_pytest.", "pluggy.")) and "mark" not in owner
        return is_pytests or issubclass(type(thing), NOT_THE_PROJECTS)


class _ClassSpace:
    """A class's attributes, which must be set through the class, since Python caches them."""

    def __init__(self, owner: type) -> None:
        self.owner = owner


class _Saved:
    """What one object held."""

    __slots__ = ("_contents", "_kind", "_owner", "_references", "thing")

    def __init__(self, thing: Any) -> None:
        self._owner = thing.owner if type(thing) is _ClassSpace else None
        self.thing = _dict_of_class(thing.owner) if type(thing) is _ClassSpace else thing
        self._references = get_referents(self.thing)
        kind = self._kind = _container_of(type(self.thing))
        self._contents: Any = kind and list(
            kind.items(self.thing) if issubclass(kind, dict) else kind.__iter__(self.thing)
        )

    def has_changed(self) -> bool:
        return not _are_same(get_referents(self.thing), self._references)

    def put_back(self) -> None:
        thing, kind = self.thing, self._kind
        if self._owner is not None:
            drop, put = (partial(f, self._owner) for f in (type.__delattr__, type.__setattr__))
            self._put_items(drop, put)
        elif kind is dict and list(thing)[: len(self._contents)] == [k for k, _ in self._contents]:
            self._put_items(partial(dict.__delitem__, thing), partial(dict.__setitem__, thing))
        elif kind:
            kind.clear(thing)
            (kind.extend if kind in (list, deque) else kind.update)(thing, self._contents)
        elif type(thing) is types.CellType and self._references:
            thing.cell_contents = self._references[0]

    def is_back(self) -> bool:
        """Whether it holds what it did. A set may hold it in another order."""
        before, self._references = self._references, get_referents(self.thing)
        return sorted(map(id, before)) == sorted(map(id, self._references))

    def _put_items(self, drop: Callable[[Any], None], put: Callable[[Any, Any], None]) -> None:
        """Change only what differs, since other code may look at a namespace meanwhile."""
        items = dict(self._contents)
        for key in dict.keys(self.thing) - items.keys():
            drop(key)
        for key, value in items.items():
            if dict.get(self.thing, key, items) is not value:
                put(key, value)


def _are_same(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


def _container_of(kind: type) -> Any:
    return next((each for each in kind.__mro__ if any(each is c for c in CONTAINERS)), None)


def _dict_of(thing: object) -> dict[str, Any] | None:
    """An object's attributes, without running its code: a lazy proxy would load itself."""
    for owner in type(thing).__mro__:
        if slot := vars(owner).get("__dict__"):
            is_plain = type(slot) in (types.GetSetDescriptorType, types.MemberDescriptorType)
            space = slot.__get__(thing) if is_plain else None
            return space if type(space) is dict else None
    return None


def _dict_of_class(owner: type) -> dict[str, Any]:
    space: dict[str, Any] = get_referents(type.__getattribute__(owner, "__dict__"))[0]
    return space


def _shows_its_state(kind: type) -> bool:
    """Whether its built-in base is a plain container, a value, or a function of some sort."""
    base = next(each for each in kind.__mro__ if not _is_written_in_python(each))
    own = vars(base)
    is_value = (own.get("__hash__") and "__eq__" in own) or issubclass(base, tzinfo)
    is_code = "__get__" in own or ("__call__" in own and base.__module__ in FUNCTION_MAKERS)
    is_typing = base.__module__ == "typing" or base in (type(...), type(NotImplemented))
    return base in TRANSPARENT or is_value or is_code or is_typing or issubclass(base, Exception)


def _is_written_in_python(kind: type) -> bool:
    in_c = (types.BuiltinFunctionType, types.WrapperDescriptorType, types.MethodDescriptorType)
    own = [each for each in vars(kind).values() if type(each) in in_c]
    # A class may borrow such a method, as in `__hash__ = object.__hash__`.
    owners = (getattr(each, "__objclass__", getattr(each, "__self__", None)) for each in own)
    return bool(kind.__flags__ & HEAP_TYPE) and not any(owner is kind for owner in owners)
