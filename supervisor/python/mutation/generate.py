"""A target's mutants: every one that could matter, the sample, and who may know of each."""

import ast
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from hashlib import sha256
from itertools import islice
from types import CodeType

from scate.supervisor.model.mutants import Mutant, MutantSite, Share, Span
from scate.supervisor.model.target import Target
from scate.supervisor.python.mutation.operators import Fault, list_faults
from scate.supervisor.python.source import (
    DefinitionNode,
    Function,
    Source,
    compile_module,
    first_line,
    last_line,
    span_of,
)

LOGGING = re.compile(
    r"(^|[._])(log|logger|logging|getLogger\(.*\))"
    r"\.(debug|info|warn|warning|error|exception|critical|log|getLogger)$",
    re.IGNORECASE,
)
TYPING = re.compile(r"(^|\.)(TypeVar|TypeVarTuple|ParamSpec|NewType)$")
NEVER_RUN = re.compile(r"""(\w+\.)?TYPE_CHECKING|__name__ *== *['"]__main__['"]""")
METADATA = ("__all__", "__author__", "__version__")
ANNOTATIONS = ("annotation", "returns", "type_params")
MOST_NEIGHBOURS = 30


@dataclass(frozen=True)
class Unit:
    """The least that compiles alone: an outermost function, or a statement outside any."""

    node: ast.stmt
    classes: tuple[str, ...]

    @property
    def lines(self) -> range:
        return range(first_line(self.node), last_line(self.node) + 1)

    def has_in_body(self, span: Span) -> bool:
        """Whether this is a function that runs `span` when called, rather than when defined."""
        return isinstance(self.node, Function) and span[:2] >= span_of(self.node.body[0])[:2]

    def find_default(self, span: Span) -> int | str | None:
        """The index or the keyword of the function's default value that is a constant at `span`."""
        if not isinstance(self.node, Function):
            return None
        args = self.node.args
        keywords = zip((each.arg for each in args.kwonlyargs), args.kw_defaults, strict=True)
        places: list[tuple[int | str, ast.expr | None]] = [*enumerate(args.defaults), *keywords]
        constants = ((place, node) for place, node in places if isinstance(node, ast.Constant))
        return next((place for place, node in constants if span_of(node) == span), None)


class Units:
    """The parts of a file that compile alone, so that no mutant is compiled with the rest."""

    def __init__(self, source: Source) -> None:
        self._lines = source.text.split("\n")
        units = list(_list_units(source.tree, ()))
        self._by_line = {line: unit for unit in units for line in unit.lines}
        self._classes = {
            (*unit.classes, unit.node.name): unit
            for unit in units
            if isinstance(unit.node, ast.ClassDef)
        }

    def at(self, line: int) -> Unit:
        return self._by_line[line]

    def find_scope(self, line: int) -> range:
        """The lines of the outermost function round a line, or else of its class or its file."""
        unit = self.at(line)
        scope = unit if isinstance(unit.node, Function) else self._classes.get(unit.classes)
        return scope.lines if scope else range(1, len(self._lines) + 1)

    def fragment(self, unit: Unit, mutant: Mutant | None = None) -> tuple[str, int]:
        """A module that holds only `unit`, inside its classes, and the line at which it begins."""
        first = first_line(unit.node)
        lines = self._lines[first - 1 : last_line(unit.node)]
        indent = lines[0].removesuffix(lines[0].lstrip())
        if mutant:
            start = mutant.line - first
            lines[start : start + 1 + mutant.before.count("\n")] = [mutant.after]
        headers = [f"class {name}:" for name in unit.classes] or ["if 1:"] * bool(indent)
        headers = [indent[:depth] + header for depth, header in enumerate(headers)]
        return "\n".join([*headers, *lines, ""]), first - len(headers)


def _list_units(
    parent: ast.AST, classes: tuple[str, ...], taken: int = 0, block: bool = False
) -> Iterator[Unit]:
    """Yield units, outer ones first so that the innermost claims a line.

    `taken` is the header's last line.
    """
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.ExceptHandler | ast.match_case):
            yield from _list_units(node, classes, taken, block=True)
        elif not isinstance(node, ast.stmt):
            taken = max(taken, getattr(node, "end_lineno", 0))
        else:
            # A statement in a block may be an `elif` or a `break`, which cannot stand alone.
            alone = not block or isinstance(node, DefinitionNode)
            if alone and node.lineno > taken:
                yield Unit(node, classes)
            taken = max(taken, node.lineno)
            if isinstance(node, ast.ClassDef):
                yield from _list_units(node, (*classes, node.name), taken)
            elif not isinstance(node, Function):
                yield from _list_units(node, classes, taken, block=True)
            taken = last_line(node)


def generate_mutants(target: Target, source: Source) -> Iterator[Mutant]:
    """Yield mutants in the order of the source. Some may not compile or differ: see `Sieve`."""
    seen: Counter[tuple[str, ...]] = Counter()
    for node, function, line in _walk(target.tree, source, "", 1):
        for fault in list_faults(node, source):
            if not fault.edits:
                continue
            site = _make_site(fault, line, source)
            context = source.lines[line - 1].strip()
            name = (target.path, function, context, source.segment(fault.node), site.replacement)
            seen[name] += 1
            if fault.node.lineno in target.span:
                digest = sha256(repr((name, seen[name])).encode()).hexdigest()
                mutant = _make_mutant("m" + digest[:10], function, fault, site, source)
                rewritten = range(mutant.line, mutant.line + 1 + mutant.before.count("\n"))
                if any(line in target.lines for line in rewritten):
                    yield mutant


class Sieve:
    """Passes a mutant that compiles, to code unlike the original's and its earlier neighbours'."""

    def __init__(self, source: Source, mutants: Iterable[Mutant]) -> None:
        self._units = Units(source)
        self._by_line: dict[int, list[Mutant]] = defaultdict(list)
        for mutant in mutants:
            self._by_line[mutant.line].append(mutant)
        self._compile = cache(self._digest_code)

    def passes(self, mutant: Mutant) -> bool:
        unit, line = self._units.at(mutant.line), self._by_line[mutant.line]
        earlier = line[: line.index(mutant)][-MOST_NEIGHBOURS:]
        others = (self._compile(unit, other) for other in (None, *earlier))
        code = self._compile(unit, mutant)
        return code is not None and code not in others

    def _digest_code(self, unit: Unit, mutant: Mutant | None) -> int | None:
        try:
            return hash(_describe_code(compile_module(self._units.fragment(unit, mutant)[0])))
        except SyntaxError:
            return None


def _describe_code(code: CodeType) -> object:
    constants = (_describe_code(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts)
    return code.co_code, code.co_names, code.co_varnames, code.co_freevars, *constants


def _walk(
    node: ast.AST, source: Source, function: str, line: int
) -> Iterator[tuple[ast.AST, str, int]]:
    """Nodes that can matter, each with its enclosing definition and its statement's line."""
    stack = [(node, function, line)]
    while stack:
        node, function, line = stack.pop()
        if isinstance(node, DefinitionNode):
            function = f"{function}.{node.name}".lstrip(".")
        if isinstance(node, ast.stmt | ast.ExceptHandler):
            line = node.lineno
        children = _list_live_children(node, source)
        if children is None:
            yield node, function, line
            children = _list_children(node)
        stack.extend((child, function, line) for child in reversed(children))


def _list_children(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.JoinedStr) or type(node).__name__ in ("TemplateStr", "TypeAlias"):
        return []  # before Python 3.12, positions inside an f-string are unreliable
    fields = (value for name, value in ast.iter_fields(node) if name not in ANNOTATIONS)
    values = (item for value in fields for item in (value if isinstance(value, list) else [value]))
    return [value for value in values if isinstance(value, ast.AST)]


def _list_live_children(node: ast.AST, source: Source) -> list[ast.AST] | None:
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


def _make_site(fault: Fault, line: int, source: Source) -> MutantSite:
    text = source.edit(fault.edits, source.start(fault.node), source.end(fault.node))
    return MutantSite(span_of(fault.node), isinstance(fault.node, ast.stmt), line, text)


def _make_mutant(
    name: str, function: str, fault: Fault, site: MutantSite, source: Source
) -> Mutant:
    text = source.text
    start = text.rfind("\n", 0, fault.edits[0].start) + 1
    end = text.find("\n", fault.edits[-1].end) % (len(text) + 1)  # -1 becomes the file's end
    line = max(1, bisect_right(source.starts, start))
    after = source.edit(fault.edits, start, end)
    return Mutant(name, line, function, fault.operator, text[start:end], after, site=site)


@dataclass(frozen=True)
class Sample:
    mutants: tuple[Mutant, ...]
    total: int
    """How many mutants the target has. Those not drawn are not compiled, so a few may be alike."""


def draw_sample(
    target: Target, *, seed: int, limit: int, hidden_share: float, evaluation_share: float = 0.0
) -> Sample:
    """Sample a target's mutants, and deal them into shares, each a share of the whole.

    Each draw depends only on the seed and the mutant's id.
    """
    source = Source(target.text, target.tree)
    candidates = list(generate_mutants(target, source))
    drawn = iter(sorted(candidates, key=lambda mutant: _draw("sample", seed, mutant)))
    chosen = list(islice(filter(Sieve(source, candidates).passes, drawn), limit))
    mutants = (
        replace(mutant, share=_deal(_draw("share", seed, mutant), hidden_share, evaluation_share))
        for mutant in sorted(chosen, key=lambda mutant: (mutant.line, mutant.id))
    )
    return Sample(tuple(mutants), len(chosen) + len(list(drawn)))


def draw_reserve(
    target: Target, sampled: Container[str], lines: Container[int], limit: int
) -> list[Mutant]:
    """Draw up to `limit` of the mutants on these lines that were not `sampled`."""
    source = Source(target.text, target.tree)
    candidates = list(generate_mutants(target, source))
    left = (each for each in candidates if each.id not in sampled and site_of(each).line in lines)
    # An id is a digest, so the first in this order are a fair sample of the rest.
    drawn = sorted(left, key=lambda mutant: mutant.id)
    return list(islice(filter(Sieve(source, candidates).passes, drawn), limit))


def site_of(mutant: Mutant) -> MutantSite:
    if mutant.site is None:
        raise ValueError(f"{mutant.id} did not come from `draw_sample`")
    return mutant.site


def _deal(draw: float, hidden: float, evaluation: float) -> Share:
    if draw < evaluation:
        return Share.EVALUATION
    return Share.HIDDEN if draw < evaluation + hidden else Share.SHOWN


def _draw(purpose: str, seed: int, mutant: Mutant) -> float:
    return int.from_bytes(sha256(f"{purpose} {seed} {mutant.id}".encode()).digest()[:6]) / 2**48
