"""Does a replayed episode go as a real `scate run` does?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from scate.supervisor import api
from simulation.characters import CHARACTERS
from simulation.measure import SETTINGS, pool_of
from simulation.replay import Replay
from simulation.subjects import SUBJECTS
from simulation.trials import make_policy, net_usd

RUNS = (
    ("lazy", "sqlparse.filters.others", "rule"),
    ("strong", "click.shell_completion", "rule"),
    ("literal", "jinja2.loaders", "random"),
    ("sloppy", "marshmallow.utils", "bandit"),
)


def report() -> Iterator[str]:
    yield "| Run | | Turns | Branches | Mutants | Rejected | Net dollars |\n" + "| --- " * 7 + "|"
    for character, module, policy in RUNS:
        title = f"{character}, `{module}`, `{policy}`"
        for row in _both(character, module, policy):
            yield f"| {' | '.join(map(str, (title, *row)))} |"
            title = ""


def _both(character: str, module: str, policy: str) -> Iterator[Sequence[object]]:
    subject = SUBJECTS[module]
    (live,) = api.run(
        subject.path,
        repo=subject.bare(),
        python=str(subject.release().python),
        agent=f"simulation.live:{character}",
        policy=policy,
        keep="all",
        **SETTINGS,
    ).targets
    episode = Replay(pool_of(subject), subject.bare()).play(
        make_policy(policy), [replace(CHARACTERS[character], written=None)], seed=0
    )
    yield (
        "live",
        _initials([turn.arm for turn in live.turns]),
        live.after.branches[0],
        live.after.mutants[0],
        sum(len(turn.rejected) for turn in live.turns),
        f"{sum(turn.reward for turn in live.turns):.2f}",
    )
    yield (
        "replayed",
        _initials([result.arm for result in episode.results]),
        episode.figures.branches[0],
        episode.figures.mutants[0],
        sum(result.rejected for result in episode.results),
        f"{net_usd(episode):.2f}",
    )


def _initials(arms: Sequence[str]) -> str:
    return "".join(arm[0] for arm in arms)
