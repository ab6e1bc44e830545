"""An arm that asks the agent a question before it instructs, and remembers what came of it."""

import ast
import re

from scate.supervisor.arms.base import Context, Offer, Preparation, Prepared, Review, Reviewed


class Riskiest:
    """One function a turn: the one that the agent thinks the likeliest to be wrong.

    Its state lists the functions that it has named, each with the number of tests that were kept.
    """

    name = "riskiest"
    title = "Test the riskiest function"
    description = "Asks which function is the likeliest to be wrong, and has it tested."

    def offer(self, context: Context) -> Offer | None:
        functions = _list_untried(context)
        return _offer(context, next(iter(functions)), functions) if functions else None

    def prepare(self, context: Context, preparation: Preparation) -> Prepared:
        functions, answer = _list_untried(context), ""
        if preparation.questions and len(functions) > 1:
            path, names = context.observation.target.path, ", ".join(functions)
            question = f"Read {path}. Which of {names} is the likeliest to be wrong? Just name it."
            (answer,) = preparation.questions.ask([question])
        # An answer is only the agent's word, so it is used to choose and is never quoted.
        named = [word for word in re.findall(r"\w+", answer) if word in functions]
        name = [*named, *functions][0]
        state = [*(context.state or []), {"function": name, "kept": 0}]
        return Prepared(_offer(context, name, functions), state)

    def review(self, context: Context, review: Review) -> Reviewed:
        *earlier, last = context.state
        return Reviewed([*earlier, last | {"kept": len(review.kept)}])


def _list_untried(context: Context) -> dict[str, frozenset[int]]:
    """Map each function that it has not named to its missed lines. Two dry turns end the list."""
    tried, observation = context.state or [], context.observation
    if [each["kept"] for each in tried[-2:]] == [0, 0]:
        return {}
    names, missed = {each["function"] for each in tried}, observation.coverage.missed_lines
    return {
        node.name: lines
        for node in observation.target.tree.body
        if isinstance(node, ast.FunctionDef) and node.name not in names
        if (lines := missed.intersection(range(node.lineno, (node.end_lineno or 0) + 1)))
    }


def _offer(context: Context, name: str, functions: dict[str, frozenset[int]]) -> Offer:
    text = f"In {context.observation.target.label}, test {name} at the edges of what it accepts."
    return Offer("plain.j2", {"text": text}, lines=functions[name])
