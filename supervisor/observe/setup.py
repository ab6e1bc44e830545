"""The state that unreached code needs, and how a test can build it, in words."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from scate.supervisor.observe.attributes import Methods, Write, reads, writes
from scate.supervisor.observe.callers import Calls
from scate.supervisor.observe.constructors import (
    Class,
    Classes,
    arguments,
    constructor,
    field_default,
    methods,
    signature,
)
from scate.supervisor.observe.definitions import Definition, dotted, heading, own_nodes
from scate.supervisor.observe.gaps import Gap, Gaps
from scate.supervisor.observe.paths import Condition, Jump, Paths, describe, tested
from scate.supervisor.observe.quoting import code, some, source
from scate.supervisor.observe.target import Target

_CONSTRUCTORS = ("__init__", "__post_init__", "__new__")


@dataclass(frozen=True)
class Setup:
    """All of it is quoted and bounded. What does not apply is empty."""

    build: str
    """The call that makes the object."""
    attributes: dict[str, str]
    """For each attribute that the conditions read, what sets it."""
    collaborators: tuple[str, ...]
    """The calls that make the project's objects that it is handed."""
    outside: str
    through: str
    """The public functions through which it is reached."""

    @property
    def is_needed(self) -> bool:
        """Whether there is more to do than to make an object and call it."""
        return bool(self.attributes or self.collaborators or self.outside or self.through)


class Setups:
    def __init__(self, target: Target, root: Path, gaps: Gaps) -> None:
        self._outline = gaps.outline
        self._file = root / target.path
        self._classes = Classes.around(target, root)
        self._calls = Calls(gaps.outline)
        self._paths = {gaps.outline: gaps.paths}
        self._writes: dict[Definition | None, list[Write]] = {}

    def needs(self, function: Definition, gaps: Sequence[Gap]) -> Setup:
        owner = function.owner if function.receiver else None
        lineage = self._lineage(owner)
        known = methods(lineage)
        conditions = [c for gap in gaps for c in reversed(gap.conditions)]
        tests = [t for c in sorted(conditions, key=lambda c: c.guard) for t in self._tests(c)]
        histories = {
            name: self._history(name, lineage, known) for name in reads(function, tests, known)[:5]
        }
        return Setup(
            build=_build(lineage) if owner else "",
            attributes={code(f"self.{name}"): text for name, text in histories.items() if text},
            collaborators=tuple(dict.fromkeys(self._collaborators(function, lineage)))[:3],
            outside=self._calls.outside(function),
            through=self._calls.reached_through(function),
        )

    def _lineage(self, owner: Definition | None) -> list[Class]:
        return self._classes.lineage(Class(self._outline, owner, self._file)) if owner else []

    def _tests(self, condition: Condition) -> list[ast.expr]:
        clause = condition.clause
        if isinstance(clause, ast.match_case):
            return tested(self._outline.places[clause].parent) + tested(clause)
        return tested(clause)

    def _history(self, attribute: str, lineage: list[Class], known: Methods) -> str:
        owner = lineage[0].definition
        if owner not in self._writes:
            self._writes[owner] = writes(known)
        own = [write for write in self._writes[owner] if write.attribute == attribute]
        first = [write for write in own if write.method.node.name in _CONSTRUCTORS]
        later = sorted((w for w in own if w not in first), key=lambda w: not w.method.is_public)
        start = _effect(first[-1]) if first else _class_value(attribute, lineage)
        parts = [f"starts as {start}"] if start else []
        if later:
            parts.append(some([self._change(write) for write in later[:40]], 6, "; "))
        return "; ".join(parts)

    def _change(self, write: Write) -> str:
        if write.outline not in self._paths:
            self._paths[write.outline] = Paths(write.outline)
        path = self._paths[write.outline].to(write.statement)
        before = describe(write.outline, [c for c in path if not isinstance(c.clause, Jump)], 2)
        verb = "sets" if _assigned(write) else "runs"
        text = f"{code(_usage(write.method), 70)} {verb} {_effect(write)}"
        text += f" (if {before.replace('; ', ' and ')})" if before else ""
        through = write.outline is self._outline and self._calls.ways_in(write.method)
        return text + (f", called by {code(through[0][0].name)}" if through else "")

    def _collaborators(self, function: Definition, lineage: list[Class]) -> Iterator[str]:
        made = constructor(lineage) if lineage else None
        needed = [*made.posonlyargs, *made.args] if made else []
        needed = needed[: len(needed) - len(made.defaults)] if made else []
        for parameter in (*function.parameters, *needed):
            for name in _type_names(parameter.annotation):
                found = self._classes.find(self._outline, self._file, name)
                if found and found not in lineage[:1]:
                    other = self._classes.lineage(found)
                    if constructor(other):
                        yield _build(other)


def _build(lineage: list[Class]) -> str:
    name = lineage[0].definition.name
    parameters = constructor(lineage)
    call = code(signature(name, parameters) if parameters else f"{name}(…)", 240)
    abstract = [n for n, (_, m) in methods(lineage).items() if "abstractmethod" in m.decorators]
    if abstract:
        return f"a subclass of {call} that defines {some([code(n, 40) for n in abstract], 4)}"
    return call


def _usage(method: Definition) -> str:
    if method.is_property:
        return f".{method.node.name}"
    if "setter" in method.decorators:
        return f".{method.node.name} = …"
    return signature(method.node.name, arguments(method), width=0)


def _assigned(write: Write) -> ast.expr | None:
    match write.statement:
        case ast.Assign([target], value) | ast.AnnAssign(target, _, value):
            return value if write.method.attribute(target) == write.attribute else None
    return None


def _effect(write: Write) -> str:
    value = _assigned(write)
    return code(source(value) if value else heading(write.statement), 60)


def _class_value(attribute: str, lineage: list[Class]) -> str:
    for statement in (s for cls in lineage for s in cls.definition.node.body):
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if name == attribute and (default := field_default(value)):
                    return code(source(default), 60)
    return ""


def _type_names(annotation: ast.expr | None) -> Iterator[str]:
    for node in own_nodes([annotation] if annotation else []):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif name := dotted(node):
            yield name
