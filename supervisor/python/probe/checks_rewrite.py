"""Rewrites the tests' own functions, so that they report each value as they work it out."""

from __future__ import annotations

import ast
import copy
import gc
import re
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from types import CodeType, FunctionType
from typing import Any

from .mutation_swap import list_code

HOOK = "_scate_"
"""The built-in name under which rewritten code finds what it reports to."""
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
PLAIN = re.compile(r"pytest\.|dataclass|property$|staticmethod|classmethod")


class VariableScope:
    """The variables of one function or comprehension."""

    def __init__(self, node: Any, outer: VariableScope | None) -> None:
        self.node, self.outer, nodes = node, outer, list(ast.walk(node))
        declared = (n.names for n in nodes if isinstance(n, (ast.Global, ast.Nonlocal)))
        inner = (n for n in nodes[1:] if isinstance(n, (*FUNCTIONS, ast.ClassDef)))
        self.rebound = {name for names in declared for name in names}
        self.captured = {name for each in inner for name in list_names(each)}
        """Inner functions reach these names, and the project may call those functions."""
        self.local = {*list_names(node, ast.Store), *list_parameters(node)}
        self.loaded = {*list_names(node, ast.Load)}
        self.values: dict[str, Any] = {}
        marks = getattr(node, "decorator_list", ())
        self.is_autouse = any("autouse" in ast.dump(mark) for mark in marks)

    def find(self, name: str) -> VariableScope | None:
        if name in self.local and not (self.outer and name in self.outer.rebound):
            return self
        return self.outer and self.outer.find(name)


class Site:
    """An expression or a statement of a test, fixture or helper."""

    def __init__(self, node: Any, scope: VariableScope, number: int) -> None:
        self.node, self.scope, self.number = node, scope, number
        self.parts: list[Site] = []
        self.value: Any = None
        """What it last came to."""
        self.ended: Any = (0, 0, 0)
        self.binds: tuple[VariableScope, Any] | None = None
        """The target that it is assigned to."""
        self.completes: Site | None = None
        """The call of which it is the last operand."""

    @property
    def callee(self) -> Any:
        """What it last called, if it is a call."""
        is_call = isinstance(self.node, ast.Call) and self.parts[0].value
        return self.parts[0].value.held if is_call else None

    @cached_property
    def template(self) -> Any:
        """The operation alone, with `_[0]`, `_[1]` and so on for its operands."""
        places = (ast.parse(f"_[{n}]", mode="eval").body for n in range(len(self.parts)))
        return _map_operands(self.node, lambda part: next(places, part))

    @cached_property
    def operation(self) -> str:
        return ast.dump(self.template)

    @cached_property
    def code(self) -> CodeType:
        return compile(ast.unparse(self.template), "<replay>", "eval")


class Rewriter:
    def __init__(self, files: Collection[str]) -> None:
        self.files = files
        self.tests: Collection[str] = ()
        self.sites: list[Site] = []
        self.globals: dict[str, dict[str, ast.expr]] = {}
        """For each file, what is assigned to its top-level names."""
        self.decorated: set[str] = set()
        """The definitions that a decorator, which may be the project's, has had its hands on."""
        self.scope: Any = None

    def rewrite_live_functions(self, tests: Collection[str]) -> None:
        """Rewrite all in the files but the tests, of which only those of these names will run."""
        self.tests = tests
        made: dict[str, dict[tuple[str, int], CodeType]] = {}
        gc.unfreeze()
        for each in gc.get_objects():
            if type(each) is FunctionType and (file := each.__code__.co_filename) in self.files:
                if file not in made:
                    made[file] = self._compile(file)
                old = each.__code__
                new = made[file].get((old.co_name, old.co_firstlineno))
                is_sure = old.co_name != "<lambda>" or each.__qualname__ == "<lambda>"
                if new and new.co_freevars == old.co_freevars and HOOK in new.co_names and is_sure:
                    each.__code__ = new
        gc.freeze()

    def _compile(self, file: str) -> dict[tuple[str, int], CodeType]:
        with open(file, "rb") as stream:
            tree = ast.parse(stream.read())
        self.globals[file] = {
            name: statement.value
            for statement in tree.body
            if isinstance(statement, (ast.Assign, ast.AnnAssign)) and statement.value
            for name in list_names(statement, ast.Store)
        }
        tree.body = self._block(tree.body, runs=False)
        module = compile(ast.fix_missing_locations(tree), file, "exec", dont_inherit=True)
        return {(code.co_name, code.co_firstlineno): code for code in [*list_code(module)][::-1]}

    def _block(self, body: list[ast.stmt], runs: bool = True) -> list[ast.stmt]:
        """Rewrite a body. In a module's or a class's, which never `runs` again, only functions."""
        return [new for old in body for new in self._statement(old, runs)]

    def _statement(self, node: Any, runs: bool) -> list[ast.stmt]:
        new = copy.copy(node)
        if not all(PLAIN.match(ast.unparse(each)) for each in getattr(node, "decorator_list", ())):
            self.decorated.add(node.name)
        if isinstance(node, FUNCTIONS):
            return [self._function(node) if self.scope or self._is_needed(node) else ast.Pass()]
        if runs and isinstance(node, (ast.With, ast.AsyncWith)):
            return [self._with(node)]
        if not runs and isinstance(getattr(node, "value", None), ast.Lambda):
            new.value = self._function(node.value)
        runs = runs and not isinstance(node, ast.ClassDef)
        for name in {"body", "orelse", "finalbody"}.intersection(node._fields):
            setattr(new, name, self._block(getattr(node, name), runs))
        for name in {"handlers", "cases"}.intersection(node._fields):
            setattr(new, name, [self._statement(each, runs)[0] for each in getattr(node, name)])
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        return self._report(node, new) if runs and not is_docstring else [new]

    def _is_needed(self, function: Any) -> bool:
        is_fixture = any("fixture" in ast.dump(each) for each in function.decorator_list)
        return is_fixture or function.name in self.tests or not function.name.startswith("test")

    def _report(self, node: Any, new: Any) -> list[ast.stmt]:
        site = self._add(node)
        if isinstance(node, (ast.If, ast.While)):
            new.test = _call("decide", site, self._expression(node.test, site))
        elif isinstance(node, (ast.For, ast.AsyncFor)):
            new.iter = _call("loop", site, self._expression(node.iter, site, node.target))
        elif isinstance(node, ast.Assert):
            new.test = _call("check", site, self._expression(node.test, site, is_eager=True))
        elif isinstance(node, ast.Raise) and node.exc:
            new.exc = _call("throw", site, self._expression(node.exc, site))
        elif isinstance(node, ast.Return) and node.value:
            new.value = _call("give", site, self._expression(node.value, site))
        elif hasattr(node, "subject"):
            new.subject = _call("match", site, self._expression(node.subject, site))
        elif getattr(node, "handlers", None):
            kinds = (each.type or ast.Name("Exception", ast.Load()) for each in node.handlers)
            caught = ast.Lambda(_NO_PARAMETERS, ast.List([*kinds], ast.Load()))
            new.body = [_enclose("attempt", self._add(node), [each], caught) for each in new.body]
        elif isinstance(node, (ast.Expr, ast.Delete)) or getattr(node, "value", None):
            return self._simple(node, new, site)
        return [new]

    def _simple(self, node: Any, new: Any, site: Site) -> list[ast.stmt]:
        if type(node).__name__ == "TypeAlias":
            return [new]
        if hasattr(node, "value"):
            targets = getattr(node, "targets", [node.target] if hasattr(node, "target") else [])
            whole = targets[0] if len(targets) == 1 else ast.Set(targets)
            is_added = isinstance(node, ast.AugAssign)
            new.value = self._expression(node.value, site, node if is_added else whole)
        if hasattr(node, "targets"):
            new.targets = [self._expression(each, site) for each in node.targets]
        elif hasattr(node, "target"):
            new.target = self._expression(node.target, site)
        return [new, ast.Expr(_call("finish", site))]

    def _with(self, node: Any) -> ast.stmt:
        site, new = self._add(node), copy.copy(node)
        new.items = [
            ast.withitem(self._expression(i.context_expr, site, i.optional_vars), i.optional_vars)
            for i in node.items
        ]
        new.body = []
        for statement in node.body:
            new.body += [ast.Expr(_call("step", site)), *self._statement(statement, True)]
        return _enclose("block", site, [new])

    def _function(self, node: Any) -> Any:
        self.scope = VariableScope(node, self.scope)
        site, new = self._add(node), copy.copy(node)
        entry = _call("enter", site, *(ast.Name(n, ast.Load()) for n in list_parameters(node)))
        if isinstance(node, ast.Lambda):
            result = _call("give", site, self._expression(node.body, site))
            new.body = ast.BoolOp(ast.Or(), [entry, result])
        else:
            new.body = self._block(node.body)
            new.body.insert(ast.get_docstring(node) is not None, ast.Expr(entry))
        self.scope = self.scope.outer
        return new

    def _expression(
        self, node: Any, parent: Site, target: Any = None, is_eager: bool = False
    ) -> Any:
        """Rewrite an expression. `is_eager` evaluates both sides of an `or`, for the replay."""
        is_stored = not isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if is_stored or isinstance(node, (ast.Starred, ast.Slice)):
            return _map_operands(node, lambda part: self._expression(part, parent))
        site = self._add(node)
        parent.parts.append(site)
        site.binds = target and (self.scope, target)
        if isinstance(node, ast.Lambda):
            new = self._function(node)
        elif isinstance(node, COMPREHENSIONS):
            new = self._comprehension(node, site)
        elif type(node).__name__ == "TemplateStr":
            new = node
        else:
            is_eager = is_eager and isinstance(node, ast.BoolOp)
            passes_on = is_eager or getattr(getattr(node, "func", 0), "attr", "") == "assertTrue"
            named = node.target if isinstance(node, ast.NamedExpr) else None
            new = _map_operands(node, lambda part: self._expression(part, site, named, passes_on))
            if is_eager and isinstance(node.op, ast.Or):
                new = _call("either", site, *new.values)
        if isinstance(node, ast.Call):
            site.parts[-1].completes = site
        return ast.copy_location(_call("end", site, _call("start", site), new), node)

    def _comprehension(self, node: Any, site: Site) -> Any:
        self.scope = inner = VariableScope(node, outer := self.scope)
        inner.local = {name for each in node.generators for name in list_names(each.target)}
        new = copy.copy(node)
        new.generators = list(map(copy.copy, node.generators))
        for loop in new.generators:
            self.scope = outer if loop is new.generators[0] else inner
            loop.iter = self._expression(loop.iter, site)
            self.scope, site.parts[-1].binds = inner, (inner, loop.target)
            loop.ifs = [self._expression(each, site) for each in loop.ifs]
        for name in (name for name in node._fields if name != "generators"):
            setattr(new, name, self._expression(getattr(node, name), site))
        self.scope = outer
        return new

    def _add(self, node: ast.AST) -> Site:
        self.sites.append(Site(node, self.scope, len(self.sites)))
        return self.sites[-1]


_NO_PARAMETERS = ast.arguments([], [], None, [], [], None, [])


def list_names(node: ast.AST, use: type = ast.expr_context) -> Iterator[str]:
    return (n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, use))


def list_parameters(node: Any) -> list[str]:
    spec = node.args if isinstance(node, FUNCTIONS) else _NO_PARAMETERS
    every = (*spec.posonlyargs, *spec.args, *spec.kwonlyargs, spec.vararg, spec.kwarg)
    return [each.arg for each in every if each]


def _map_operands(node: Any, change: Callable[[Any], Any]) -> Any:
    """Copy a node with its operands changed, through the nodes that are no values themselves."""

    def visit(part: Any, name: str) -> Any:
        if isinstance(part, list):
            return [visit(each, name) for each in part]
        is_text = isinstance(node, ast.JoinedStr) or name == "format_spec"
        if isinstance(part, (ast.keyword, ast.Starred, ast.Slice)) or (part and is_text):
            return _map_operands(part, change)
        return change(part) if isinstance(part, ast.expr) and name != "target" else part

    new = copy.copy(node)
    for name, part in ast.iter_fields(node):
        setattr(new, name, visit(part, name))
    return new


def _call(method: str, site: Site, *args: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(HOOK, ast.Load()), method, ast.Load())
    return ast.copy_location(ast.Call(function, [ast.Constant(site.number), *args], []), site.node)


def _enclose(method: str, site: Site, body: list[ast.stmt], *args: ast.expr) -> ast.stmt:
    manager = ast.withitem(_call(method, site, *args), None)
    return ast.copy_location(ast.With([manager], body), site.node)
