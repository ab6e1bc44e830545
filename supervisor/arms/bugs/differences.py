"""The `find_differences` arm: inputs on which the old code and the new give different results."""

import ast
from dataclasses import replace

from scate.policies.base import Prior
from scate.supervisor.arms.base import Context, Offer, Preparation, Prepared, Review, Reviewed
from scate.supervisor.arms.bugs.hunts import LEFT_BY_A_HUNT, MOST_KNOWN, HuntState, may_hunt
from scate.supervisor.model.bugs import DISMISSED, MERGED
from scate.supervisor.model.quoting import code
from scate.supervisor.model.target import Target
from scate.supervisor.python.analysis.definitions import is_text
from scate.supervisor.python.edit.names import Import, bound_names, mentions
from scate.supervisor.python.source import DefinitionNode, decode, parse, unparse

BUG_SCORE_A_CHANGE = 0.3
"""What the unintended differences in one changed file are expected to score."""


class FindDifferences:
    name = "find_differences"
    title = "Find what behaves differently"
    description = "Runs the old code beside the new, and looks for inputs on which they differ."
    goal = "both"  # no test of a change can be trusted until its regressions are known
    prior = Prior(0.3, opening_yield=1.0, beyond_coverage=True, hunts=True)

    def offer(self, context: Context) -> Offer | None:
        state = HuntState(**context.state or {})
        if not may_hunt(context, state) or not _may_differ(context.observation.target):
            return None
        score = BUG_SCORE_A_CHANGE * LEFT_BY_A_HUNT**state.turns
        values = {"again": bool(state.turns)}
        return Offer("find_differences.j2", values, bug_score=score, is_owed=not state.turns)

    def prepare(self, context: Context, preparation: Preparation) -> Prepared:
        """Lay out the old code. Earlier runs' findings are wanted again, for this run's report."""
        observer, target = preparation.observer, context.observation.target
        root, command = observer.workspace.write_old_side(observer.old_side)
        unwanted = (e for e in preparation.known_bugs() if e.standing in (DISMISSED, MERGED))
        known = [e.reason for e in unwanted if e.is_near]
        known += [each.reason for each in context.claims if each.is_change]
        assert target.change
        values = {
            "old_file": code(str(root / (target.change.old_path or target.path)), 1000),
            "old_python": str(command),
            "is_reviewed": bool(preparation.questions),
            "known": [code(each, 160) for each in dict.fromkeys(known)][-MOST_KNOWN:],
        }
        return Prepared(replace(preparation.offer, values={**preparation.offer.values, **values}))

    def review(self, context: Context, review: Review) -> Reviewed:
        return Reviewed(HuntState(**context.state or {}).after(review))


def _may_differ(target: Target) -> bool:
    """Whether a change does more than add what the old code never named."""
    if not target.change or target.change.old is None:
        return False
    if not (old := parse(decode(target.change.old))):
        return True
    used = mentions(old.tree) | bound_names(old.tree.body)

    def is_addition(statement: ast.stmt) -> bool:
        is_plain = isinstance(statement, Import | ast.Assign | ast.AnnAssign) or (
            isinstance(statement, DefinitionNode) and not statement.decorator_list
        )
        return is_plain and used.isdisjoint(names := bound_names([statement])) and bool(names)

    before = [unparse(each) for each in old.tree.body if _acts(each)]
    now = [unparse(each) for each in target.tree.body if _acts(each) and not is_addition(each)]
    return before != now


def _acts(statement: ast.stmt) -> bool:
    """A docstring does nothing, and a new version is no difference to pay for."""
    return not is_text(statement) and bound_names([statement]) != {"__version__"}
