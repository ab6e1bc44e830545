"""What `scate policy` prints."""

from collections.abc import Iterable, Mapping

from rich import progress
from rich.console import Console
from rich.markup import escape
from rich.text import Text

from scate.policies.estimate import FEWEST_EPISODES, Estimate
from scate.policies.explain import dollars
from scate.policies.offpolicy import FEWEST_EFFECTIVE, Evaluation, Replayed, Verdict
from scate.supervisor.drivers.sharing.review import Evaluated, Shown
from scate.supervisor.model.quoting import count, printable
from scate.supervisor.report.terminal import console, say, table

NOTHING = "Nothing has been learned yet. `scate run` and `scate policy import` add to the log."
VERDICTS = {
    Verdict.BETTER: "better than the logged choices",
    Verdict.WORSE: "worse than the logged choices",
    Verdict.UNCLEAR: "not clearly better or worse than the logged choices",
    Verdict.SAME: "it chooses as the logged policy did",
    Verdict.TOO_LITTLE: (
        f"too little data. A verdict needs {FEWEST_EPISODES} targets and an effective sample of "
        f"{FEWEST_EFFECTIVE}, which runs with `--policy random` gather fastest"
    ),
    Verdict.NO_SUPPORT: (
        "the log gives no support, since the logged policy left nothing to chance where they "
        "differ. Log some runs with `--policy bandit` or `random`"
    ),
}


def track(replayed: Iterable[Replayed], total: int, title: str) -> Iterable[Replayed]:
    out = console(stderr=True)
    if not out.is_terminal:
        return replayed
    return progress.track(replayed, escape(printable(title)), total, console=out, transient=True)


def show_learned(out: Console, shown: Shown) -> None:
    for each in shown.agents:
        say(
            out,
            f"{each.agent}: {count(each.own, 'decision')} of yours, {each.imported} imported",
            "bold",
        )
        for sentence in each.learned.words:
            say(out, f"  {sentence}")
        rows = table("Arm", "When", "Turns", "Points", "Cost", "Reward (95%)")
        for arm in each.learned.arms:
            rows.add_row(
                Text(printable(arm.arm)),
                "first" if arm.opening else "later",
                *(str(arm.turns), f"{arm.gain:.1f}", dollars(arm.cost_usd)),
                _estimate(arm.reward_usd),
            )
        out.print(rows if each.learned.arms else "")
    caveat = (
        f"The policy is {shown.policy}. Arms were chosen in different situations, so their means "
        "are no fair contest: `scate policy evaluate` corrects for that."
    )
    say(out, caveat if shown.agents else NOTHING)


def show_evaluated(out: Console, evaluated: Evaluated) -> None:
    for each in evaluated.agents:
        say(out, f"{each.agent}: reward a decision, over the latest {each.decisions} (95%)", "bold")
        rows = table(
            "Policy", "Judged", "Effective", "Logged", "Inverse propensity", "Doubly robust"
        )
        for name, found in each.policies.items():
            effective = min(found.effective_sample_size, found.expected_sample_size)
            rows.add_row(
                Text(printable(name)),
                *(str(found.judged), f"{effective:.0f}"),
                dollars(found.logged.value) if found.logged else "-",
                *map(_estimate, (found.inverse_propensity, found.doubly_robust)),
            )
        out.print(rows)
        for name, found in each.policies.items():
            say(out, f"{name}: {_verdict(found)}")
        out.print()
    say(out, evaluated.scope if evaluated.agents else NOTHING)


def show_counts(out: Console, verb: str, counts: Mapping[str, int]) -> None:
    for agent, number in counts.items():
        say(out, f"{verb} {count(number, 'decision')} of {agent}.")
    if not counts:
        say(out, f"{verb} nothing: there were no decisions.")


def _verdict(found: Evaluation) -> str:
    words = VERDICTS[found.verdict]
    if found.verdict in (Verdict.BETTER, Verdict.WORSE, Verdict.UNCLEAR):
        words += f". The difference is {_estimate(found.difference)}"
    reasons = {
        "it would have stopped": found.would_stop,
        "the log gives no support": found.unsupported,
    }
    left_out = " and ".join(f"{n} where {why}" for why, n in reasons.items() if n)
    return (
        f"{words}. Left out: {left_out}."
        if left_out and found.verdict is not Verdict.NO_SUPPORT
        else f"{words}."
    )


def _estimate(estimate: Estimate | None) -> str:
    if not estimate:
        return "-"
    span = " to ".join(map(dollars, estimate.interval)) if estimate.interval else "no interval"
    return f"{dollars(estimate.value)} ({span})"
