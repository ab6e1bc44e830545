"""Finding a quotation in the project as it stood, however its lines are wrapped or marked up."""

import re

from scate.supervisor.workspace.workspace import Workspace

LARGEST = 1 << 20
_WORD = re.compile(r"[^\W_]+")


def find_quotation(workspace: Workspace, quotation: str) -> str:
    """Return the `path:line` at which these words stand in this order, or ""."""
    parts = [
        words for part in re.split(r"\.\.\.|\u2026", quotation) if (words := _WORD.findall(part))
    ]
    if not parts:
        return ""
    patterns = [re.compile(r"[\W_]+".join(words), re.IGNORECASE) for words in parts]
    # git narrows the search, and sees no file that an agent has written since.
    longest = max((word for words in parts for word in words), key=len)
    found = workspace.copy.git.attempt("grep", "-I", "-i", "-l", "-z", "-F", "-e", longest, "HEAD")
    # PKG-INFO only repeats the README.
    for name in sorted((found or "").split("\0")[:-1], key=lambda each: each.endswith("PKG-INFO")):
        path = workspace.copy.from_top(name.removeprefix("HEAD:"))
        text = (workspace.copy.original(path) or b"")[:LARGEST].decode(errors="replace")
        if all(matches := [pattern.search(text) for pattern in patterns]) and matches[0]:
            return f"{path}:{text.count(chr(10), 0, matches[0].start()) + 1}"
    return ""
