"""How likely the code is to contradict a requirement, guessed by reading the two."""

import ast
import math
import re

from scate.supervisor.model.requirements import Requirement
from scate.supervisor.model.target import Target
from scate.supervisor.python.analysis.definitions import Definition, Outline, is_text
from scate.supervisor.python.requirements.docstrings import ENTRY
from scate.supervisor.python.requirements.promises import is_exact, is_firm, is_rule
from scate.supervisor.python.source import list_defaults

_ERROR = re.compile(r"\b[A-Z]\w*(?:Error|Exception|Warning)\b")
_DEFAULT = re.compile(r"(?i)\bdefaults?(?: to| is)?[\s:=]+`?(?P<value>-?\d[\d.]*\b|true|false)")
_FORKS = (ast.If, ast.IfExp, ast.For, ast.While, ast.ExceptHandler, ast.BoolOp, ast.comprehension)


class Suspicion:
    """Scores the requirements of one target. The weights are a guess, and only set an order."""

    def __init__(self, target: Target) -> None:
        self._outline = Outline(target.tree, target.text)

    def score(self, requirement: Requirement) -> float:
        """More for words that leave less latitude, for intricate code, and for a visible clash."""
        text, subject = requirement.text, self._outline.find(requirement.function or "")
        words = text.removeprefix("Returns")  # which alone would make it firm
        points = is_rule(words) + is_firm(words) + is_exact(words)
        if subject is None:
            return points
        function = self._outline.find(f"{subject.name}.__init__") or subject
        forks = sum(isinstance(node, _FORKS) for node in function.nodes)
        return points + math.log(1 + forks, 4) + 4 * _clashes(text, function)


def _clashes(text: str, function: Definition) -> bool:
    """Whether it speaks of a parameter that is never read, another default, or an absent error."""
    if isinstance(node := function.node, ast.ClassDef):
        return False
    code = [inner for each in node.body if not is_text(each) for inner in ast.walk(each)]
    names = {getattr(each, "id", None) or getattr(each, "attr", None) for each in code}
    if (entry := ENTRY.match(text)) and entry["kind"] == "Parameter":
        name = entry["name"]
        if name in (each.arg for each in function.parameters) and name not in names:
            return True
        actual = list_defaults(node.args).get(name)
        said = _DEFAULT.search(text)
        if said and isinstance(actual, ast.Constant) and isinstance(actual.value, int | float):
            return said["value"].lower() not in (str(actual.value).lower(), f"{actual.value:g}")
    raises = any(isinstance(each, ast.Raise) for each in code)
    errors = _ERROR.findall(text)
    return raises and bool(errors) and names.isdisjoint(errors)
