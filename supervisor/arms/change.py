"""A change as an agent is shown it: quoted as data, and bounded."""

from collections.abc import Iterator, Mapping

from scate.supervisor.model.change import Change, ChangedFile
from scate.supervisor.model.quoting import block, code, some

SIZE = 6_000
"""Characters of it in an instruction."""
MOST_FAILURES = 3
MOST_BROKEN = 40


def describe_change(change: Change, path: str, size: int = SIZE) -> str:
    """Quote what a change says of itself, and its diff with that of the file at `path` first."""
    said = {"description": change.description, "commit messages": "\n\n".join(change.messages)}
    parts = [
        f"Its {name}:\n{block(text, size=size // 4, width=1000)}"
        for name, text in said.items()
        if text.strip()
    ]
    files = sorted(change.files, key=lambda each: (each.path != path, not each.touched))
    room, diff, left_out = size - sum(map(len, parts)), "", []
    for file in files:
        if diff and len(diff) + len(_write_diff(file)) > room:
            left_out.append(code(file.path))
        else:
            diff += _write_diff(file)
    parts.append(f"Its diff:\n{block(diff, 'diff', room)}")
    return "\n\n".join([*parts, *([f"It also changes {some(left_out, 5)}."] if left_out else [])])


def _write_diff(file: ChangedFile) -> str:
    """Without git's headings, and without the whole text of a file that is new or gone."""
    if file.is_deleted or not file.old_path:
        return f"{file.path} is {'deleted' if file.is_deleted else 'new'}.\n"
    _, first, hunks = file.diff.partition("\n@@ ")
    return f"--- {file.old_path}\n+++ {file.path}{first}{hunks.rstrip()}\n"


def list_broken(broken: Mapping[str, str], most: int = MOST_BROKEN) -> Iterator[str]:
    """Write a line for each broken test, the first few with their failures."""
    for number, (test, failure) in enumerate(list(broken.items())[:most]):
        yield f"- {code(test, 200)}" + (f": {code(failure, 240)}" if number < MOST_FAILURES else "")
    if len(broken) > most:
        yield f"- {len(broken) - most} more, which the report names"
