"""pytest's failures as a reader needs them: the place apart from the value, and no scratch path."""

import re

PLACE = re.compile(r"(?s)(.*) at ([^\n]+\.\w+:\d+)")
TEMPORARY = re.compile(
    r"""(?:/[^\s'"/]+)*/pytest-of-[^\s'"/]+/pytest-\d+/(?:popen-gw\d+/)?[\w.-]+"""
)
SHORTENED = re.compile(r"""(?<=['"])/tmp/[^\s'"]*?(?=\.\.\.)""")
"""What pytest leaves of a temporary path in a value that it has cut."""
POINTERS = re.compile(r"(?m)\n\s*\? [ ^+-]*$")


def split_failure(failure: str) -> tuple[str, str]:
    """Split a stored failure into its message and its `path:line`, which may be empty."""
    found = PLACE.fullmatch(failure)
    message, place = found.groups() if found else (failure, "")
    return hide_scratch(message), place


def hide_scratch(message: str) -> str:
    tidy = SHORTENED.sub("<tmp>", TEMPORARY.sub("<tmp>", message))
    # A diff's pointers would now stand under the wrong characters.
    return message if tidy == message else POINTERS.sub("", tidy)


def tidy_failure(failure: str) -> str:
    """Give the whole message, and the place on a line of its own."""
    message, place = split_failure(failure)
    return f"{message}\nat {place}" if place else message


def summarise_failure(failure: str) -> str:
    """Give the message's first line, where there is room for no more."""
    return split_failure(failure)[0].partition("\n")[0]
