"""Who calls whom within one module, judged by names."""

import ast
from collections import defaultdict, deque
from functools import cached_property

from scate.supervisor.model.quoting import code, some
from scate.supervisor.python.analysis.definitions import Definition, Outline, is_private
from scate.supervisor.python.analysis.dependencies import outside_uses


class Calls:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._callees: dict[Definition, list[Definition]] = {}
        self._members: dict[str, list[Definition]] = defaultdict(list)
        for definition in outline.definitions:
            if definition.is_method:
                self._members[definition.node.name].append(definition)

    def callees(self, function: Definition) -> list[Definition]:
        """What it calls, passes on or defines."""
        if function not in self._callees:
            named = (found for node in function.nodes for found in self._meant(function, node))
            self._callees[function] = list(dict.fromkeys([*function.children, *named]))
        return self._callees[function]

    def ways_in(self, function: Definition) -> list[list[Definition]]:
        """For a private function, the shortest chain of calls from each public one."""
        chains, seen, pending = [], {function}, deque([[function]])
        while pending:
            chain = pending.popleft()
            if chain[0].is_public and not chain[0].is_class:
                chains.append(chain)
                continue
            callers = [c for c in self._callers.get(chain[0], ()) if c not in seen]
            seen.update(callers)
            pending.extend([caller, *chain] for caller in callers)
        return [chain for chain in chains if len(chain) > 1]

    def reached_through(self, function: Definition | None) -> str:
        """The ways in, in words. Empty for a public function, or if none is known."""
        if function is None or function.is_public:
            return ""
        chains = [[step.name for step in chain[:-1]] for chain in self.ways_in(function)]
        return some([code(" → ".join(chain)) for chain in chains], 3)

    def outside(self, function: Definition) -> str:
        """What it and the functions that it calls depend on, in words."""
        near = [function, *(callee for callee in self.callees(function) if not callee.is_class)]
        uses = outside_uses(self._outline, (node for each in near for node in each.nodes))
        return ", ".join(
            f"{kind} ({some([code(name, 50) for name in names], 2)})"
            for kind, names in uses.items()
        )

    @cached_property
    def _callers(self) -> dict[Definition, list[Definition]]:
        callers = defaultdict(list)
        for definition in self._outline.definitions:
            called = definition.children if definition.is_class else self.callees(definition)
            for callee in called:
                # Whoever gets hold of a private class can call its public methods.
                if not (definition.is_class and is_private(callee.node.name)):
                    callers[callee].append(definition)
        return callers

    def _meant(self, function: Definition, node: ast.AST) -> list[Definition]:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            shadowed = any(parameter.arg == node.id for parameter in function.parameters)
            nested = (self._outline.named(f"{o.name}.{node.id}") for o in function.outwards())
            closure = next((d for d in nested if d and d.parent and not d.parent.is_class), None)
            found = closure or self._outline.named(node.id)
            return [found] if found and not shadowed else []
        if not isinstance(node, ast.Attribute):
            return []
        members = self._members.get(node.attr, [])
        if function.attribute(node):
            return [member for member in members if member.parent is function.owner] or members
        # On another object, only a private name is likely to be this module's.
        return members if is_private(node.attr) else []
