"""Who reads the instructions, and what they are told beside an arm's request."""

from dataclasses import dataclass, replace
from pathlib import Path

from scate.supervisor.arms.brief import Brief
from scate.supervisor.engine.questions import Respond
from scate.supervisor.model.job import Job
from scate.supervisor.model.target import Target
from scate.supervisor.model.turn import JudgedTurn
from scate.supervisor.python.checks.running import load_plan
from scate.supervisor.python.exclusion import name_excluded
from scate.supervisor.python.house_style import HouseStyle, read_house_style
from scate.supervisor.python.observer import Observer
from scate.supervisor.workspace.workspace import CHECK_COMMAND, TEST_COMMAND


@dataclass(frozen=True)
class Audience:
    """All that the engine knows of the agent, or of the caller of `scate step`."""

    respond: Respond | None = None
    """None if it takes no questions."""
    tools: bool = False
    """It has the MCP tools."""
    checkout: Path | None = None
    """Where it writes, if not in the private copy."""
    test_command: str = TEST_COMMAND
    check_command: str = CHECK_COMMAND
    last_turn: JudgedTurn | None = None
    """An earlier target's, if what that rejected is still where it writes."""

    def write_brief(self, job: Job, target: Target, *, is_new_session: bool) -> Brief:
        """A new session remembers nothing, so it gets the rules and the progress so far."""
        last, own = job.turns[-1] if job.turns else self.last_turn, job.own
        summary = f"Tests kept so far: {len(own.tests)}, in {', '.join(own.files)}. Add to them."
        return Brief(
            target,
            job.test_file,
            self.test_command,
            first=is_new_session or not job.turns,
            kept=len(last.kept) if last else 0,
            rejected=tuple((each.what, each.reason) for each in last.rejected) if last else (),
            failing=tuple(
                (each.what, each.reason.removeprefix("it fails: "), each.source)
                for each in job.to_repair
            ),
            summary=summary if is_new_session and own.tests else "",
            root=str(self.checkout) if self.checkout else None,
            tools=self.tools,
            in_checkout=bool(self.checkout),
            check_command=self.check_command,
            findings=job.findings,
            differences=tuple(
                (test, difference)
                for test, each in job.work.bugs.items()
                if last and test in last.kept and (difference := each.difference)
            ),
        )


def add_house_rules(brief: Brief, observer: Observer) -> Brief:
    """Add what the project and the user ask of any new test."""
    target, settings, checks = brief.target, observer.settings, load_plan(observer.workspace).checks
    return replace(
        brief,
        style=read_house_style(observer, target, brief.test_file) if brief.first else HouseStyle(),
        survey=observer.survey,
        rules=settings.rules,
        allows_private=settings.tests.allow_private,
        excluded=tuple(name_excluded(target)),
        checks=tuple(dict.fromkeys(each.name for each in checks if each.find)),
        is_formatted=any(not each.find for each in checks),
    )
