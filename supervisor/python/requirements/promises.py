"""Telling a sentence that promises something from one that names, advises or points elsewhere.

These are rules of thumb for English. A promise that is left out is never tested, whereas the agent
can skip a sentence that promises nothing, so they lean towards keeping.
"""

import re

_ASIDE = re.compile(
    r"(?i)[(*_]*(see|refer to|cf|todo|fixme|xxx|copyright|licen[sc]ed|read more|thanks|please see"
    r"|for (more|further|details)|(based|adapted|taken|copied|borrowed) (on|from)|inspired by"
    r"|(new|added|changed) in (version|\d)|deprecated|this (module|package|file) (is part|contains)"
    r"|(reporter|assignee|author|owner|title|subject|labels?|priority|status|date|created"
    r"|milestone)\**:)(?!\w)"
    r"|\S*://|it is recommended|.{0,80} (is|are) (documented|described|explained) (in|at|below)"
    r"|.{0,40} (borrowed|adapted|ported) from|\[\w+\]_? "
)
_CONDITION = re.compile(
    r"(?i)\b(must|shall|should|will|cannot|can't|never|always|only|if|when|whenever|unless|whether"
    r"|otherwise|until|(by )?defaults?|rais\w+|return\w*|yields?|ignor\w+|means|instead|rather than"
    r"|at (most|least)|(more|less|greater|fewer) than|up to|between|(in|ex)clusive|one of|either"
    r"|(non-?)?(negative|empty)|positive|sorted|rounded|case-(in)?sensitive|(is|are|does|do) not"
    r"|(is|are) (\w+ly )?(\w+ed|kept|left|set|cut))\b"
)
_ADVICE = re.compile(
    r"(?i)\b(useful|handy|convenien(t|ce)|suitable|intended (to|for)|meant (to|for)|use[- ]cases?"
    r"|typical(ly)?|usually|commonly|recommended|thread-safe|performance|efficient(ly)?|faster"
    r"|slower|optimi[sz]ation|more or less|internal(ly| use)|experimental|in the future|probably"
    r"|(this|it|which) (helps|makes it|allows you|lets you)|(should|can) be used (instead|to|for)"
    r"|you (may|might) want|sub-?class(es)? (can|may|should|must)|overrid(e|den) (this|in|by))\b"
    r"|^(use (this|it)|use \S+ (for|instead)|just|consider|prefer|be careful)\b|\bmostly for\b"
    r"|\b(suggested|preferable|for (backwards? )?compatibility|complexity|might|rare(ly)?|if you)\b"
    r"|\bmay be used\b|(?-i:\bO\()|\b(based on|outlined in|described in) .*\]_"
    r"|\bis (similar to|different from|analogous to)\b(?!.*\b(but|except)\b)"
)
_FIRM = re.compile(
    r"(?i)\b(must|never|always|rais(es|ed)|(will|to) raise|thrown?s?|returns|defaults?|unless"
    r"|otherwise|at (most|least)|(in|ex)clusive|ignored|unchanged|exactly"
    r"|m(ax|in)imum|(low|high|small|larg)est)\b"
)
_EXACT = re.compile(
    r"""\b\d|["'][^"' ]*["']|\b(None|True|False)\b"""
    r"|\b(in|number of) (\w*seconds|ms|minutes|hours|days|\w*bytes|bits|cents|percent|UTC)\b"
)
_NAMES_A_KIND = re.compile(
    r"(?i)(an?|the|this|base|abstract|represents?|\w+ (for|of)|\w+ (class|type|object))\b"
    r"(?!.*\b(that|which|is|are|has|have)\b)"
)
_NAMES_A_TYPE = re.compile(
    r"(?i)(\(optional\) )?(an?|instance|list|dict\w*|iterable)\b"
    r"(?!.*\b(to|for|that|which|whose|or|used|where|\w+ing)\b)"
)
_PURPOSE = re.compile(r"\bto \w+( .*)? (to|for|from|with|as)\b|\b(can|may) be\b|^[Ss]ame as\b")
_TITLE_CASE = re.compile(r"[A-Z][\w'-]* (([A-Z][\w'-]*|and|of|for|in|the|&) )*[A-Z][a-z]+")
_ONLY_A_NAME = re.compile(r"(?i)[\w -]*\b(methods|functions|classes)\b[\w ]*: [:\w]*`[~\w.]+`")
_EMPTY_WORDS = """
a an the this that these it its of to for in on from with by as or and be is are will use used using
given provided specified new optional optionally any some one more get return returns returned input
output result resulting value name object instance class type function method callable argument
parameter keyword additional string str text int integer float number bool boolean flag list tuple
dict dictionary mapping set sequence iterable iterator collection container self current helper
first second required indicate how which what identifier pass passed apply
"""
_EMPTY = frozenset(word[:5].rstrip("s") for word in _EMPTY_WORDS.split())


def is_claim(text: str, words: int = 2) -> bool:
    """Whether a text says something: it is no fragment, question or pointer to elsewhere."""
    is_long_enough = len(re.findall(r"\w\S*", text[:200])) >= words
    is_pointer = _ASIDE.match(text) or _ONLY_A_NAME.fullmatch(text)
    return is_long_enough and not text.endswith(("?", ":")) and not is_pointer


def is_rule(text: str) -> bool:
    """Whether a text states a condition, a limit or an outcome, and not just what a thing is."""
    return bool(_CONDITION.search(text)) or is_firm(text)


def is_firm(text: str) -> bool:
    """Whether a text leaves the code no latitude: it names a default, a bound or an error."""
    return bool(_FIRM.search(text))


def is_exact(text: str) -> bool:
    """Whether a text holds a number, another literal value or a unit."""
    return bool(_EXACT.search(text))


def is_advice(text: str) -> bool:
    """Whether a text says when or why to use a thing, which no test can check."""
    return bool(_ADVICE.search(text)) and not is_firm(text)


def is_title(text: str) -> bool:
    """Whether a text is a few words that make no sentence, such as "How It Works"."""
    return bool(_TITLE_CASE.fullmatch(text)) and not is_exact(text)


def names_a_kind(text: str) -> bool:
    """Whether a text only says what a thing is, as "A door of a house" does."""
    return not is_rule(text) and (bool(_NAMES_A_KIND.match(text)) or count_news(text) < 2)


def describes_a_role(text: str, known: str) -> bool:
    """Whether a parameter's line says what the argument does, beyond its type and `known`."""
    if _PURPOSE.search(text):
        return count_news(text, known) > 0
    return not _NAMES_A_TYPE.match(text) and count_news(text, known) > 1


def count_news(text: str, known: str = "") -> int:
    """Count the words that add to `known`, leaving out those that only link or name a type."""
    return len(_list_stems(text) - _list_stems(known) - _EMPTY)


def _list_stems(text: str) -> set[str]:
    words = re.findall(r"[A-Z]?[a-z]+|[^\W_a-z]+", text)
    return {word.lower()[:5].rstrip("s") for word in words if len(word) > 1}
