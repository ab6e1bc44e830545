"""What every instruction says beside its arm's request, quoted and bounded for the templates."""

from collections import defaultdict
from dataclasses import dataclass

from scate.supervisor.model.quoting import block, code, some
from scate.supervisor.model.target import Target

_PATH_WIDTH = 1_000
_REASONS = 5
_FAILURES = 3


@dataclass(frozen=True)
class Brief:
    target: Target
    test_file: str
    """The file that is suggested for new tests."""
    test_command: str
    """It takes pytest's arguments."""
    first: bool = True
    """The first turn on this target, or in a fresh session: it gets the full rules."""
    kept: int = 0
    """How many of the last turn's tests were kept."""
    rejected: tuple[tuple[str, str], ...] = ()
    """What was undone after the last turn, and why."""
    failing: tuple[tuple[str, str, str], ...] = ()
    """The id, the failure and the source of each test that failed and was removed."""
    summary: str = ""
    """Earlier progress, when a lost session starts afresh."""
    root: str | None = None
    """The absolute folder to work in, for an agent that was not started there."""
    tools: bool = False
    """Whether the MCP tools `analyze` and `check_test` are on offer."""
    in_checkout: bool = False
    """The agent writes in the user's own files, where scate undoes nothing."""


def make_variables(brief: Brief) -> dict[str, object]:
    return {
        "target": code(brief.target.label, _PATH_WIDTH),
        "module": code(brief.target.module, _PATH_WIDTH),
        "test_file": code(brief.test_file, _PATH_WIDTH),
        "test_command": code(brief.test_command, 2 * _PATH_WIDTH),
        "first": brief.first,
        "kept": brief.kept,
        "rejected": _group_rejections(brief),
        "failing": [
            {
                "test": code(test, 160),
                "failure": code(failure, 240),
                "source": block(source, "python", 900) if source.strip() else "",
            }
            for test, failure, source in brief.failing[:_FAILURES]
        ],
        "more_failing": some([code(test, 120) for test, *_ in brief.failing[_FAILURES:]], 4),
        "summary": block(brief.summary, size=1000, width=1000) if brief.summary.strip() else "",
        "root": code(brief.root, _PATH_WIDTH) if brief.root else "",
        "tools": brief.tools,
        "in_checkout": brief.in_checkout,
    }


def _group_rejections(brief: Brief) -> list[str]:
    """One line for each reason, the commonest first."""
    returned = {test for test, *_ in brief.failing}
    by_reason = defaultdict(list)
    for what, reason in brief.rejected:
        if what not in returned:
            by_reason[code(reason, 240)].append(code(what, 100))
    groups = sorted(by_reason.items(), key=lambda group: -len(group[1]))
    lines = [f"{some(things, 2)}: {reason}" for reason, things in groups[:_REASONS]]
    rest = sum(len(things) for _, things in groups[_REASONS:])
    return [*lines, f"{rest} more, for other reasons"] if rest else lines
