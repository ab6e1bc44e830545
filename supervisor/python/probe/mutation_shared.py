"""Kills mutant after mutant in one process, since a fork costs many times what a quick test does.

A kill here is a test that fails twice with the mutant and then passes without it, each time from
the state that collection left. Nothing else that happens here counts: the mutant gets a fork.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from .mutation_state import ProjectState

if TYPE_CHECKING:
    from .mutation_server import MutationServer
    from .mutation_trial import Trial

Step = dict[str, Any]


def try_in_turn(server: MutationServer, trial: Trial, run: Callable[[Step], str]) -> NoReturn:
    """Serve jobs until the process can no longer be trusted. `run` runs a test by itself."""
    live, state = server.live, ProjectState(server.setup["root"])
    if not (live and state.can_be_restored):
        trial.abandon("error")

    def run_and_restore(step: Step) -> str:
        outcome = trial.time(step, partial(run, step))
        if not state.restore():
            trial.abandon("unfit")
        return outcome

    def judge(step: Step) -> str:
        if run_and_restore(step) != "failed":
            return "passed"
        again = run_and_restore(step)
        live.swap_back()
        if again != "failed" or run_and_restore(step) != "passed":
            trial.abandon("shaky")
        return "failed"

    while True:
        outcome = "passed" if live.swap(*trial.job["swap"]) else "unfit"
        for step in trial.job["steps"][1:]:
            if outcome == "passed":
                trial.report(outcome)  # of the step before
                outcome = judge(step)
        live.swap_back()
        trial.await_job(server.jobs, outcome)
