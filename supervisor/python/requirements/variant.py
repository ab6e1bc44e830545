"""A rewritten function as a mutant. Only its body and its default values can differ."""

import ast
import copy
from collections.abc import Sequence

from scate.supervisor.model.mutants import Mutant, Site
from scate.supervisor.model.quoting import source
from scate.supervisor.model.requirements import Variant
from scate.supervisor.python.analysis.definitions import Definition, Outline
from scate.supervisor.python.mutation.fingerprint import digest
from scate.supervisor.python.source import Function, compile_module, span_of


def is_outermost(definition: Definition) -> bool:
    """A function or a method, and not one within another."""
    return not definition.is_class and all(each.is_class for each in definition.outwards())


def body_of(definition: Definition) -> range:
    """The lines that run when it is called."""
    return range(definition.node.body[0].lineno, definition.span.stop)


def variant_of(
    outline: Outline, rewritten: Sequence[tuple[Definition, Function]], breach: str
) -> Variant:
    """Raises `ValueError`, with the reason, unless just one function has changed."""
    changed = {
        after: old
        for old, new in rewritten
        if (after := _written(outline, old, new)) != _written(outline, old, _function(old))
    }
    if len(changed) != 1:
        raise ValueError(f"the answer changes {len(changed) or 'no'} function{'s' * bool(changed)}")
    [(after, old)] = changed.items()
    variant = Variant(old.name, _text(outline, old), after, breach)
    try:
        compile_module(_mutant(outline, old, variant).applied_to("\n".join(outline.lines)))
    except SyntaxError as error:
        raise ValueError(f"the variant does not compile: {error}") from None
    return variant


def placed(variant: Variant, outline: Outline) -> tuple[Mutant, range] | None:
    """The mutant, and the lines that a test must run to meet it. None if the code has changed."""
    for each in outline.definitions:
        if each.name == variant.function and _text(outline, each) == variant.before:
            return _mutant(outline, each, variant), body_of(each)
    return None


def _mutant(outline: Outline, old: Definition, variant: Variant) -> Mutant:
    node = _function(old)
    running = [each for each in _statements(node) if not isinstance(each, ast.Global)]
    # New default values take effect as the module is imported, and a new body when it is called.
    is_in_body = running and variant.after.lstrip().startswith(_header(node, node))
    first = running[0] if is_in_body else node
    site = Site(span_of(first), True, first.lineno, variant.after)
    name = f"v{digest(variant.function, variant.before, variant.after)[:10]}"
    return Mutant(
        name, node.lineno, old.name, "violation", variant.before, variant.after, site=site
    )


def _written(outline: Outline, old: Definition, new: Function) -> str:
    node = _function(old)
    if _signature(new) != _signature(node):
        raise ValueError("the variant changes the function's parameters")
    line = outline.lines[node.lineno - 1]
    indent = line.removesuffix(line.lstrip())
    docstring = node.body[: len(node.body) - len(_statements(node))]
    body = "\n".join(map(source, [*docstring, *(_statements(new) or [ast.Pass()])]))
    return "\n".join([indent + _header(node, new), *(f"{indent}    {n}" for n in body.split("\n"))])


def _header(old: Function, new: Function) -> str:
    """The old `def` line with the new default values."""
    stub = copy.copy(old)
    stub.args = copy.copy(old.args)
    stub.args.defaults, stub.args.kw_defaults = new.args.defaults, new.args.kw_defaults
    stub.body, stub.decorator_list = [ast.Pass()], []
    return source(stub).partition("\n")[0]


def _signature(node: Function) -> object:
    args = node.args
    groups = ([*args.posonlyargs, *args.args], [args.vararg], args.kwonlyargs, [args.kwarg])
    return type(node), [[each.arg for each in group if each] for group in groups]


def _statements(node: Function) -> list[ast.stmt]:
    return node.body[ast.get_docstring(node) is not None :]


def _text(outline: Outline, definition: Definition) -> str:
    return "\n".join(outline.lines[definition.node.lineno - 1 : definition.span.stop - 1])


def _function(definition: Definition) -> Function:
    assert isinstance(definition.node, Function)
    return definition.node
