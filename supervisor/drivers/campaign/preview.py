"""`--dry-run`: the targets in the order in which they would be opened, and what they may cost."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from scate.policies.outlook import Outlook
from scate.supervisor.arms.registry import collect_priors
from scate.supervisor.drivers.campaign.agenda import priority
from scate.supervisor.drivers.campaign.plan import make_plan
from scate.supervisor.engine.agent import choose_agent
from scate.supervisor.engine.log import Listener
from scate.supervisor.engine.setup import temporary_workspace
from scate.supervisor.engine.strategy import load_strategy
from scate.supervisor.model.campaign import CampaignSpec
from scate.supervisor.model.observation import Pair, figures_of
from scate.supervisor.model.reports import Skipped
from scate.supervisor.python.observer import Observer
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.store import Store


@dataclass(frozen=True)
class Planned:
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
    targets: tuple[Planned, ...]
    budget: float
    estimated_cost_usd: float
    """Of the targets that the budget covers."""
    logged_turns: int
    """How many of this agent's turns the estimate rests on."""
    coverage_seconds: float
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]


def preview(charter: CampaignSpec, settings: Settings, listener: Listener | None) -> Preview:
    """No agent is started, and nothing is recorded."""
    priors = collect_priors(load_strategy(settings).arms)
    with (
        closing(Store(scate_home())) as store,
        temporary_workspace(Path(charter.repo), charter.targets, settings, listener) as new,
    ):
        plan = make_plan(new, store)
        outlook = Outlook(store.history(choose_agent(settings).learner), settings.learning, priors)
        baseline, targets, total = plan.survey.baseline, [], 0.0
        observer = Observer(new.workspace, plan.survey, new.log)
        for entry in sorted(plan.entries, key=lambda each: -priority(each, outlook)):
            wanted, estimate = entry.target, outlook.to_the_end(entry.situation, settings.max_turns)
            figures = figures_of(baseline.coverage[wanted.path].within(observer.span(wanted)))
            targets.append(
                Planned(
                    new.workspace.project.shown(wanted.path),
                    wanted.name,
                    figures.lines,
                    figures.branches,
                    entry.commits,
                    estimate.gain,
                    estimate.turns,
                    estimate.cost_usd,
                    within_budget=total < settings.budget,
                )
            )
            total += estimate.cost_usd
    return Preview(
        tuple(targets),
        settings.budget,
        min(total, settings.budget),
        outlook.turns,
        baseline.seconds,
        tuple(Skipped(*each) for each in plan.survey.skipped.items()),
        tuple(baseline.notes()),
    )
