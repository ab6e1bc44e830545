"""The statements in running text: plain, Markdown or reST. Code and examples are left out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from scate.supervisor.python.requirements.sentences import sentences
from scate.supervisor.python.source import read_source

DEEPEST = 8
"""Lists within lists."""

FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}(?=\s*\w*$)")
_BULLET = re.compile(r"(?:[-*+•]|(?P<number>\d{1,3}|#)[.)]|\(\w{1,3}\)|[a-z]\))\s+(\[[ xX]\]\s+)?")
_DIRECTIVE = re.compile(r"\.\.(\s|$)")
_ADMONITION = re.compile(r"\.\. (note|warning|important|caution|attention)::\s*|!!! \w+.*")
_RULE = re.compile(r"[-=~^*_+|:# ]{3,}")
_COLUMNS = re.compile(r"=+( +=+)+")
_INTRODUCES_EXAMPLE = re.compile(
    r"(?i)\b(examples?|for instance|e\.g|usage|like (this|so)|as follows|the following)\b"
)


@dataclass(frozen=True)
class Line:
    number: int
    raw: str

    @property
    def text(self) -> str:
        return self.raw.strip()

    @property
    def indent(self) -> int:
        return len(self.raw) - len(self.raw.lstrip())

    def after(self, count: int) -> "Line":
        """With the first characters of its text blanked, so that the rest keeps its column."""
        return Line(self.number, " " * (self.indent + count) + self.text[count:])


@dataclass(frozen=True)
class Statement:
    text: str
    line: int

    def led_by(self, lead: str) -> "Statement":
        return replace(self, text=f"{lead} {self.text}".strip())


def numbered(text: str) -> list[Line]:
    return [Line(number, raw.expandtabs(4)) for number, raw in enumerate(text.split("\n"), 1)]


def under(lines: Sequence[Line], index: int) -> list[Line]:
    """The lines that follow this one and are indented further."""
    return _deeper(lines, index + 1, lines[index].indent)


def statements_in(lines: Sequence[Line], depth: int = 0) -> list[Statement]:
    found: list[Statement] = []
    index, lead, leader = 0, "", 0
    while index < len(lines):
        line = lines[index]
        is_introduced = bool(found) and found[-1].text.endswith(":")
        if not line.text:
            index += 1
        elif size := _code_at(lines, index, found[-1].text if is_introduced else "", leader):
            if is_introduced:
                found[-1:] = _without_its_example(found[-1])
            index += size
        elif depth < DEEPEST and (mark := _BULLET.match(line.text) or _ADMONITION.match(line.text)):
            lead = found.pop().text.rstrip(":") + ":" if is_introduced else lead
            body = [line.after(mark.end()), *_rest_of_item(lines, index)]
            found += [each.led_by(lead) for each in statements_in(body, depth + 1)]
            index += len(body)
        else:
            rows = _table_at(lines, index)
            block = rows or _paragraph_at(lines, index)
            found += _of_table(rows) if rows else _of_paragraph(block)
            index, lead, leader = index + len(block), "", line.indent
    return found


def fenced_at(lines: Sequence[Line], index: int) -> int:
    """How many lines of fenced code start here."""
    if not (fence := FENCE.match(lines[index].text)):
        return 0
    closing = (n for n in range(index + 1, len(lines)) if lines[n].text.startswith(fence[0]))
    return next(closing, len(lines) - 1) - index + 1


def _code_at(lines: Sequence[Line], index: int, introduction: str, indent: int) -> int:
    """How many lines that are not prose start here. `indent` is that of the introduction."""
    line = lines[index]
    if line.text.startswith((">>>", "$ ")):
        return len(_filled(lines, index))
    if _DIRECTIVE.match(line.text) and not _ADMONITION.match(line.text):
        return 1 + len(under(lines, index))
    if size := fenced_at(lines, index):
        return size
    if _RULE.fullmatch(line.text) and not _COLUMNS.fullmatch(line.text):
        return 1
    if line.indent > indent and not _BULLET.match(line.text) and index:
        block = _deeper(lines, index, indent)
        if introduction.endswith("::") or _is_python(block):
            return len(block)
    return 0


def _is_python(block: Sequence[Line]) -> bool:
    source = "\n".join(line.raw[block[0].indent :] for line in block)
    try:
        read_source(source)
    except SyntaxError:
        return False
    return bool(re.search(r"[=(]|import ", source))


def _without_its_example(introduction: Statement) -> list[Statement]:
    """`Sorts by key, for example:` still says something. `Use it like this:` does not."""
    text = introduction.text
    if pointer := _INTRODUCES_EXAMPLE.search(text):
        text = text[: pointer.start()].rpartition(",")[0]
    return [replace(introduction, text=text.rstrip(": "))] if text else []


def _deeper(lines: Sequence[Line], start: int, indent: int) -> list[Line]:
    rest = (lines[n] for n in range(start, len(lines)))
    return list(takewhile(lambda line: not line.text or line.indent > indent, rest))


def _filled(lines: Sequence[Line], index: int) -> list[Line]:
    return list(takewhile(lambda line: line.text, (lines[n] for n in range(index, len(lines)))))


def _paragraph_at(lines: Sequence[Line], index: int) -> list[Line]:
    end = index + 1
    while end < len(lines) and not _interrupts(lines[end], lines[end - 1]):
        end += 1
    return list(lines[index:end])


def _interrupts(line: Line, previous: Line) -> bool:
    text = line.text
    if bullet := _BULLET.match(text):
        # A wrapped line may happen to start with the number that ends its sentence.
        return bullet["number"] in (None, "1", "#") or previous.text.endswith((".", ":"))
    is_set_off = previous.text.endswith(":") and line.indent > previous.indent
    is_markup = _DIRECTIVE.match(text) or FENCE.match(text) or _RULE.fullmatch(text)
    return bool(not text or is_set_off or is_markup or text.startswith((">>>", "|")))


def _rest_of_item(lines: Sequence[Line], index: int) -> list[Line]:
    """What is indented below it, or else a wrapped line that nobody troubled to indent."""
    rest = under(lines, index)
    if rest:
        return rest
    following = _paragraph_at(lines, index)[1:]
    return list(takewhile(lambda line: line.text[0].islower(), following))


def _of_paragraph(lines: Sequence[Line]) -> Iterator[Statement]:
    text, row, counted = "\n".join(line.text for line in lines), 0, 0
    for offset, sentence in sentences(text):
        row, counted = row + text.count("\n", counted, offset), offset
        yield Statement(sentence, lines[row].number)


def _table_at(lines: Sequence[Line], index: int) -> list[Line]:
    text = lines[index].text
    is_table = (text.startswith("|") and text.count("|") > 2) or _COLUMNS.fullmatch(text)
    return _filled(lines, index) if is_table else []


def _of_table(lines: Sequence[Line]) -> Iterator[Statement]:
    """A row is one statement, with each cell after the title of its column."""

    def cells(line: Line) -> list[str]:
        between = r"(?<!\\)\|" if line.text.startswith("|") else r"\s{2,}"
        return [cell.strip() for cell in re.split(between, line.text.strip("|"))]

    rows = [line for line in lines if not _RULE.fullmatch(line.text)]
    for row in rows[1:]:
        pairs = zip(cells(rows[0]), cells(row), strict=False)
        yield Statement("; ".join(f"{title}: {cell}" for title, cell in pairs if cell), row.number)
