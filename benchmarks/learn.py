"""Turns of a real model, and the prior fitted to them. docs/method/results.md has the method."""

import json
from dataclasses import asdict
from pathlib import Path

import click
from real_turns import trial
from real_turns.fit import fit_prior
from real_turns.log import read_log, write_log
from real_turns.play import SIDES, play
from real_turns.subjects import list_subjects
from relayed import MODELS

PRIOR = Path(__file__).parents[1] / "policies" / "prior.json"


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command("play")
@click.argument("out", type=Path)
@click.argument("model", type=click.Choice(list(MODELS)))
@click.argument("side", type=click.Choice(list(SIDES)))
@click.argument("module", type=click.Choice(list(list_subjects())), metavar="MODULE")
def play_episode(out: Path, model: str, side: str, module: str) -> None:
    """Take one episode through the relay."""
    subjects = list_subjects()
    play(out.absolute(), subjects[module], model, side, seed=list(subjects).index(module))


@main.command()
@click.argument("out", type=Path)
def gather(out: Path) -> None:
    """Replace the committed log and results with the episodes in OUT."""
    write_log(out)
    trial.write_results(out)


@main.command()
def fit() -> None:
    """Fit the prior to the log, without the packages that are set aside."""
    found = fit_prior([each.turn for each in read_log() if not each.subject.is_set_aside])
    PRIOR.write_text(json.dumps(asdict(found), indent=1) + "\n")


@main.command()
def score() -> None:
    """Print the results on the packages that are set aside."""
    print("\n".join(trial.tabulate(read_log())))


if __name__ == "__main__":
    main()
