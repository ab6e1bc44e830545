"""The `hunt_bugs` and `hunt_properties` arms. They are on offer whatever the coverage."""

from dataclasses import dataclass, replace
from typing import ClassVar

from scate.policies.base import Prior
from scate.supervisor.arms.base import Context, Offer, Preparation, Prepared, Review, Reviewed
from scate.supervisor.errors import ScateError
from scate.supervisor.model.bugs import BugVerdict
from scate.supervisor.model.gain import BUG_SCORE_A_LINE
from scate.supervisor.model.quoting import code
from scate.supervisor.model.results import function_of
from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.workspace.interpreter import overlay

MOST_KNOWN = 40
LEFT_BY_A_HUNT = 0.4
"""The share of a target's bugs that a hunt is expected to miss."""
MOST_HUNTS = 3


@dataclass(frozen=True)
class HuntState:
    """An arm's state on one target."""

    turns: int = 0
    last_tests: tuple[str, ...] = ()

    def after(self, review: Review) -> "HuntState":
        return HuntState(self.turns + 1, tuple(dict.fromkeys(map(function_of, review.kept))))


def may_hunt(context: Context, state: HuntState) -> bool:
    """A hunt is repeated only after it has found a confirmed bug."""
    found = (each for each in context.claims if each.test in state.last_tests and each.is_new)
    has_paid = any(each.verdict is BugVerdict.CONFIRMED and not each.unwanted for each in found)
    return not state.turns or (has_paid and state.turns < MOST_HUNTS)


class Hunt:
    """What the two share."""

    name: ClassVar[str]
    goal = "bugs"

    def offer(self, context: Context) -> Offer | None:
        target, state = context.observation.target, HuntState(**context.state or {})
        functions = (e for e in Outline(target.tree, target.text).definitions if not e.is_class)
        if not any(target.touches(each.span) for each in functions):
            return None
        if not may_hunt(context, state):
            return None
        hunts = state.turns + len({each.arm for each in context.claims} - {self.name})
        score = BUG_SCORE_A_LINE * len(context.observation.coverage.lines) * LEFT_BY_A_HUNT**hunts
        return Offer(f"{self.name}.j2", {"known": [], "again": bool(state.turns)}, bug_score=score)

    def prepare(self, context: Context, preparation: Preparation) -> Prepared:
        """Say what is known already, so that no turn is spent on finding it again."""
        known = {each.id: each for each in reversed(preparation.known_bugs()) if each.is_near}
        listed = [f"{code(each.reason, 160)} ({each.standing})" for each in known.values()]
        values = {**preparation.offer.values, "known": listed[-MOST_KNOWN:]}
        return Prepared(replace(preparation.offer, values=values))

    def review(self, context: Context, review: Review) -> Reviewed:
        return Reviewed(HuntState(**context.state or {}).after(review))


class HuntBugs(Hunt):
    name = "hunt_bugs"
    title = "Hunt for bugs"
    description = "Reads the code against its docs, standards and siblings, and probes the edges."
    prior = Prior(0.3, opening_yield=1.0, beyond_coverage=True, hunts=True)


class HuntProperties(Hunt):
    name = "hunt_properties"
    title = "Search for broken properties"
    description = "States round trips and invariants, and searches for inputs that break them."
    prior = Prior(0.35, beyond_coverage=True, hunts=True)

    def prepare(self, context: Context, preparation: Preparation) -> Prepared:
        """Fetch Hypothesis for the search, unless the project has it."""
        workspace, prepared = preparation.observer.workspace, super().prepare(context, preparation)
        if not prepared.offer or workspace.project.python.has("hypothesis"):
            return prepared
        try:
            overlay(workspace.project.python, ["hypothesis"], workspace.cache)
        except ScateError as error:
            preparation.observer.log.warning("no search for properties", cause=str(error))
            return Prepared(None, HuntState(MOST_HUNTS))
        return Prepared(replace(prepared.offer, packages=("hypothesis",)))
