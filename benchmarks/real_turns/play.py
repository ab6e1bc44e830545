"""One episode of a relayed model on one module."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from real_turns.subjects import Subject
from scate.policies.base import CONTINUE, Experience, Situation
from scate.supervisor import api

SHARED = {
    "agent": "relayed:Relayed",
    "budget": 8,
    "keep": "all",
    "tests": {"format": False},
    "mutation": {"limit": 250, "evaluation_share": 0.3, "reserve": 0, "workers": 1},
}
FOR_CODE = {"goal": "tests", "requirements": {"docstrings": False}}
"""A trial is scored on mutants, so it pays for neither bugs nor requirements."""
BEYOND = ["continue", "cover_requirement", "hunt_bugs", "hunt_properties"]
EXPLORING = {"policy": "real_turns.play:Explore"}
SIDES = {
    "explore": EXPLORING | FOR_CODE | {"max_turns": 5},
    "explore-all": EXPLORING | {"max_turns": 4},
    "explore-beyond": EXPLORING | {"max_turns": 4, "arms": BEYOND},
    "four": FOR_CODE | {"policy": "real_turns.play:Persist", "max_turns": 4, "patience": 4},
    **{name: FOR_CODE | {"policy": name} for name in ("once", "rule", "bandit")},
}


class Explore:
    """Draws any arm and never stops. Half of all episodes open as a user would."""

    def weigh(self, situation: Situation, history: Sequence[Experience]) -> Mapping[str, float]:
        weights = {each.arm: 1.0 for each in situation.options}
        if not situation.earlier and CONTINUE in weights:
            weights[CONTINUE] = max(len(weights) - 1.0, 1.0)
        return weights


class Persist:
    """Says `continue` for as long as that is on offer, and then takes the arm that aims at most."""

    def weigh(self, situation: Situation, history: Sequence[Experience]) -> Mapping[str, float]:
        listing = [each for each in situation.options if each.arm != "covqvalue"]
        best = max(listing or situation.options, key=lambda e: (e.arm == CONTINUE, e.headroom))
        return {best.arm: 1.0}


def play(out: Path, subject: Subject, model: str, side: str, seed: int) -> None:
    """The episodes of one model and side share a home, so a policy learns from one to the next."""
    place, release = out / f"{model}-{side}", subject.fetch()
    os.environ["SCATE_HOME"] = str(place / "home")
    report = api.run(
        subject.path,
        repo=subject.copy_to(place / subject.name),
        python=str(release.python),
        project={"installed_from": str(release.root)},
        model=model,
        seed=seed,
        **SHARED | SIDES[side],
    )
    if report.error:
        raise SystemExit(report.error)
    (place / f"{subject.name}.json").write_text(json.dumps(asdict(report), indent=1))
