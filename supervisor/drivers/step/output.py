"""What `scate step` prints. A model that is told nothing else must be able to follow it."""

import shlex
from pathlib import Path

from scate.supervisor.drivers.step.change import say_broken
from scate.supervisor.drivers.step.session import StepOutput
from scate.supervisor.engine.program import shortest_program
from scate.supervisor.model.quoting import code
from scate.supervisor.report.headline import dump_report

NOTHING_NEW = (
    "No test has been written since the last call, so the instruction stands. "
    "If you have nothing to add, scate moves on the next time."
)
NO_ANSWER = (
    "No answer has come, so the question stands. "
    "If none comes the next time, scate asks no more questions."
)
PATIENCE = (
    "It can take minutes, so give it a long timeout; if it is cut off, run it again. "
    "Go on until it says that scate is done."
)


def as_text(step: StepOutput) -> str:
    command = _write_next_command(step)
    if step.report:
        again = f"\nTo start another session: {command} --new [TARGET]..." if step.repeated else ""
        return step.text + again
    if step.questions:
        ending = (
            "Change no file for this. Give your answer on standard input, as in\n\n"
            f"{command} --reply - <<'ANSWER'\n...\nANSWER\n\nand follow what that prints."
        )
    else:
        ending = (
            f"When you have done that, run {code(command, 2000)} and follow what it prints. Add "
            "`--reply 'TEXT'` to give a last message, or to say that there is nothing to add."
        )
    return f"{write_instruction(step)}\n\n{ending} {PATIENCE}"


def as_json(step: StepOutput) -> dict[str, object]:
    """What `--json` prints. Once it is done, that has all the keys of `scate run --json` too."""
    turn, report = step.judged, step.report
    answer: dict[str, object] = {
        "run": step.run,
        "done": report is not None,
        "instruction": None if report else as_text(step),
        "reason": step.reason,
        "is_question": bool(step.questions),
        "next_command": None if report else _write_next_command(step),
        "broken_tests": tuple(step.broken_tests),
        "kept": turn.kept if turn else (),
        "rejected": [{"what": r.what, "reason": r.reason} for r in (turn.rejected if turn else ())],
    }
    if report:
        answer |= {**dump_report(report), "checkout_patch": report.checkout_patch}
    return answer


def write_instruction(step: StepOutput) -> str:
    reminder = (NO_ANSWER if step.questions else NOTHING_NEW) if step.repeated else ""
    more = f", and {step.questions - 1} more after it" if step.questions > 1 else ""
    heading = f"scate has a question{more}." if step.questions else ""
    return "\n\n".join(
        filter(None, [say_broken(step.broken_tests), step.notice, reminder, heading, step.text])
    )


def _write_next_command(step: StepOutput) -> str:
    elsewhere = () if step.repo == Path.cwd() else ("--repo", str(step.repo))
    return shlex.join([*shortest_program(), "step", *elsewhere])
