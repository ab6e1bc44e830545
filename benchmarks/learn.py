"""Turns of a real model, and the prior that is fitted to them. docs/learning.md has the method."""

from pathlib import Path

import click
from real_turns.play import SIDES, play
from real_turns.subjects import list_subjects
from relayed import LIMITS


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command("play")
@click.argument("out", type=Path)
@click.argument("model", type=click.Choice(list(LIMITS)))
@click.argument("side", type=click.Choice(list(SIDES)))
@click.argument("module", type=click.Choice(list(list_subjects())))
def play_episode(out: Path, model: str, side: str, module: str) -> None:
    """Take one episode through the relay."""
    subjects = list_subjects()
    play(out.absolute(), subjects[module], model, side, seed=list(subjects).index(module))


if __name__ == "__main__":
    main()
