"""What `--dry-run` shows: a campaign's targets, ranked and priced."""

from dataclasses import dataclass
from pathlib import Path

from scate.policies.outlook import Outlook
from scate.supervisor.arms.registry import collect_priors
from scate.supervisor.drivers.campaign.plan import choose_scope, make_plan
from scate.supervisor.drivers.campaign.queue import rate_target
from scate.supervisor.drivers.lookup import open_store
from scate.supervisor.engine.agent import choose_agent
from scate.supervisor.engine.log import Listener
from scate.supervisor.engine.setup import temporary_workspace
from scate.supervisor.engine.strategy import load_strategy
from scate.supervisor.model.campaign import CampaignSpec
from scate.supervisor.model.observation import Pair, figures_of
from scate.supervisor.model.reports import Skipped
from scate.supervisor.python.observer import Observer
from scate.supervisor.settings.model import Settings


@dataclass(frozen=True)
class PlannedTarget:
    path: str
    name: str | None
    lines: Pair
    branches: Pair
    commits: int
    gain: float
    """In points, as the reward counts them."""
    turns: int
    cost_usd: float
    within_budget: bool


@dataclass(frozen=True)
class Preview:
    targets: tuple[PlannedTarget, ...]
    budget: float
    estimated_cost_usd: float
    """Of the targets that the budget covers."""
    logged_turns: int
    """How many of this agent's turns the estimate rests on."""
    coverage_seconds: float
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]
    broken_tests: tuple[str, ...] = ()


def preview(spec: CampaignSpec, settings: Settings, listener: Listener | None) -> Preview:
    """Rank the targets and price them. No agent is started, and nothing is recorded."""
    priors = collect_priors(load_strategy(settings).arms)
    with (
        open_store() as store,
        temporary_workspace(Path(spec.repo), spec.targets, settings, listener) as made,
    ):
        new = choose_scope(made, store, commits=False)
        survey, queue = make_plan(new, store)
        history = store.read_history(choose_agent(settings).learner, settings.reward.worth_usd)
        outlook = Outlook(history, settings.learning, priors)
        baseline, targets, total = survey.baseline, [], 0.0
        observer = Observer(new.workspace, survey, new.log)
        for queued in sorted(queue, key=lambda each: -rate_target(each, outlook)):
            part, estimate = queued.target, outlook.to_the_end(queued.situation, settings.max_turns)
            figures = figures_of(baseline.coverage[part.path].within(observer.lines(part)))
            targets.append(
                PlannedTarget(
                    new.workspace.project.spell(part.path),
                    part.name,
                    figures.lines,
                    figures.branches,
                    queued.commits,
                    estimate.gain,
                    estimate.turns,
                    estimate.cost_usd,
                    within_budget=total < settings.budget,
                )
            )
            total += estimate.cost_usd
    carried = new.workspace.carried.notes if new.workspace.carried else ()
    return Preview(
        tuple(targets),
        settings.budget,
        min(total, settings.budget),
        outlook.turns,
        baseline.seconds,
        tuple(Skipped(*each) for each in survey.skipped.items()),
        (*survey.notes(), *carried),
        tuple(map(new.workspace.project.spell, survey.broken_tests)),
    )
