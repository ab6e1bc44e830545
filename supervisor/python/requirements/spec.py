"""The requirements in a prompt, a ticket or a Markdown page."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from scate.supervisor.errors import UsageError
from scate.supervisor.model.quoting import clip
from scate.supervisor.model.requirements import Requirement
from scate.supervisor.model.target import Target
from scate.supervisor.python.requirements.docstrings import (
    drop_repeats,
    make_requirement,
    read_docstrings,
)
from scate.supervisor.python.requirements.promises import is_claim, is_exact, is_firm, is_title
from scate.supervisor.python.requirements.prose import (
    ProseLine,
    Statement,
    count_fenced_lines,
    count_title_lines,
    number_lines,
    split_prose,
)
from scate.supervisor.python.source import read_source
from scate.supervisor.settings.layers import decode_saved

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

LARGEST_SPEC = 200_000
"""Bytes."""

_HASHED_TITLE = re.compile(r"(?P<level>#{1,6})(\s+(?P<title>.*))?")
_TICKET = re.compile(r"^\[?([A-Za-z]+[ -])?#?\d+\]?:? ")
_BOLD_TITLE = re.compile(r"\*\*(?P<title>[^*.]{1,60}?):?\*\*:?")
_HIDDEN = re.compile(r"\A---\n.*?\n---\n|<!--.*?(-->|\Z)", re.DOTALL)
_LAYOUT_TAG = re.compile(r"</?(details|summary|br|p|b|i|div|img)\b")
_NOT_REQUIRED = re.compile(
    r"(?i)[\d. ]*(out of scope|non-?goals|not in scope|future work|open questions|change ?log"
    r"|licen[sc]e|install(ation|ing)?|contributing|references|see also|(table of )?contents"
    r"|background|motivation|(actual|current) (behaviou?r|results?)|steps to reproduce)\W*"
)


class _Heading(NamedTuple):
    level: int
    title: str
    row: int
    rows: int


def read_spec(file: Path) -> list[Requirement]:
    """Read a spec file. Raises `UsageError` unless it is sane text with a requirement in it."""
    text = read_page(file, "spec")
    if not text.strip():
        raise UsageError(f"The spec {file} is empty. Write in it what the code must do.")
    if not (found := split_spec(text, str(file))):
        raise UsageError(
            f"The spec {file} states no requirement. Write sentences or list items: "
            "headings, questions and code do not count."
        )
    return found


def split_spec(text: str, path: str) -> list[Requirement]:
    is_stub = path.endswith((".py", ".pyi"))
    found = _split_stub(text, path) if is_stub else _split_page(text)
    name = Path(path).name
    return drop_repeats(
        make_requirement(each, path, (name, title), heading=title) for title, each in found
    )


def read_page(file: Path, kind: str) -> str:
    """Read a text that a person has saved. `kind` names it in an error."""
    try:
        if file.exists() and not file.is_file():
            raise UsageError(f"The {kind} {file} is not a plain file. Save the text in one.")
        with file.open("rb") as stream:
            content = stream.read(LARGEST_SPEC + 1)
    except OSError as error:
        raise UsageError(
            f"Cannot read the {kind} {file}: {error.strerror}. Check the path."
        ) from None
    text = decode_saved(content, "replace")
    if "\0" in text or text.startswith("%PDF"):
        raise UsageError(f"The {kind} {file} is binary. Export it as plain text or Markdown.")
    if len(content) > LARGEST_SPEC:
        raise UsageError(
            f"The {kind} {file} is larger than {LARGEST_SPEC // 1000} kB. "
            "Give only the part that is about these targets."
        )
    if "\ufffd" in text and "\ufffd".encode() not in content:
        raise UsageError(f"The {kind} {file} is not UTF-8 text. Save it as UTF-8.")
    return text


def _split_stub(text: str, path: str) -> Iterator[tuple[str, Statement]]:
    """Split a prompt that is a signature with a docstring."""
    try:
        tree = read_source(text).tree
    except SyntaxError as error:
        raise UsageError(f"The spec {path} is not valid Python: {error}. Correct it.") from None
    for each in read_docstrings(Target(path, "", text, tree, range(text.count("\n") + 2))):
        yield each.function or "", Statement(each.text, each.line)


def _split_page(text: str) -> Iterator[tuple[str, Statement]]:
    # Imported here, since most runs have no spec. Escapes stay, as a statement's id is its text's.
    from markdown_it import MarkdownIt

    markdown = MarkdownIt().disable(["html_block", "escape", "entity", "autolink", "reference"])
    plain = partial(_strip_markup, markdown=markdown)
    text = _HIDDEN.sub(lambda hidden: "\n" * hidden[0].count("\n"), text)
    lines = number_lines(re.sub(r"(?m)^ {0,3}(>( |$))+", "", text))
    titles: dict[int, str] = {}
    start = 0
    for heading in [*_find_headings(lines), _Heading(0, "", len(lines), 0)]:
        if not any(map(_NOT_REQUIRED.fullmatch, titles.values())):
            body = [replace(line, raw=plain(line.raw)) for line in lines[start : heading.row]]
            title = clip(plain(titles[max(titles)]), 100) if titles else ""
            claims = (each for each in split_prose(body) if is_claim(each.text))
            yield from ((title, each) for each in claims if not _is_bare_title(each, lines))
        titles = {level: each for level, each in titles.items() if level < heading.level}
        titles[heading.level], start = heading.title, heading.row + heading.rows


def _find_headings(lines: Sequence[ProseLine]) -> Iterator[_Heading]:
    """Find the headings of Markdown and of reST, and the bold lines of tickets."""
    row = 0
    while row < len(lines):
        line, follows_text = lines[row], row and lines[row - 1].text[:1].isalnum()
        if size := 0 if follows_text else count_title_lines(lines, row):
            title, underline = (each.text for each in lines[row + size - 2 : row + size])
            yield _Heading(1 + "=-~".find(underline[0]) or 4, title, row, size)
        elif line.indent < 4 and (hashed := _HASHED_TITLE.fullmatch(line.text)):
            yield _Heading(len(hashed["level"]), (hashed["title"] or "").rstrip("# "), row, 1)
        elif line.indent < 4 and (bold := _BOLD_TITLE.fullmatch(line.text)):
            yield _Heading(7, bold["title"].strip(), row, 1)
        row += size or count_fenced_lines(lines, row) or 1


def _is_bare_title(statement: Statement, lines: Sequence[ProseLine]) -> bool:
    """Whether it is a title with no markup: a line to itself, with no full stop, above others."""
    if lines[statement.line - 1].text != statement.text or statement.text.endswith("."):
        return False
    above, below = lines[: statement.line - 1], lines[statement.line :]
    if not any(each.text for each in below):
        return False
    if any(each.text for each in above):
        return not above[-1].text and is_title(statement.text)
    words = _TICKET.sub("", statement.text)
    is_short = words[-1:].isalpha() and len(words.split()) <= 8
    return is_short and not (below[0].text or is_firm(words) or is_exact(words))


def _strip_markup(line: str, markdown: "MarkdownIt") -> str:
    """Keep a line's words and code, and drop its images, addresses, bold and layout."""
    kept = []
    for token in markdown.parseInline(line)[0].children or ():
        mark, words = token.markup, token.content
        if token.type == "code_inline":
            kept.append(span if (span := mark + words + mark) in line else f"{mark} {words} {mark}")
        elif token.type != "image" and not _LAYOUT_TAG.match(words):
            kept.append(words or mark * (mark != "**"))
    return "".join(kept)
