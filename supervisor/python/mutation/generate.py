"""Every mutant of a target that could matter."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from types import CodeType

from scate.supervisor.model.mutants import Mutant, Site
from scate.supervisor.model.target import Target
from scate.supervisor.python.mutation.operators import Fault, faults_of
from scate.supervisor.python.mutation.units import Unit, Units
from scate.supervisor.python.source import Function, Source, compile_module, span_of

LOGGING = re.compile(
    r"(^|[._])(log|logger|logging|getLogger\(.*\))"
    r"\.(debug|info|warn|warning|error|exception|critical|log|getLogger)$",
    re.IGNORECASE,
)
TYPING = re.compile(r"(^|\.)(TypeVar|TypeVarTuple|ParamSpec|NewType)$")
NEVER_RUN = re.compile(r"""(\w+\.)?TYPE_CHECKING|__name__ *== *['"]__main__['"]""")
METADATA = ("__all__", "__author__", "__version__")
ANNOTATIONS = ("annotation", "returns", "type_params")


def candidates(target: Target, source: Source) -> Iterator[Mutant]:
    """In the order of the source. Some may not compile, or not differ: see `Sieve`."""
    seen: Counter[tuple[str, ...]] = Counter()
    for node, function, line in _walk(target.tree, source, "", 1):
        for fault in faults_of(node, source):
            if not fault.edits:
                continue
            site = _site(fault, line, source)
            context = source.lines[line - 1].strip()
            name = (target.path, function, context, source.segment(fault.node), site.replacement)
            seen[name] += 1
            if fault.node.lineno in target.span:
                digest = sha256(repr((name, seen[name])).encode()).hexdigest()
                yield _mutant("m" + digest[:10], function, fault, site, source)


class Sieve:
    """Passes a mutant that compiles, to code unlike the original's and any earlier mutant's."""

    def __init__(self, source: Source) -> None:
        self._units = Units(source)
        self._known: dict[Unit, set[object]] = {}

    def passes(self, mutant: Mutant) -> bool:
        unit = self._units.at(mutant.line)
        if unit not in self._known:
            self._known[unit] = {None, _compiled(self._units.fragment(unit))}
        code = _compiled(self._units.fragment(unit, mutant))
        new = code not in self._known[unit]
        self._known[unit].add(code)
        return new


def _compiled(text: str) -> object:
    try:
        return _essence(compile_module(text))
    except SyntaxError:
        return None


def _essence(code: CodeType) -> object:
    constants = (_essence(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts)
    return code.co_code, code.co_names, code.co_varnames, code.co_freevars, *constants


def _walk(
    node: ast.AST, source: Source, function: str, line: int
) -> Iterator[tuple[ast.AST, str, int]]:
    """Nodes that can matter, each with its enclosing definition and its statement's line."""
    stack = [(node, function, line)]
    while stack:
        node, function, line = stack.pop()
        if isinstance(node, Function | ast.ClassDef):
            function = f"{function}.{node.name}".lstrip(".")
        if isinstance(node, ast.stmt | ast.ExceptHandler):
            line = node.lineno
        children = _live_children(node, source)
        if children is None:
            yield node, function, line
            children = _children(node)
        stack.extend((child, function, line) for child in reversed(children))


def _children(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.JoinedStr) or type(node).__name__ in ("TemplateStr", "TypeAlias"):
        return []  # before Python 3.12, positions inside an f-string are unreliable
    fields = (value for name, value in ast.iter_fields(node) if name not in ANNOTATIONS)
    values = (item for value in fields for item in (value if isinstance(value, list) else [value]))
    return [value for value in values if isinstance(value, ast.AST)]


def _live_children(node: ast.AST, source: Source) -> list[ast.AST] | None:
    """For a node that cannot matter itself, the parts of it that can. Otherwise None."""
    match node:
        case ast.Expr(ast.Constant()):
            return []
        case ast.Expr(ast.Call(called)) | ast.Assign(value=ast.Call(called)) if LOGGING.search(
            source.segment(called)
        ) or TYPING.search(source.segment(called)):
            return []
        case ast.Call(called, [_, value]) if source.segment(called).split(".")[-1] == "cast":
            return [value]
        case ast.If(test, _, otherwise) if NEVER_RUN.fullmatch(source.segment(test)):
            return [*otherwise]
        case ast.Assign([ast.Name(name)]) if name in METADATA:
            return []
        case ast.AnnAssign(_, annotation) if source.segment(annotation).endswith("TypeAlias"):
            return []
        case ast.FunctionDef(decorator_list=marks) | ast.AsyncFunctionDef(decorator_list=marks):
            return [] if any(source.segment(mark).endswith("overload") for mark in marks) else None
    return None


def _site(fault: Fault, line: int, source: Source) -> Site:
    text = source.edited(fault.edits, source.start(fault.node), source.end(fault.node))
    return Site(span_of(fault.node), isinstance(fault.node, ast.stmt), line, text)


def _mutant(name: str, function: str, fault: Fault, site: Site, source: Source) -> Mutant:
    text = source.text
    start = text.rfind("\n", 0, fault.edits[0].start) + 1
    end = text.find("\n", fault.edits[-1].end) % (len(text) + 1)  # -1 becomes the file's end
    line = text.count("\n", 0, start) + 1
    after = source.edited(fault.edits, start, end)
    return Mutant(name, line, function, fault.operator, text[start:end], after, site=site)
