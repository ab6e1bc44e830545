"""The judge that the settings name, and the limit on what it may spend."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.job import Job
from scate.supervisor.model.questions import AT_ONCE, Ask
from scate.supervisor.model.requirements import RequirementStatus, Standing, explain_unjudged
from scate.supervisor.model.work import Work
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.requirements.judge import (
    Judge,
    JudgeCache,
    JudgeContext,
    review_standings,
)
from scate.supervisor.python.requirements.question import OPENING
from scate.supervisor.python.requirements.spec import read_spec
from scate.supervisor.python.requirements.spotlight import make_spotlight_judge
from scate.supervisor.python.requirements.violation import ViolationJudge
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.model import Settings

Spent = Callable[[], tuple[int, float]]
"""How many questions have been asked so far, and their cost in dollars."""


def make_judge(settings: Settings, cache: Path) -> Judge | None:
    if settings.requirements.judge == "spotlight":
        return make_spotlight_judge(settings, JudgeCache(cache))
    if settings.requirements.judge == "violation":
        # What an agent was paid for is not in the cache, which the cells of a comparison share.
        return ViolationJudge(JudgeCache(scate_home()))
    return None


def check_requirements(settings: Settings, cache: Path) -> None:
    """Raise `ScateError` for a bad spec or a judge that cannot work."""
    for spec in settings.requirements.spec:
        read_spec(Path(spec))
    make_judge(settings, cache)


def review_requirements(
    observer: Observer, job: Job, coverage: FileCoverage, work: Work
) -> tuple[Standing, ...]:
    """Find where the job's requirements stand with these tests. It costs nothing."""
    requirements = tuple(each.requirement for each in job.requirements)
    context = JudgeContext(observer, observer.target(job.target), requirements, coverage, work)
    judge = make_judge(observer.settings, observer.workspace.cache)
    standings = review_standings(job.requirements, context, judge)
    # The arm gives its reason to all that it leaves unjudged, so with none it has had no turn.
    if any(each.why and each.status is RequirementStatus.UNJUDGED for each in standings):
        return standings
    return explain_unjudged(
        standings,
        "no turn has been spent on it; `scate measure --requirements` with an agent judges it",
    )


def has_judge(observer: Observer, spent: Callable[[str], tuple[int, float]] | None) -> bool:
    """Whether requirements can be judged. `spent` is None if the agent takes no questions."""
    judge = make_judge(observer.settings, observer.workspace.cache)
    has_money = spent and count_affordable(
        partial(spent, OPENING), judge_allowance(observer.settings)
    )
    return judge is not None and (bool(has_money) or not judge.asks)


def judge_allowance(settings: Settings) -> float:
    return settings.requirements.judge_share * settings.budget


def count_affordable(spent: Spent, allowance: float) -> int:
    """How many questions to ask next. The very first goes alone, to learn the price."""
    count, usd = spent()
    if not count:
        return int(allowance > 0)
    return min(AT_ONCE, max(0, int((allowance - usd) * count / usd))) if usd else AT_ONCE


def ration(ask: Ask, spent: Spent, allowance: float) -> Ask:
    """Limit `ask` to what the allowance pays for, and stop it if the agent falls silent."""

    def ask_some(texts: Sequence[str]) -> list[str]:
        answers: list[str] = []
        while batch := texts[len(answers) : len(answers) + count_affordable(spent, allowance)]:
            answers += (new := ask(batch))
            if not new or (len(answers) > 1 and not any(new)):
                break
        return answers

    return ask_some
