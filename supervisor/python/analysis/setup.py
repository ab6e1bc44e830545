"""The state that unreached code needs, and how a test can build it, in words."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby, islice
from pathlib import Path

from scate.supervisor.model.quoting import code, some
from scate.supervisor.model.target import Target
from scate.supervisor.python.analysis.classes import (
    Class,
    Classes,
    Methods,
    Write,
    collect_methods,
    find_constructor,
    list_reads,
    list_required,
    list_writes,
    read_arguments,
    read_class_values,
    write_signature,
)
from scate.supervisor.python.analysis.definitions import (
    Definition,
    Outline,
    dotted_name,
    heading,
    walk_own,
)
from scate.supervisor.python.analysis.gaps import Gap, Gaps
from scate.supervisor.python.analysis.paths import (
    PathCondition,
    Paths,
    describe_conditions,
    list_tested,
)
from scate.supervisor.python.analysis.sequences import MethodCall, find_sequences
from scate.supervisor.python.analysis.symbolic import Point
from scate.supervisor.python.source import unparse

_CONSTRUCTORS = ("__init__", "__post_init__", "__new__")
_HISTORY_SIZE = 400


@dataclass(frozen=True)
class Setup:
    """What a test of one function must set up, quoted and bounded. What does not apply is empty."""

    build: str
    """The call that makes the object."""
    attributes: dict[str, str]
    """For each attribute that the conditions read, what sets it."""
    calls: dict[Gap, str]
    """For each path that takes several calls on a new object, those calls."""
    collaborators: tuple[str, ...]
    """The calls that make the project's objects that it must be handed."""
    outside: str


@dataclass
class _Subject:
    """A class, with what has been worked out about it."""

    lineage: list[Class]

    @cached_property
    def methods(self) -> Methods:
        return collect_methods(self.lineage)

    @cached_property
    def writes(self) -> list[Write]:
        return list_writes(self.methods)

    @cached_property
    def sequences(self) -> dict[Point, tuple[MethodCall, ...]]:
        return find_sequences(self.lineage)


class Setups:
    def __init__(self, target: Target, root: Path, gaps: Gaps) -> None:
        self._outline, self._calls = gaps.outline, gaps.calls
        self._file = root / target.path
        self._classes = Classes.around(target, root)
        self._paths = {gaps.outline: gaps.paths}
        self._subjects: dict[Definition | None, _Subject] = {None: _Subject([])}

    def describe(self, function: Definition, gaps: Sequence[Gap]) -> Setup:
        subject = self._find_subject(function.owner if function.receiver else None)
        conditions = sorted((c for g in gaps for c in g.conditions[::-1]), key=lambda c: c.guard)
        tests = dict.fromkeys(t for c in conditions for t in _list_tests(self._outline, c))
        read = list_reads(function, tests, subject.methods) if subject.lineage else []
        histories = ((name, self._describe_history(name, subject)) for name in read)
        routes = {g: subject.sequences.get(_find_point(g), ()) for g in gaps if subject.lineage}
        return Setup(
            build=_describe_build(subject.lineage) if subject.lineage else "",
            attributes=dict(islice(((code(f"self.{n}", 50), h) for n, h in histories if h), 4)),
            calls={gap: _describe_steps(steps) for gap, steps in routes.items() if len(steps) > 1},
            collaborators=tuple(dict.fromkeys(self._list_collaborators(function, subject)))[:3],
            outside=self._calls.describe_outside_uses(function),
        )

    def _find_subject(self, owner: Definition | None) -> _Subject:
        if owner and owner not in self._subjects:
            start = Class(self._outline, owner, self._file)
            self._subjects[owner] = _Subject(self._classes.lineage(start))
        return self._subjects[owner]

    def _describe_history(self, attribute: str, subject: _Subject) -> str:
        """Say how an attribute starts and what changes it. Empty for a constant of the class."""
        own = [write for write in subject.writes if write.attribute == attribute]
        first = [write for write in own if write.method.node.name in _CONSTRUCTORS]
        later = [w for w in own if w.method.node.name not in (*_CONSTRUCTORS, "__setstate__")]
        parts = [f"starts as {_describe_effect(write)}" for write in first[:1]]
        if not first and (value := read_class_values(subject.lineage).get(attribute)):
            given = find_constructor(subject.lineage)
            settable = given and any(p.arg == attribute for p in (*given.args, *given.kwonlyargs))
            parts = [f"starts as {code(unparse(value), 60)}"] if later or settable else []
        later.sort(key=lambda write: not write.method.is_public)
        changes = self._describe_changes(later, subject)
        sizes = accumulate(map(len, changes))
        fitting = max(1, sum(size <= _HISTORY_SIZE for size in sizes))
        return "; ".join([*parts, some(changes, fitting, "; ")] if changes else parts)

    def _describe_changes(self, found: list[Write], subject: _Subject) -> list[str]:
        """Describe each constant that a method assigns, and the first of its other changes."""
        distinct: dict[tuple[Definition, str], Write] = {}
        for write in found[:100]:
            value = _find_assigned(write)
            fixed = isinstance(value, ast.Constant | ast.Attribute)
            distinct.setdefault((write.method, _describe_effect(write) if fixed else ""), write)
        return [self._describe_change(write, subject) for write in distinct.values()]

    def _describe_change(self, write: Write, subject: _Subject) -> str:
        if write.outline not in self._paths:
            self._paths[write.outline] = Paths(write.outline)
        on_state = [
            condition
            for condition in self._paths[write.outline].find_conditions(write.statement)[-8:]
            if list_reads(write.method, _list_tests(write.outline, condition), subject.methods)
        ]
        verb = "sets" if _find_assigned(write) else "runs"
        text = f"{_describe_call(write.method)} {verb} {_describe_effect(write)}"
        notes = [f"if {describe_conditions(write.outline, on_state, 100)}"] if on_state else []
        if write.outline is self._outline and (ways := self._calls.find_ways_in(write.method)):
            notes.append(f"through {some([code(way[0].name, 50) for way in ways], 2)}")
        return f"{text} ({', '.join(notes)})" if notes else text

    def _list_collaborators(self, function: Definition, subject: _Subject) -> Iterator[str]:
        built = find_constructor(subject.lineage) if subject.lineage else None
        handed = list_required(read_arguments(function)) if function.is_public else []
        for parameter in (*handed, *(list_required(built) if built else ())):
            for name in _list_type_names(parameter.annotation):
                found = self._classes.find(self._outline, self._file, name)
                if found and found not in subject.lineage[:1]:
                    lineage = self._classes.lineage(found)
                    yield from [_describe_build(lineage, name)] if find_constructor(lineage) else []


def _list_tests(outline: Outline, condition: PathCondition) -> list[ast.expr]:
    clause = condition.clause
    if isinstance(clause, ast.match_case):
        return list_tested(outline.places[clause].parent) + list_tested(clause)
    return list_tested(clause)


def _find_point(gap: Gap) -> Point:
    if gap.goal or not gap.conditions:
        return gap.goal, None
    return gap.conditions[-1].clause, gap.conditions[-1].holds


def _describe_steps(steps: Sequence[MethodCall]) -> str:
    said = []
    for step, run in groupby(steps):
        times = len(list(run))
        notes = [f"{times} times"] * (times > 1) + ["it raises"] * step.raises
        notes += [f"by way of line {step.line}"] if step.line else []
        said.append(_describe_call(step.method) + (f" ({', '.join(notes)})" if notes else ""))
    return f"On a new object, try {some(said, 8, ' → ')}"


def _describe_build(lineage: list[Class], known_as: str = "") -> str:
    name = known_as or lineage[0].definition.name
    parameters = find_constructor(lineage)
    call = code(write_signature(name, parameters) if parameters else f"{name}(…)", 160)
    methods = collect_methods(lineage)
    abstract = [n for n, (_, m) in methods.items() if "abstractmethod" in m.decorators]
    if abstract:
        return f"a subclass of {call} (defining {some([code(n, 40) for n in abstract], 3)})"
    return call


def _describe_call(method: Definition) -> str:
    name = method.node.name
    if method.is_property or "setter" in method.decorators:
        return code(f".{name}" if method.is_property else f".{name} = …", 50)
    return code(write_signature(name, read_arguments(method), width=0), 50)


def _find_assigned(write: Write) -> ast.expr | None:
    match write.statement:
        case ast.Assign([target], value) | ast.AnnAssign(target, _, value):
            return value if write.method.attribute(target) == write.attribute else None
    return None


def _describe_effect(write: Write) -> str:
    value = _find_assigned(write)
    handed = isinstance(value, ast.Name) and any(p.arg == value.id for p in write.method.parameters)
    text = code(unparse(value) if value else heading(write.statement), 60)
    return f"the argument {text}" if handed else text


def _list_type_names(annotation: ast.expr | None) -> Iterator[str]:
    """The names in an annotation, unless a plain value would do instead."""
    nodes = list(walk_own([annotation] if annotation else []))
    texts = (n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str))
    names = [*texts, *filter(None, map(dotted_name, nodes))]
    if "str" not in names:
        yield from names[:10]
