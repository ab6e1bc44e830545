"""An arm: it sees the target, and offers an instruction if it has one."""

from scate.policies.base import Prior
from scate.supervisor.arms.base import Context, Offer
from scate_doctests.docstrings import documented


class Examples:
    name = "examples"
    title = "Test the examples"
    description = "Turns the examples in docstrings into tests."
    prior = Prior(0.8)

    def offer(self, context: Context) -> Offer | None:
        target, coverage = context.observation.target, context.observation.coverage
        # scate counts each of `items` in `asked` when its turn closes nothing, so none is repeated.
        functions = {
            key: each
            for each in documented(target.tree, coverage.missed_lines)
            if (key := f"{self.name}:{each.name}") not in context.asked
        }
        if not functions:
            return None
        names = ", ".join(each.name for each in functions.values())
        text = f"In {target.label}, turn the docstring examples of {names} into tests."
        inside = {line for each in functions.values() for line in each.lines}
        return Offer(
            "plain.j2",
            {"text": text},
            lines=coverage.missed_lines & inside,
            branches=frozenset(each for each in coverage.missed_branches if each[0] in inside),
            items=tuple(functions),
        )
