"""Splitting running text into the statements that a test could check.

Docstrings and tickets mix Markdown, reST and plain habits, and follow no grammar strictly, so these
rules are lenient. Code and examples are left out.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from scate.supervisor.python.source import read_source

DEEPEST = 8
"""Lists within lists."""

UNDERLINE = re.compile(r"""([-=~`^*+#"'._:])\1{2,}|--|==""")
_HEADING = re.compile(r"#{1,6} +\w.*|\*\*[^*.]{1,60}\*\*")
_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}(?=\s*\w*$)")
_BULLET = re.compile(r"(?:[-*+•]|(?P<number>\d{1,3}|#)[.)]|\(\w{1,3}\)|[a-z]\))\s+(\[[ xX]\]\s+)?")
_DIRECTIVE = re.compile(r"\.\.(\s|$)")
_ADMONITION = re.compile(r"\.\. (note|warning|important|caution|attention)::\s*|!!! \w+.*")
_DIVIDER = re.compile(r"[-=~^*_+|:# ]{3,}")
_COLUMNS = re.compile(r"=+( +=+)+")
_INTRODUCES_EXAMPLE = re.compile(
    r"(?i)\b(examples?|for instance|e\.g|usage|like (this|so)|as follows|the following)\b"
)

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


@dataclass(frozen=True)
class ProseLine:
    number: int
    raw: str

    @property
    def text(self) -> str:
        return self.raw.strip()

    @property
    def indent(self) -> int:
        return len(self.raw) - len(self.raw.lstrip())

    def after(self, count: int) -> "ProseLine":
        """Blank the first characters of its text, so that the rest keeps its column."""
        return ProseLine(self.number, " " * (self.indent + count) + self.text[count:])


@dataclass(frozen=True)
class Statement:
    text: str
    line: int

    def with_lead(self, lead: str) -> "Statement":
        return replace(self, text=f"{lead} {self.text}".strip())


def number_lines(text: str) -> list[ProseLine]:
    return [ProseLine(number, raw.expandtabs(4)) for number, raw in enumerate(text.split("\n"), 1)]


def lines_under(lines: Sequence[ProseLine], index: int) -> list[ProseLine]:
    """The lines that follow this one and are indented further."""
    return _take_deeper(lines, index + 1, lines[index].indent)


def split_prose(lines: Sequence[ProseLine], depth: int = 0, margin: int = 0) -> list[Statement]:
    """Split lines into sentences, list items and table rows. An item carries its list's lead."""
    found: list[Statement] = []
    index, lead, leader = 0, "", margin
    while index < len(lines):
        line = lines[index]
        is_introduced = bool(found) and found[-1].text.endswith(":")
        introduction = found[-1].text if is_introduced else ""
        if not line.text:
            index += 1
        elif size := count_title_lines(lines, index) or int(_is_heading(lines, index)):
            index, lead = index + size, ""
        elif size := _count_code_lines(lines, index, introduction, leader):
            if is_introduced:
                found[-1:] = _without_its_example(found[-1])
            index += size
        elif depth < DEEPEST and (mark := _BULLET.match(line.text) or _ADMONITION.match(line.text)):
            lead = found.pop().text.rstrip(":") + ":" if is_introduced else lead
            body = [line.after(mark.end()), *_rest_of_item(lines, index)]
            found += [each.with_lead(lead) for each in split_prose(body, depth + 1)]
            index += len(body)
        elif depth < DEEPEST and is_introduced and line.indent > leader:
            body, term = _take_deeper(lines, index, leader), found.pop().text
            found += [each.with_lead(term) for each in split_prose(body, depth + 1, line.indent)]
            index += len(body)
        else:
            rows = _table_at(lines, index)
            block = rows or _paragraph_at(lines, index)
            found += _split_table(rows) if rows else _split_paragraph(block)
            index, lead, leader = index + len(block), "", line.indent
    return found


def count_title_lines(lines: Sequence[ProseLine], index: int) -> int:
    """How many lines of an underlined title start here: two, or three with a line above it."""
    first, second, third = ([line.text for line in lines[index : index + 3]] + ["", ""])[:3]
    if first == third and UNDERLINE.fullmatch(first) and 0 < len(second) <= len(first):
        return 3 * (len(first) > 3)  # three backticks open a fence
    if not (re.match(r"[`*_:]{0,2}\w", first) and UNDERLINE.fullmatch(second)):
        return 0
    if _FENCE.match(second):
        return 2 * (len(second) >= len(first) or (len(second) > 4 and first[-1] not in ".:"))
    return 2 * (not first.endswith("."))


def _is_heading(lines: Sequence[ProseLine], index: int) -> bool:
    """Whether a line is a heading of Markdown, or stands alone in bold."""
    return bool(_HEADING.fullmatch(lines[index].text)) and not (index and lines[index - 1].text)


def count_fenced_lines(lines: Sequence[ProseLine], index: int) -> int:
    """How many lines of fenced code start here."""
    if not (fence := _FENCE.match(lines[index].text)):
        return 0
    closing = (n for n in range(index + 1, len(lines)) if lines[n].text.startswith(fence[0]))
    return next(closing, len(lines) - 1) - index + 1


def _count_code_lines(
    lines: Sequence[ProseLine], index: int, introduction: str, indent: int
) -> int:
    """How many lines that are not prose start here. `indent` is that of the introduction."""
    line = lines[index]
    if line.text.startswith((">>>", "$ ")):
        return len(_take_paragraph(lines, index))
    if _DIRECTIVE.match(line.text) and not _ADMONITION.match(line.text):
        return 1 + len(lines_under(lines, index))
    if size := count_fenced_lines(lines, index):
        return size
    if _DIVIDER.fullmatch(line.text) and not _COLUMNS.fullmatch(line.text):
        return 1
    if line.indent > indent and not _BULLET.match(line.text) and index:
        block = _take_deeper(lines, index, indent)
        if introduction.endswith("::") or _is_python(block):
            return len(block)
    return 0


def _is_python(block: Sequence[ProseLine]) -> bool:
    source = "\n".join(line.raw[block[0].indent :] for line in block)
    try:
        read_source(source)
    except SyntaxError:
        return False
    return bool(re.search(r"[=(]|import ", source))


def _without_its_example(introduction: Statement) -> list[Statement]:
    """Keep what `Sorts by key, for example:` still says. `Use it like this:` says nothing."""
    text = introduction.text
    if pointer := _INTRODUCES_EXAMPLE.search(text):
        text = text[: pointer.start()].rpartition(",")[0]
    return [replace(introduction, text=text.rstrip(": "))] if text else []


def _take_deeper(lines: Sequence[ProseLine], start: int, indent: int) -> list[ProseLine]:
    rest = (lines[n] for n in range(start, len(lines)))
    return list(takewhile(lambda line: not line.text or line.indent > indent, rest))


def _take_paragraph(lines: Sequence[ProseLine], index: int) -> list[ProseLine]:
    return list(takewhile(lambda line: line.text, (lines[n] for n in range(index, len(lines)))))


def _paragraph_at(lines: Sequence[ProseLine], index: int) -> list[ProseLine]:
    end = index + 1
    while end < len(lines) and not _interrupts(lines[end], lines[end - 1]):
        end += 1
    return list(lines[index:end])


def _interrupts(line: ProseLine, previous: ProseLine) -> bool:
    text = line.text
    if bullet := _BULLET.match(text):
        # A wrapped line may happen to start with the number that ends its sentence.
        return bullet["number"] in (None, "1", "#") or previous.text.endswith((".", ":"))
    is_set_off = previous.text.endswith(":") and line.indent > previous.indent
    is_markup = _DIRECTIVE.match(text) or _FENCE.match(text) or _DIVIDER.fullmatch(text)
    return bool(not text or is_set_off or is_markup or text.startswith((">>>", "|")))


def _rest_of_item(lines: Sequence[ProseLine], index: int) -> list[ProseLine]:
    """What is indented below it, or else a wrapped line that nobody troubled to indent."""
    rest = lines_under(lines, index)
    if rest:
        return rest
    following = _paragraph_at(lines, index)[1:]
    return list(takewhile(lambda line: line.text[0].islower(), following))


def _split_paragraph(lines: Sequence[ProseLine]) -> Iterator[Statement]:
    text, row, counted = "\n".join(line.text for line in lines), 0, 0
    for offset, sentence in split_sentences(text):
        row, counted = row + text.count("\n", counted, offset), offset
        yield Statement(sentence, lines[row].number)


def _table_at(lines: Sequence[ProseLine], index: int) -> list[ProseLine]:
    text = lines[index].text
    is_table = (text.startswith("|") and text.count("|") > 2) or _COLUMNS.fullmatch(text)
    return _take_paragraph(lines, index) if is_table else []


def _split_table(lines: Sequence[ProseLine]) -> Iterator[Statement]:
    """Make each row a statement, with each cell after the title of its column."""

    def cells(line: ProseLine) -> list[str]:
        between = r"(?<!\\)\|" if line.text.startswith("|") else r"\s{2,}"
        return [cell.strip() for cell in re.split(between, line.text.strip("|"))]

    rows = [line for line in lines if not _DIVIDER.fullmatch(line.text)]
    for row in rows[1:]:
        pairs = zip(cells(rows[0]), cells(row), strict=False)
        yield Statement("; ".join(f"{title}: {cell}" for title, cell in pairs if cell), row.number)


def split_sentences(text: str) -> Iterator[tuple[int, str]]:
    """Cut a paragraph as a reader would. Each sentence comes with its offset, on one line."""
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
