"""Telling the sentences that a test could check from those that only describe or point."""

import re

_ASIDE = re.compile(
    r"(?i)[(*_]*(see|refer to|cf|todo|fixme|xxx|copyright|licen[sc]ed|read more|thanks|please see"
    r"|for (more|further|details)|(based|adapted|taken|copied|borrowed) (on|from)|inspired by"
    r"|(new|added|changed) in (version|\d)|deprecated|this (module|package|file) (is part|contains)"
    r"|(reporter|assignee|author|owner|labels?|priority|status|date|created|milestone)\**:)(?!\w)"
    r"|\S*://|it is recommended|.{0,80} (is|are) (documented|described|explained) (in|at|below)"
)
_RULE = re.compile(
    r"(?i)\b(must|shall|should|will|cannot|can't|never|always|only|if|when|whenever|unless|whether"
    r"|otherwise|until|(by )?defaults?|rais\w+|return\w*|yields?|ignor\w+|means|instead|rather than"
    r"|at (most|least)|(more|less|greater|fewer) than|up to|between|(in|ex)clusive|one of|either"
    r"|(non-?)?(negative|empty)|positive|sorted|rounded|case-(in)?sensitive|(is|are|does|do) not"
    r"|(is|are) (\w+ly )?(\w+ed|kept|left|set|cut))\b"
)


def is_claim(text: str, words: int = 2) -> bool:
    """Neither a fragment, a question, nor a pointer to something else."""
    is_long_enough = len(re.findall(r"\w\S*", text[:200])) >= words
    return is_long_enough and not text.endswith(("?", ":")) and not _ASIDE.match(text)


def is_rule(text: str) -> bool:
    """It states a condition, a limit or an outcome, and does not just say what a thing is."""
    return bool(_RULE.search(text))
