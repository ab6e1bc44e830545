"""The bandit against its baselines, live, on the packages that were set aside."""

import csv
import json
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from statistics import fmean, quantiles

from real_turns.log import RealTurn
from real_turns.subjects import list_subjects
from scate.policies.outlook import Outlook
from scate.policies.tuning import Tuning
from scate.supervisor.arms.registry import collect_priors
from scate.supervisor.model.observation import share

RESULTS = Path(__file__).with_name("trial.csv")
RESAMPLES = 5000


@dataclass(frozen=True)
class Episode:
    model: str
    side: str
    module: str
    turns: float
    branches: float
    mutants: float
    """The share of those that were kept for evaluation."""
    cost_usd: float
    reward_usd: float


def write_results(out: Path) -> None:
    subjects = list_subjects()
    with RESULTS.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(each.name for each in fields(Episode))
        for report in sorted(out.glob("*-*/*.json")):
            if subjects[report.stem].is_set_aside:
                row = astuple(_read_report(report))
                writer.writerow([*row[:3], *(f"{each:.4g}" for each in row[3:])])


def _read_report(file: Path) -> Episode:
    report = json.loads(file.read_text())
    (target,) = report["targets"]
    pairs = (target["after"][name] for name in ("branches", "evaluation_mutants"))
    return Episode(
        *file.parent.name.split("-", 1),
        file.stem,
        len(target["turns"]),
        *map(share, pairs),
        report["cost_usd"],
        sum(turn["reward"] for turn in target["turns"]),
    )


def tabulate(log: Sequence[RealTurn]) -> Iterator[str]:
    subjects, sides = list_subjects(), defaultdict(dict)
    with RESULTS.open() as file:
        for model, side, module, *figures in list(csv.reader(file))[1:]:
            start = "its own suite" if subjects[module].has_suite else "no tests"
            sides[start, model, side][module] = Episode(model, side, module, *map(float, figures))
    yield "| From | Model | Policy | Modules | Turns | Branches | Mutants | Cost | Net reward |"
    yield "| --- | --- | --- | --: | --: | --: | --: | --: | --: |"
    for names, episodes in sorted(sides.items()):
        means = map(fmean, zip(*(astuple(each)[3:] for each in episodes.values()), strict=True))
        figures = "{:.1f} | {:.1%} | {:.1%} | ${:.2f} | ${:.2f}".format(*means)
        yield f"| {' | '.join(names)} | {len(episodes)} | {figures} |"
    yield ""
    for (start, model, side), theirs in sorted(sides.items()):
        if side != "bandit" and (ours := sides.get((start, model, "bandit"))):
            pairs = [(ours[name], theirs[name]) for name in ours if name in theirs]
            yield f"From {start}, {model}, bandit against {side}:"
            yield from _compare(pairs)
    yield from _check_forecasts(log)


def _compare(pairs: Sequence[tuple[Episode, Episode]]) -> Iterator[str]:
    for name, scale in (("mutants", 100), ("branches", 100), ("cost_usd", 1), ("reward_usd", 1)):
        values = [(getattr(a, name) * scale, getattr(b, name) * scale) for a, b in pairs]
        yield f"  {name}: {_bootstrap(values, _divide)} times, {_bootstrap(values, _subtract)} more"


def _check_forecasts(log: Sequence[RealTurn]) -> Iterator[str]:
    """Hold each later turn against what the turns of its side before it led to expect."""
    priors, sums = collect_priors(), defaultdict(lambda: defaultdict(lambda: [0.0, 0.0]))
    histories = defaultdict(list)
    for each in (each for each in log if each.subject.is_set_aside):
        turn, history = each.turn, histories[each.model, each.side]
        if turn.situation.earlier:
            found = Outlook(history, Tuning(), priors).predictor.predict(turn.situation)
            (expected,) = (e.gain.mean for e in found if e.arm == turn.result.arm)
            sums[each.model, each.side][each.subject.name][0] += expected
            sums[each.model, each.side][each.subject.name][1] += turn.result.gain
        history.append(turn)
    for (model, side), modules in sorted(sums.items()):
        ratio = _bootstrap(list(modules.values()), _divide)
        yield f"Later turns of {model} under {side}: the forecast is {ratio} times the gain."


Pairs = Sequence[Sequence[float]]


def _divide(pairs: Pairs) -> float:
    return sum(a for a, _ in pairs) / (sum(b for _, b in pairs) or float("nan"))


def _subtract(pairs: Pairs) -> float:
    return fmean(a - b for a, b in pairs)


def _bootstrap(pairs: Pairs, statistic: Callable[[Pairs], float]) -> str:
    """Give a statistic with its 95% interval, from resamples of the modules."""
    rng = random.Random(0)
    resampled = (statistic(rng.choices(pairs, k=len(pairs))) for _ in range(RESAMPLES))
    low, *_, high = quantiles([each for each in resampled if each == each], n=40)
    return f"{statistic(pairs):.3f} ({low:.3f} to {high:.3f})"
