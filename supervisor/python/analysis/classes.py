"""How to make an instance of a class, and which methods read and change its attributes.

Its bases may be elsewhere in the project.
"""

import ast
import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from scate.supervisor.model.target import Target
from scate.supervisor.python.analysis.definitions import (
    Definition,
    Outline,
    dotted_name,
    short_name,
    walk_own,
)
from scate.supervisor.python.source import Function, read_source, unparse

_LARGEST_FILE = 1_000_000
_MOST_BASES = 30
_RECORD_DECORATORS = frozenset({"dataclass", "define", "frozen", "mutable", "attrs", "s"})
_RECORD_BASES = frozenset({"NamedTuple", "BaseModel", "TypedDict"})

Methods = Mapping[str, tuple[Outline, Definition]]
_MUTATORS = frozenset(
    {"add", "append", "appendleft", "extend", "insert", "put", "setdefault", "update"}
    | {"clear", "discard", "pop", "popitem", "popleft", "remove"}
)


@dataclass(frozen=True)
class Class:
    outline: Outline
    definition: Definition
    file: Path | None = None


class Classes:
    """Finds classes by name. With a root, it follows imports into the project's other files."""

    def __init__(self, root: Path | None = None, source_root: Path | None = None) -> None:
        self._root = root
        self._source_root = source_root
        self._outlines: dict[Path, Outline | None] = {}

    @classmethod
    def around(cls, target: Target, root: Path) -> "Classes":
        file = root / target.path
        depth = target.module.count(".") + (file.name == "__init__.py")
        return cls(root, file.parents[min(depth, len(file.parents) - 1)])

    def find(self, outline: Outline, file: Path | None, name: str) -> Class | None:
        for _ in range(4):  # a package often passes a name on from one of its modules
            if (local := outline.find(name)) and local.is_class:
                return Class(outline, local, file)
            head, dot, rest = name.partition(".")
            if not file or head not in outline.imports:
                break
            file, name = self._locate(file, outline.imports[head] + dot + rest)
            if not (file and (imported := self._outline(file))):
                break
            outline = imported
        return None

    def lineage(self, start: Class) -> list[Class]:
        """The class and those of its bases that can be found, nearest first."""
        visits, pending = list[Class](), [start]
        while pending and len(visits) < _MOST_BASES:  # `class A(A)` would never end
            visits.append(current := pending.pop())
            bases = (self.find(current.outline, current.file, n) for n in base_names(current))
            pending += [base for base in bases if base and base != start][::-1]
        # A shared base comes after all that derive from it, as in Python's own order.
        return list(dict.fromkeys(visits[::-1]))[::-1]

    def _locate(self, importer: Path, origin: str) -> tuple[Path | None, str]:
        parts = origin.lstrip(".").split(".")
        level = len(origin) - len(origin.lstrip("."))
        folder = importer.parents[min(level, len(importer.parents)) - 1]
        folder = folder if level else self._source_root or folder
        for end in range(len(parts) - 1, -1, -1):
            stem = folder.joinpath(*parts[:end])
            for file in (stem / "__init__.py", stem.parent / f"{stem.name}.py"):
                if (end or level) and self._outline(file):
                    return file, ".".join(parts[end:])
        return None, ""

    def _outline(self, file: Path) -> Outline | None:
        if file not in self._outlines:
            self._outlines[file] = read_outline(file, self._root) if self._root else None
        return self._outlines[file]


def read_outline(file: Path, root: Path, mentioning: str = "") -> Outline | None:
    """Outline a file. None unless it is readable Python inside the root: it only costs a hint."""
    try:
        inside = file.is_file() and file.resolve().is_relative_to(root.resolve())
        if not inside or file.stat().st_size > _LARGEST_FILE:
            return None
        content = file.read_bytes()
        found = read_source(content) if mentioning.encode() in content else None
        return Outline(found.tree, found.text) if found else None
    except (OSError, SyntaxError):
        return None


def base_names(cls: Class) -> list[str]:
    bases = getattr(cls.definition.node, "bases", [])
    names = (dotted_name(base.value if isinstance(base, ast.Subscript) else base) for base in bases)
    return [name for name in names if name]


def collect_methods(lineage: list[Class]) -> dict[str, tuple[Outline, Definition]]:
    """What each name means on an instance. A property's setter is under `name=`."""
    return {
        child.node.name + "=" * ("setter" in child.decorators): (cls.outline, child)
        for cls in reversed(lineage)
        for child in cls.definition.children
        if not child.is_class and not child.decorators & {"overload", "deleter"}
    }


def find_constructor(lineage: list[Class]) -> ast.arguments | None:
    """The parameters that make a class. None if they come from a base that cannot be read."""
    for index, cls in enumerate(lineage):
        own = collect_methods([cls])
        for name in ("__init__", "__new__"):
            if name in own:
                return read_arguments(own[name][1])
        if _is_record(cls) or any(map(_has_record_base, lineage[index:])):
            return _build_record_arguments(lineage[index:])
    known = {cls.definition.node.name for cls in lineage} | {"object", "ABC", "Generic", "Protocol"}
    bases = {name.rpartition(".")[2] for cls in lineage for name in base_names(cls)}
    return _build_arguments({}) if bases <= known else None


def read_arguments(function: Definition) -> ast.arguments:
    """A function's parameters as a caller sees them, without `self`."""
    assert isinstance(function.node, Function)
    seen = copy.copy(function.node.args)
    if function.is_method and function.receiver:
        if seen.posonlyargs:
            seen.posonlyargs = seen.posonlyargs[1:]
        else:
            seen.args = seen.args[1:]
        room = len(seen.posonlyargs) + len(seen.args)
        seen.defaults = seen.defaults[max(0, len(seen.defaults) - room) :]
    return seen


def write_signature(name: str, parameters: ast.arguments, width: int = 160) -> str:
    """Write a call. Past `width`, it has only the parameters that must be given."""
    if len(full := f"{name}({unparse(parameters)})") <= width:
        return full
    needed = list_required(parameters)
    parts = [p.arg + "=…" * (p in parameters.kwonlyargs) for p in needed]
    more = parameters.defaults or any(parameters.kw_defaults) or parameters.vararg
    return f"{name}({', '.join([*parts, '…'] if more or parameters.kwarg else parts)})"


def list_required(parameters: ast.arguments) -> list[ast.arg]:
    positional = [*parameters.posonlyargs, *parameters.args]
    keywords = zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True)
    return [
        *positional[: len(positional) - len(parameters.defaults)],
        *(parameter for parameter, default in keywords if default is None),
    ]


def read_class_values(lineage: list[Class]) -> dict[str, ast.expr]:
    """The attributes that the class bodies give a value, defaults of fields included."""
    values = {}
    for statement in (s for cls in reversed(lineage) for s in cls.definition.node.body):
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if default := _read_default(value):
                    values[name] = default
    return values


def count_required_arguments(outline: Outline, definition: Definition) -> int:
    parameters = find_constructor(Classes().lineage(Class(outline, definition)))
    return len(list_required(parameters)) if parameters else 0


def _is_record(cls: Class) -> bool:
    return bool(cls.definition.decorators & _RECORD_DECORATORS)


def _has_record_base(cls: Class) -> bool:
    return any(name.rpartition(".")[2] in _RECORD_BASES for name in base_names(cls))


def _build_record_arguments(lineage: list[Class]) -> ast.arguments:
    modelled = any(map(_has_record_base, lineage))
    records = [cls for cls in reversed(lineage) if modelled or _is_record(cls)]
    fields = {field.name: field for cls in records for field in _list_fields(cls.definition)}
    return _build_arguments(fields)


@dataclass(frozen=True)
class _Field:
    name: str
    annotation: ast.expr
    default: ast.expr | None
    by_keyword: bool


def _list_fields(record: Definition) -> Iterator[_Field]:
    by_keyword = any(read_option(d, "kw_only") is True for d in record.node.decorator_list)
    for statement in record.node.body:
        match statement:
            case ast.AnnAssign(annotation=kind) if short_name(kind) == "KW_ONLY":
                by_keyword = True
            case ast.AnnAssign(ast.Name(name), kind, value) if short_name(kind) != "ClassVar":
                if read_option(value, "init") is not False:
                    keyword = by_keyword or read_option(value, "kw_only") is True
                    yield _Field(name, kind, _read_default(value), keyword)


def _read_default(value: ast.expr | None) -> ast.expr | None:
    """The value of a class attribute, seen through `field(...)`."""
    if not (isinstance(value, ast.Call) and short_name(value) in ("field", "Field", "ib")):
        return value
    given = {keyword.arg: keyword.value for keyword in value.keywords}
    if factory := given.get("default_factory") or given.get("factory"):
        return factory.body if isinstance(factory, ast.Lambda) else ast.Call(factory, [], [])
    return given.get("default") or next(iter(value.args), None)


def read_option(call: ast.expr | None, name: str) -> object:
    """The constant that a call passes by this keyword."""
    keywords = call.keywords if isinstance(call, ast.Call) else []
    return next((getattr(k.value, "value", None) for k in keywords if k.arg == name), None)


def _build_arguments(fields: dict[str, _Field]) -> ast.arguments:
    made = ast.arguments([], [], None, [], [], None, [])
    for field in fields.values():
        parameter = ast.arg(field.name, field.annotation)
        # Only a keyword can be required after an optional parameter.
        if field.by_keyword or (made.defaults and not field.default):
            made.kwonlyargs.append(parameter)
            made.kw_defaults.append(field.default)
        else:
            made.args.append(parameter)
            made.defaults += [field.default] if field.default else []
    return made


@dataclass(frozen=True)
class Write:
    attribute: str
    method: Definition
    outline: Outline
    statement: ast.stmt


def list_reads(function: Definition, roots: Iterable[ast.AST], methods: Methods) -> list[str]:
    """The attributes that these expressions read, also through properties and other methods."""
    found: dict[str, None] = {}
    pending = [(function, list(walk_own(roots)))]
    for reader, nodes in pending:
        for name in filter(None, map(reader.attribute, nodes)):
            if name in methods and name not in found and len(pending) < 8:
                pending.append((methods[name][1], methods[name][1].nodes))
            found[name] = None
    return [name for name in found if name not in methods]


def list_writes(methods: Methods) -> list[Write]:
    return [
        Write(attribute, method, outline, statement)
        for outline, method in methods.values()
        for statement in method.nodes
        if isinstance(statement, ast.stmt) and not hasattr(statement, "body")
        for attribute in dict(find_changes(method, statement))
    ]


def find_changes(method: Definition, statement: ast.stmt) -> Iterator[tuple[str, str]]:
    """The attributes that a simple statement changes, each with the method most like the change.

    That is `=` for an assignment, and `inner` for a change to one of a collection's items.
    """
    for node in walk_own([statement]):
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()):
                subject: ast.expr = node
                how = "="
            case ast.Subscript(subject, ast.Slice(), ast.Store()):
                how = "discard"  # nearly always a filter
            case ast.Subscript(subject, _, ast.Store() | ast.Del() as use):
                how = "add" if isinstance(use, ast.Store) else "pop"
            case ast.Call(ast.Attribute(subject, how)) if how in _MUTATORS:
                pass
            case _:
                continue
        while isinstance(subject, ast.Subscript):
            subject, how = subject.value, "inner"
        if attribute := method.attribute(subject):
            yield attribute, how
