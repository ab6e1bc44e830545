"""What the arms have to say, and how that is put to a policy."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from scate.policies.base import CONTINUE, Option, Situation
from scate.policies.registry import FIXED
from scate.policies.stopping import is_stalled
from scate.supervisor.arms.base import Arm, Context, Offer, Plans
from scate.supervisor.engine import reward
from scate.supervisor.engine.headroom import keep_reachable
from scate.supervisor.errors import ScateError
from scate.supervisor.model.gain import Gain, Headroom
from scate.supervisor.model.job import ArmState, Job, Stop
from scate.supervisor.model.mutants import Fate, Share
from scate.supervisor.model.observation import Observation, figures_of, share
from scate.supervisor.model.serial import to_plain
from scate.supervisor.model.turn import MEND, UNAVAILABLE
from scate.supervisor.python.analysis.testability import measure_testability
from scate.supervisor.settings.model import Settings

POINTS_A_REPAIR = 2.0
MOST_REPAIRS = 3
MOST_MENDS = 2


@dataclass(frozen=True)
class Prospect:
    """A choice that is still to be made."""

    situation: Situation
    offers: Mapping[str, Offer]
    headroom: Headroom

    @property
    def is_owed(self) -> bool:
        """Whether the one offer is taken without asking the policy."""
        return all(each.is_owed for each in self.offers.values())


def find_prospect(
    job: Job,
    observation: Observation,
    arms: Sequence[Arm],
    settings: Settings,
    rung: str,
    root: Path,
    test_folders: tuple[str, ...],
) -> Prospect | Stop:
    """Gather and weigh the arms' offers on one rung, or say why the target must stop there."""
    reachable, offers = keep_reachable(job, observation), {}
    context = make_context(job, reachable, root, test_folders)
    arms = [arm for arm in arms if arm.name not in job.passed]
    if job.continuing:
        offers = collect_offers([arm for arm in arms if arm.name == job.continuing], job, context)
    if job.continuing not in offers:
        job = replace(job, continuing=None)
        offers = collect_offers(arms, job, context)
    if not (offers := _settle_debts(offers, job, settings)):
        return _explain_silence(job, observation)
    if stop := _find_limit(job, offers, settings, rung):
        return stop
    headroom = measure_headroom(job, reachable, offers, settings)
    options = tuple(Option(arm, gain.points) for arm, gain in headroom.items())
    features = measure_features(_keep_mutants(observation, Share.SHOWN, Share.HIDDEN))
    situation = Situation(features, options, job.results, settings.reward.worth_usd, rung)
    return Prospect(situation, offers, headroom)


def make_context(
    job: Job, reachable: Observation, root: Path, test_folders: tuple[str, ...]
) -> Context:
    """Gather what any arm may see of a job, which leaves out all but the shown mutants."""
    hidden = _keep_mutants(reachable, Share.HIDDEN).mutants
    survivors = sum(each.fate is Fate.SURVIVED for each in hidden)
    shown, equivalent = _keep_mutants(reachable, Share.SHOWN), frozenset(job.equivalent)
    return Context(shown, root, test_folders, job.asked, equivalent, survivors, claims=job.claims)


def _keep_mutants(observation: Observation, *shares: Share) -> Observation:
    kept = tuple(each for each in observation.mutants if each.mutant.share in shares)
    return replace(observation, mutants=kept)


def add_state(context: Context, job: Job, arm: Arm) -> Context:
    """Give an arm a copy of its own state, so that only what it returns is stored."""
    return replace(context, state=to_plain(job.arms.get(arm.name, ArmState()).data))


def store_state(job: Job, arm: Arm, state: object) -> Job:
    if state is None:
        return job
    try:
        data = to_plain(state)
    except Exception as error:  # pydantic has several ways to refuse
        raise ScateError(
            f"The state of the arm {arm.name} cannot be stored ({error}). Make it of dataclasses, "
            "lists, dictionaries, text and numbers."
        ) from None
    plans = tuple(arm.list_plans(data)) if isinstance(arm, Plans) else ()
    return replace(job, arms={**job.arms, arm.name: ArmState(data, plans)})


def collect_offers(arms: Sequence[Arm], job: Job, context: Context) -> dict[str, Offer]:
    """Ask each arm, and drop any request that has been made before."""
    if job.continuing == MEND:
        return {MEND: Offer("mend.j2", {})} if job.findings else {}
    offers = {arm.name: offer for arm in arms if (offer := arm.offer(add_state(context, job, arm)))}
    offers = {arm: offer for arm, offer in offers.items() if not is_repeat(job, offer)}
    is_all_that_is_left = job.to_repair and all(each.bug_score for each in offers.values())
    return {CONTINUE: Offer("repair.j2", {}), **offers} if is_all_that_is_left else offers


def is_repeat(job: Job, offer: Offer) -> bool:
    """Mending and repairing are asked for in fixed words, of feedback that is new each time."""
    return offer.digest in job.sent and offer.template not in ("mend.j2", "repair.j2")


def plan_mending(before: Job, after: Job) -> Job:
    """Add a turn for what the project's checks have newly found, as a step of the same choice.

    No policy would pay for it, since it gains nothing. It only keeps what was gained.
    """
    if after.continuing not in (None, MEND) or after.turns[-1].lost:
        return after
    told = {(each.message, each.tests) for each in before.findings}
    is_new = any((each.message, each.tests) not in told for each in after.findings)
    is_stuck = [turn.result.arm for turn in after.turns[-MOST_MENDS:]] == [MEND] * MOST_MENDS
    return replace(after, continuing=MEND if is_new and not is_stuck else None)


def _settle_debts(offers: dict[str, Offer], job: Job, settings: Settings) -> dict[str, Offer]:
    """Keep the first offer that is owed. It waits only for the first turn, which goes to tests."""
    if not (owed := next((arm for arm, offer in offers.items() if offer.is_owed), None)):
        return offers
    others = {arm: offer for arm, offer in offers.items() if not (offer.is_owed or offer.bug_score)}
    is_untested = any(e.lines or e.branches or e.mutants or e.aims_at_all for e in others.values())
    is_waiting = not job.turns and settings.goal != "bugs" and settings.policy != FIXED + owed
    return others if is_untested and is_waiting else {owed: offers[owed]}


def _explain_silence(job: Job, observation: Observation) -> Stop:
    """Say why no arm has an offer: all is done or out of reach, or asking has stopped helping."""
    left = keep_reachable(replace(job, asked={}), observation).coverage
    is_stuck = job.results and job.results[-1].gain <= 0
    return (
        Stop.NO_PROGRESS
        if is_stuck and (left.missed_lines or left.missed_branches)
        else Stop.NOTHING_LEFT
    )


def _find_limit(
    job: Job, offers: Mapping[str, Offer], settings: Settings, rung: str
) -> Stop | None:
    """Return the limit of turns, or of patience with this rung, that the target has reached."""
    if sum(turn.outcome not in UNAVAILABLE for turn in job.turns) >= settings.max_turns:
        return Stop.MAX_TURNS
    is_due = job.continuing or any(each.is_owed for each in offers.values())
    own = [result for result in job.results if result.rung == rung]
    return Stop.NO_PROGRESS if not is_due and is_stalled(own, settings.patience) else None


def measure_headroom(
    job: Job, reachable: Observation, offers: Mapping[str, Offer], settings: Settings
) -> dict[str, Gain]:
    """Work out what each offer aims at, in raw parts, which the log keeps."""
    # Whichever arm speaks next also sends the failing tests back, and each may be a bug.
    repairs = Gain(bug_points=POINTS_A_REPAIR * min(len(job.to_repair), MOST_REPAIRS))
    counted = _keep_mutants(reachable, Share.SHOWN, Share.HIDDEN)
    headroom = reward.weigh_offers(counted, offers, settings.reward.bug_points)
    if job.untried:
        headroom = {arm: _add_untried(job, offers[arm], gain) for arm, gain in headroom.items()}
    return {arm: gain.within(settings.goal) + repairs for arm, gain in headroom.items()}


def _add_untried(job: Job, offer: Offer, gain: Gain) -> Gain:
    """The mutants tried so far stand for the rest, unless the offer is of a list of them."""
    if offer.mutants and not offer.aims_at_all:
        return gain
    scale = 1 + job.untried / len(job.mutants)
    return replace(
        gain, shown_kills=gain.shown_kills * scale, hidden_kills=gain.hidden_kills * scale
    )


def measure_features(observation: Observation) -> dict[str, float]:
    figures = figures_of(observation.coverage, observation.mutants, observation.requirements)
    return asdict(measure_testability(observation.target, observation.coverage)) | {
        "line_coverage": share(figures.lines),
        "branch_coverage": share(figures.branches),
        "mutation_score": share(figures.mutants),
        "requirement_coverage": share(figures.requirements),
    }
