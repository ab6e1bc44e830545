"""The answer of the analysis tool: the least-covered functions, their paths and dependencies."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from scate.supervisor.model.coverage import Item
from scate.supervisor.model.observation import Observation
from scate.supervisor.model.quoting import code, count, cut
from scate.supervisor.python.analysis.fixtures import describe_fixture, find_fixtures
from scate.supervisor.python.analysis.gaps import Gaps, Shortfall, describe_missed
from scate.supervisor.python.analysis.setup import Setups

LIMIT = 16_000
"""Characters in one answer."""


def analyse(
    observation: Observation,
    root: Path,
    test_folders: Sequence[str],
    limit: int = 10,
    unreachable: Collection[Item] = (),
) -> str:
    """Describe up to `limit` functions, from coverage alone: it never speaks of mutants."""
    target, coverage = observation.target, observation.coverage
    reachable = coverage.leave_out(unreachable)
    gaps = Gaps(replace(observation, coverage=reachable))
    setups = Setups(target, root, gaps)
    shortfalls = gaps.list_shortfalls()
    listed = shortfalls[: max(limit, 0)]
    subject = f"{'The changed lines of ' * target.is_change}{code(target.label, 300)}"
    parts = [f"{subject}: {describe_missed(coverage)}."]
    if reachable != coverage:
        parts.append("Paths that no test can take, such as another platform's, are not listed.")
    if listed:
        parts.append("Functions, and the paths in each, are ranked by what they would gain.")
    parts += [_write_section(shortfall, gaps, setups) for shortfall in listed]
    if len(shortfalls) > len(listed):
        parts.append(f"Not listed: {count(len(shortfalls) - len(listed), 'more function')}.")
    names = {part for s in listed if s.function for part in s.function.name.split(".")}
    if listed and (found := find_fixtures(root, test_folders, names)):
        parts.append("\n- ".join(["Fixtures that exist already:", *map(describe_fixture, found)]))
    return cut("\n\n".join(parts), LIMIT)


def _write_section(shortfall: Shortfall, gaps: Gaps, setups: Setups) -> str:
    paths = gaps.choose_paths(shortfall, 5)
    lines = [shortfall.title, *(f"- {line}" for line in gaps.describe(paths))]
    if shortfall.function:
        setup = setups.describe(shortfall.function, paths)
        notes = {
            "Reads": ", ".join(setup.attributes),
            "Collaborators": ", ".join(setup.collaborators),
            "Depends on": setup.outside,
        }
        lines += [f"{label}: {text}" for label, text in notes.items() if text]
    return "\n".join(lines)
