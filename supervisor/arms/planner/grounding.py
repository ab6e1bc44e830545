"""Holding what a model says of a plan against the module's real functions and calls."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from scate.supervisor.arms.planner.memory import CoverageMap, Frontier
from scate.supervisor.arms.planner.model import Plan
from scate.supervisor.python.analysis.definitions import Definition, own_nodes

MOST_OPENED = 10
_DOTTED = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*)*")


@dataclass(frozen=True)
class Grounded:
    runs: Sequence[Frontier]
    opens: Sequence[Frontier]
    ignored: tuple[str, ...] = ()


class Grounding:
    def __init__(self, memory: CoverageMap) -> None:
        self._memory, self._outline = memory, memory.gaps.outline
        self._globals = _assigned_in(self._outline.tree)
        self._by_last_part = defaultdict(list)
        for definition in self._outline.definitions:
            self._by_last_part[definition.node.name].append(definition)

    def mentioned(self, plan: Plan) -> list[Definition]:
        """What the plan's own words name."""
        words = (word for step in plan.steps for word in re.findall(r"\w+", step))
        return [each for word in dict.fromkeys(words) for each in self._by_last_part.get(word, ())]

    def ground(self, plan: Plan, runs: Sequence[str], opens: Sequence[str]) -> Grounded:
        """A name counts if it exists, something in it is missed, and the plan can lead to it."""
        meant = {name: self._resolve(name) for name in (*runs, *opens)}
        named = [*filter(None, map(meant.get, runs)), *self.mentioned(plan)]
        called = self._called_from(each for each in named if not self._has_a_way_in(each))
        touched = set().union(*map(self._footprint, called))
        running = {name: each for name in runs if (each := meant[name]) and each in called}
        opened = {
            name: each
            for name in opens
            if (each := meant[name]) and not touched.isdisjoint(self._footprint(each))
        }
        ignored = [name for name in runs if name not in running]
        ignored += [name for name in opens if name not in opened]
        return Grounded(
            self._frontiers(running.values()),
            self._frontiers(opened.values())[:MOST_OPENED],
            tuple(dict.fromkeys(ignored)),
        )

    def _resolve(self, claimed: str) -> Definition | None:
        """`mod.Door.open()`, `mod.py::Door.open` and a lone `open` all mean `Door.open`."""
        if not (dotted := _DOTTED.search(claimed.rpartition(".py::")[2].replace("::", "."))):
            return None
        module = self._memory.observation.target.module
        name = dotted[0].removeprefix(f"{module}.")
        name = name if self._outline.named(name) else name.removeprefix(f"{module.split('.')[-1]}.")
        owner, _, last = name.rpartition(".")
        found = self._outline.named(name)
        if not found and (not owner or self._outline.named(owner)):  # it may be inherited
            namesakes = self._by_last_part.get(last, [])
            found = namesakes[0] if len({each.name for each in namesakes}) == 1 else None
        if found and found.is_class:
            return self._outline.named(f"{found.name}.__init__") or found
        return found

    def _has_a_way_in(self, definition: Definition) -> bool:
        """It is private, and a test gets to it through a public function."""
        return bool(self._memory.gaps.calls.reached_through(definition))

    def _called_from(self, roots: Iterable[Definition]) -> set[Definition]:
        called, pending = set[Definition](), list(roots)
        while pending:
            if (each := pending.pop()) not in called:
                called.add(each)
                pending += self._memory.gaps.calls.callees(each)
        return called

    def _footprint(self, definition: Definition) -> set[str]:
        """The names through which two functions can share state, or call one another."""
        names = {definition.node.name, definition.name.partition(".")[0]}
        names |= {each.node.name for each in self._memory.gaps.calls.callees(definition)}
        names |= {node.attr for node in definition.nodes if isinstance(node, ast.Attribute)}
        used = {node.id for node in definition.nodes if isinstance(node, ast.Name)}
        return {name for name in names if not name.endswith("__")} | used & self._globals

    def _frontiers(self, definitions: Iterable[Definition]) -> list[Frontier]:
        return self._memory.among(dict.fromkeys(each.name for each in definitions))


def _assigned_in(module: ast.Module) -> set[str]:
    names = (node for node in own_nodes(module.body) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}
