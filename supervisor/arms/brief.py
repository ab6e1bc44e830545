"""What every instruction says beside its arm's request, quoted and bounded for the templates."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from scate.supervisor.arms.change import describe_change, list_broken
from scate.supervisor.model.quoting import block, code, list_ranges, some
from scate.supervisor.model.results import Difference
from scate.supervisor.model.survey import Survey
from scate.supervisor.model.target import Target
from scate.supervisor.model.work import Finding
from scate.supervisor.python.analysis.definitions import is_private
from scate.supervisor.python.analysis.fixtures import describe_fixture
from scate.supervisor.python.house_style import EXAMPLE_SIZE, GUIDANCE_SIZE, HouseStyle

_PATH_WIDTH = 1_000
_REASONS = 5
_FAILURES = 3
_FINDINGS = 10
_FIXTURES = 6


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
    style: HouseStyle = field(default_factory=HouseStyle)
    rules: str = ""
    """The user's own words."""
    allows_private: bool = False
    excluded: tuple[str, ...] = ()
    """The definitions in the target that are to be left alone."""
    checks: tuple[str, ...] = ()
    """The names of the project's own checks that can find something."""
    is_formatted: bool = False
    check_command: str = ""
    findings: tuple[Finding, ...] = ()
    survey: Survey | None = None
    """For the change that the target is part of, and the tests that it broke."""
    differences: tuple[tuple[str, Difference], ...] = ()
    """The last turn's tests that pass at the merge base and fail now."""


def make_variables(brief: Brief) -> dict[str, object]:
    neighbours = brief.style.neighbours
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
                "source": block(source, "python", 800) if source.strip() else "",
            }
            for test, failure, source in brief.failing[:_FAILURES]
        ],
        "more_failing": some([code(test, 120) for test, *_ in brief.failing[_FAILURES:]], 4),
        "summary": block(brief.summary, size=1000, width=1000) if brief.summary.strip() else "",
        "root": code(brief.root, _PATH_WIDTH) if brief.root else "",
        "tools": brief.tools,
        "in_checkout": brief.in_checkout,
        "user_rules": brief.rules.strip(),
        "allows_private": brief.allows_private,
        "is_private_module": any(map(is_private, brief.target.module.split("."))),
        "excluded": some([code(name, 60) for name in brief.excluded], 12),
        "checks": some(brief.checks, 8),
        "is_formatted": brief.is_formatted,
        "check_command": code(f"{brief.check_command} FILE...", 2 * _PATH_WIDTH),
        "findings": describe_findings(brief.findings),
        "has_test_files": brief.test_file in neighbours and len(neighbours) > 1,
        "change": _describe_change(brief),
        "differences": [
            f"{code(test, 160)}: {code(each.old)} before, and {code(each.new)} now"
            for test, each in brief.differences[:_REASONS]
        ],
        **_quote_style(brief.style),
    }


def describe_findings(findings: Sequence[Finding]) -> list[str]:
    """One line for each message in each file, with the first lines that it is about."""
    places = defaultdict(list)
    for each in findings:
        test = f" in {code(each.tests[0].partition('::')[2], 80)}" if not each.tests[1:] else ""
        place = code(each.code, 80) + ("" if each.code.startswith("def test") else test)
        places[f"{each.check} on {code(each.path, 160)}: {code(each.message, 200)}"].append(place)
    lines = [f"{said}, at {some(own, 2)}" for said, own in list(places.items())[:_FINDINGS]]
    rest = sum(map(len, list(places.values())[_FINDINGS:]))
    return [*lines, f"{rest} more"] if rest else lines


def _quote_style(style: HouseStyle) -> dict[str, object]:
    named = [code(each.name, 50) for each in style.fixtures[_FIXTURES:]]
    return {
        "neighbours": [
            {"path": code(path, 160), "names": some([code(name, 50) for name in names], 6)}
            for path, names in style.neighbours.items()
        ],
        "example_file": code(style.example_file, 160),
        "example": block(style.example, "python", EXAMPLE_SIZE) if style.example else "",
        "project_fixtures": [
            *map(describe_fixture, style.fixtures[:_FIXTURES]),
            *([some(named, 20)] if named else []),
        ],
        "guidance": [
            {"path": code(path, 160), "text": block(text, "text", GUIDANCE_SIZE, GUIDANCE_SIZE)}
            for path, text in style.guidance
        ],
    }


def _describe_change(brief: Brief) -> dict[str, str]:
    if not brief.survey or not brief.survey.change:
        return {}
    # `scate step` names the broken tests itself, to a caller who may mend them.
    broken = {} if brief.in_checkout else brief.survey.broken_tests
    return {
        "text": describe_change(brief.survey.change, brief.target.path),
        "lines": some(list_ranges(brief.target.lines), 30),
        "broken": "\n".join(list_broken(broken)),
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
