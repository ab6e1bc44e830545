"""The requirements in a prompt, a ticket or a Markdown page."""

import codecs
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from scate.supervisor.errors import UsageError
from scate.supervisor.model.quoting import clip
from scate.supervisor.model.requirements import Requirement
from scate.supervisor.model.target import Target
from scate.supervisor.python.requirements.prose import (
    Line,
    Statement,
    fenced_at,
    numbered,
    statements_in,
)
from scate.supervisor.python.requirements.relevance import is_claim
from scate.supervisor.python.requirements.split import distinct, of_docstrings, requirement
from scate.supervisor.python.source import read_source

LARGEST_SPEC = 200_000
"""Bytes."""

_HEADING = re.compile(r"(?P<marks>#{1,6})\s+(?P<title>.*)|\*\*(?P<bold>[^*.]{1,60}?):?\*\*:?")
_UNDERLINE = re.compile(r"([-=~])\1{2,}")
_HIDDEN = re.compile(r"\A---\n.*?\n---\n|<!--.*?(-->|\Z)", re.DOTALL)
_MARKUP = re.compile(
    r"(?P<code>`[^`\n]+`)|!\[[^][\n]*\]\([^()\n]*\)|\[(?P<label>[^][\n]+)\]\([^()\n]*\)"
    r"|\*\*(?P<strong>[^*\s][^*\n]*)\*\*|</?(details|summary|br|p|b|i|div|img)\b[^<>\n]*>"
)
_NOT_REQUIRED = re.compile(
    r"(?i)[\d. ]*(out of scope|non-?goals|not in scope|future work|open questions|change ?log"
    r"|licen[sc]e|install(ation|ing)?|contributing|references|see also|(table of )?contents"
    r"|background|motivation|(actual|current) (behaviou?r|results?)|steps to reproduce)\W*"
)


def read_spec(file: Path) -> list[Requirement]:
    """Raises `UsageError` unless it is text of a sane size with a requirement in it."""
    text = _text_of(file).replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise UsageError(f"The spec {file} is empty. Write in it what the code must do.")
    if not (found := of_spec(text, str(file))):
        raise UsageError(
            f"The spec {file} states no requirement. Write sentences or list items: "
            "headings, questions and code do not count."
        )
    return found


def of_spec(text: str, path: str) -> list[Requirement]:
    is_stub = path.endswith((".py", ".pyi"))
    found = _of_stub(text, path) if is_stub else _of_page(text)
    name = Path(path).name
    return distinct(requirement(each, path, (name, title), heading=title) for title, each in found)


def _text_of(file: Path) -> str:
    try:
        if file.exists() and not file.is_file():
            raise UsageError(f"The spec {file} is not a plain file. Save the text in one.")
        with file.open("rb") as stream:
            content = stream.read(LARGEST_SPEC + 1)
    except OSError as error:
        raise UsageError(
            f"Cannot read the spec {file}: {error.strerror}. Check the path."
        ) from None
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_wide else "utf-8-sig", "replace")
    if "\0" in text or text.startswith("%PDF"):
        raise UsageError(f"The spec {file} is binary. Export it as plain text or Markdown.")
    if len(content) > LARGEST_SPEC:
        raise UsageError(
            f"The spec {file} is larger than {LARGEST_SPEC // 1000} kB. "
            "Give only the part that is about these targets."
        )
    if "\ufffd" in text and "\ufffd".encode() not in content:
        raise UsageError(f"The spec {file} is not UTF-8 text. Save it as UTF-8.")
    return text


def _of_stub(text: str, path: str) -> Iterator[tuple[str, Statement]]:
    """A prompt is often a signature with a docstring."""
    try:
        tree = read_source(text).tree
    except SyntaxError as error:
        raise UsageError(f"The spec {path} is not valid Python: {error}. Correct it.") from None
    for each in of_docstrings(Target(path, "", text, tree, range(text.count("\n") + 2))):
        yield each.function or "", Statement(each.text, each.line)


def _of_page(text: str) -> Iterator[tuple[str, Statement]]:
    text = _HIDDEN.sub(lambda hidden: "\n" * hidden[0].count("\n"), text)
    lines = numbered(re.sub(r"(?m)^ {0,3}(>( |$))+", "", text))
    for titles, body in _sections(lines):
        if not any(map(_NOT_REQUIRED.fullmatch, titles)):
            plain = [Line(line.number, _plain(line.raw)) for line in body]
            heading = clip(_plain(titles[-1]), 100) if titles else ""
            yield from ((heading, each) for each in statements_in(plain) if is_claim(each.text))


def _sections(lines: Sequence[Line]) -> Iterator[tuple[list[str], Sequence[Line]]]:
    """Each run of lines, with the headings that it stands under, outermost first."""
    titles: dict[int, str] = {}
    start = index = 0
    while index < len(lines):
        size = fenced_at(lines, index)
        if not size and (heading := _heading_at(lines, index)):
            yield list(titles.values()), lines[start:index]
            level, title, size = heading
            titles = {above: each for above, each in titles.items() if above < level}
            titles[level], start = title, index + size
        index += size or 1
    yield list(titles.values()), lines[start:]


def _heading_at(lines: Sequence[Line], index: int) -> tuple[int, str, int] | None:
    """Its level, its words, and the number of its lines."""
    line, below = lines[index], lines[index + 1].text if index + 1 < len(lines) else ""
    if line.indent < 4 and (found := _HEADING.fullmatch(line.text)):
        return len(found["marks"] or "#######"), (found["title"] or found["bold"]).strip("# "), 1
    stands_alone = line.text[:1].isalnum() and not (index and lines[index - 1].text[:1].isalnum())
    if stands_alone and _UNDERLINE.fullmatch(below) and not line.text.endswith("."):
        return 1 + "=-~".index(below[0]), line.text, 2
    return None


def _plain(text: str) -> str:
    return _MARKUP.sub(lambda found: found["code"] or found["label"] or found["strong"] or "", text)
