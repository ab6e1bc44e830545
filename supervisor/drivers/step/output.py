"""What `scate step` prints. A model that is told nothing else must be able to follow it."""

import shlex
from dataclasses import asdict
from pathlib import Path

from scate.supervisor.drivers.step.closing import checkout_patch
from scate.supervisor.drivers.step.session import StepOutput
from scate.supervisor.engine.program import shortest_program
from scate.supervisor.model.quoting import code

NOTHING_NEW = (
    "No test has been written since the last call, so the instruction stands. "
    "If you have nothing to add, scate moves on the next time."
)


def as_text(step: StepOutput) -> str:
    command = next_command(step)
    if step.report:
        again = f"\nTo start another session: {command} --new [TARGET]..." if step.repeated else ""
        return step.text + again
    ending = (
        f"When you have done that, or if there is nothing to add, run {code(command, 2000)} and "
        "follow what it prints. It can take minutes, so give it a long timeout; if it is cut off, "
        "run it again. Go on until it says that scate is done."
    )
    return f"{instruction(step)}\n\n{ending}"


def as_json(step: StepOutput) -> dict[str, object]:
    """Once it is done, this has all the keys of `scate run --json` too."""
    turn, report = step.judged, step.report
    answer: dict[str, object] = {
        "run": step.run,
        "done": report is not None,
        "instruction": None if report else as_text(step),
        "next_command": None if report else next_command(step),
        "kept": turn.kept if turn else (),
        "rejected": [{"what": r.what, "reason": r.reason} for r in (turn.rejected if turn else ())],
    }
    if report:
        patch = checkout_patch(report)
        answer |= {**asdict(report), "checkout_patch": patch and str(patch)}
    return answer


def instruction(step: StepOutput) -> str:
    return f"{NOTHING_NEW}\n\n{step.text}" if step.repeated else step.text


def next_command(step: StepOutput) -> str:
    elsewhere = () if step.repo == Path.cwd() else ("--repo", str(step.repo))
    return shlex.join([*shortest_program(), "step", *elsewhere])
