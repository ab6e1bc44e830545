"""Cutting a paragraph into sentences, as a reader would."""

import re
from collections.abc import Iterator

_END = re.compile(r"""(?<![.!?])[.!?]+[)\]"'*_\u201d\u2019]{0,3}(?P<gap>\s+)""")
_ENCLOSED = re.compile(
    r"""``.{1,200}?``|`[^`]{1,200}`|\([^()\[\]]{1,300}\)|"[^"]{1,120}"|(?<!\w)'[^']{1,40}'(?!\w)""",
    re.DOTALL,
)
_NEVER_LAST = re.compile(
    r"(?<![\w.])(e\.?g|i\.?e|cf|vs|viz|approx|resp|incl|excl|esp|w\.r\.t|a\.k\.a|mrs?|dr|prof)$",
    re.IGNORECASE,
)
_SOMETIMES_LAST = re.compile(
    r"(?<![\w.])(?i:etc|al|no|nr|figs?|eqs?|sec|ch|vol|pp?|min|max|ver|inc|ltd|st|[a-z](\.[a-z])+"
    r"|jan|feb|mar|apr|aug|sept?|oct|nov|dec)$"
)
_INITIAL = re.compile(r"(?<![\w.])[A-Z]$")
_OPENING = (
    "(The|An?|It|If|When|This|These|Each|Every|All|No|Any|Otherwise|Must|Should|In|For|Only|Unless"
    r"|Returns?|Raises?|Yields?|Defaults?|Note|Use|By)\s"
)
# People leave out the full stop at the end of a line, most of all in tickets.
_BARE_END = re.compile(rf"(?<=[^\s,:;.!?(-])(?P<gap>\n)(?={_OPENING})")


def sentences(text: str) -> Iterator[tuple[int, str]]:
    """Each with its offset, and on one line."""
    masked = _ENCLOSED.sub(lambda found: re.sub(r"\s", "~", found[0]), text)
    ends = [each for each in _END.finditer(masked) if _ends_sentence(text, each)]
    start = 0
    for stop in [*sorted(each.end() for each in (*ends, *_BARE_END.finditer(masked))), len(text)]:
        if sentence := " ".join(text[start:stop].split()):
            yield start, sentence
        start = stop


def _ends_sentence(text: str, end: re.Match[str]) -> bool:
    before, after = text[max(0, end.start() - 12) : end.start()], text[end.end() : end.end() + 12]
    mark = end[0].rstrip()
    if _NEVER_LAST.search(before) or before[-1:].isspace():
        return False
    if _INITIAL.search(before):
        # A variable ends a sentence more often than an initial stands before a name in -s.
        return not after[:1].isupper() or bool(re.match(rf"{_OPENING}|\w+s\s", after))
    return after[:1].isupper() if mark != "." or _SOMETIMES_LAST.search(before) else True
