"""How a project writes its tests: an example from beside the new ones, and what its guides say."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from scate.supervisor.model.results import file_of, function_of
from scate.supervisor.model.target import Target
from scate.supervisor.python.analysis.fixtures import Fixture, list_fixtures_for
from scate.supervisor.python.edit.names import Import
from scate.supervisor.python.edit.outline import PytestOutline
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.placement import assign_definitions, list_neighbours
from scate.supervisor.python.source import Source, decode, parse
from scate.supervisor.workspace.workspace import Workspace

EXAMPLE_SIZE = 1_600
GUIDANCE_SIZE = 1_600
LARGEST_GUIDE = 200_000
MOST_NEIGHBOURS = 6

_GUIDE = re.compile(
    r"(?i)(\.\./)*((\.github|docs?)/([\w-]+/)?)?"
    r"(contributing|testing|tests|develop(ment|ing)|hacking|agents|claude|style\w*)\.(md|rst|txt)"
)
_HEADING = re.compile(r"#+ .*|.+\n[-=~^*+#]{3,}")
_ON_TESTS = re.compile(r"(?i)\btest|\bassert|\bfixture|\bmock")
_ON_STYLE = re.compile(r"(?i)style|standard|convention")
_ADVICE = re.compile(
    r"(?i)\b(assert|fixture|mock|patch|parametri|docstring|nam(e|ing)|class|helper|snapshot|quotes"
    r"|annotat|type hint|writ(e|ing)|prefer|avoid|never|always|don.t|do not|should|must)"
)
_ON_PROCESS = re.compile(r"(?i)\b(run|install|pull request|release|commit|tox|nox)")


@dataclass(frozen=True)
class HouseStyle:
    neighbours: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The test files that are about the target, the nearest first, each with what it tests most."""
    example_file: str = ""
    example: str = ""
    fixtures: tuple[Fixture, ...] = ()
    guidance: tuple[tuple[str, str], ...] = ()
    """A guide's path, and its passages on tests."""


def read_house_style(observer: Observer, target: Target, test_file: str) -> HouseStyle:
    workspace, coverage = observer.workspace, observer.baseline.coverage[target.path]
    project = workspace.project
    neighbours = list_neighbours(workspace, target, coverage)[:MOST_NEIGHBOURS]
    folder = test_file.rpartition("/")[0]
    others = sorted(
        set(filter(project.is_test_module, map(file_of, observer.baseline.results))),
        key=lambda path: (path != test_file, path.rpartition("/")[0] != folder, path),
    )
    reaching = set(map(function_of, coverage.reach))
    examples = (
        (path, text)
        for path in [*neighbours, *others[:MOST_NEIGHBOURS]]
        if (source := parse(decode(workspace.copy.original(path))))
        and (text := _choose_example(source, path, reaching))
    )
    return HouseStyle(
        assign_definitions(target, coverage, neighbours),
        *next(examples, ("", "")),
        fixtures=tuple(list_fixtures_for(workspace.copy.root, test_file)),
        guidance=tuple(_read_guides(workspace)),
    )


def _choose_example(source: Source, path: str, reaching: set[str]) -> str:
    """Show a file's opening, and a test of middling length, if possible one of the target's."""
    outline, body = PytestOutline(source.tree), source.tree.body
    texts = {name: source.block(source.rows(test)) for name, test in outline.tests().items()}
    names = [name for name in texts if len(texts[name]) < EXAMPLE_SIZE * 2 // 3]
    if not (names := [name for name in names if f"{path}::{name}" in reaching] or names):
        return ""
    name = sorted(names, key=lambda each: len(texts[each]))[len(names) // 2]
    classes = (source.lines[getattr(each, "lineno", 1) - 1] for each in outline.scopes(name)[1:])
    test = "".join([*classes, texts[name]])
    first = next(each for each in body if not isinstance(each, Import | ast.Expr))
    opening = source.block(range(source.rows(first).start)).strip()
    if len(opening) > (room := EXAMPLE_SIZE - len(test) - 10):
        opening = opening[:room].rpartition("\n")[0] + "\n..."
    return f"{opening}\n\n\n{test}".strip()


def _read_guides(workspace: Workspace) -> Iterator[tuple[str, str]]:
    project, passages = workspace.project, list[tuple[str, str]]()
    readmes = {
        f"{folder}/README.{kind}" for folder in project.test_folders for kind in ("md", "rst")
    }
    for path in (each for each in project.files if _GUIDE.fullmatch(each) or each in readmes):
        text = (workspace.copy.original(path) or b"")[:LARGEST_GUIDE].decode("utf-8-sig", "replace")
        passages += ((path, each) for each in find_advice(text, is_on_tests="test" in path.lower()))
    chosen = _choose_passages(list(dict.fromkeys(text for _, text in passages)))
    for path in dict.fromkeys(path for path, _ in passages):
        if own := [text for home, text in passages if home == path and text in chosen]:
            chosen -= set(own)  # one guide is often a copy of another
            yield path, "\n".join(own)


def find_advice(page: str, *, is_on_tests: bool) -> Iterator[str]:
    """List the paragraphs and items that say how to write tests, and not how to run them."""
    heading = ""
    # What is indented belongs to the item or the paragraph before it.
    for part in re.split(r"\n\s*\n(?=\S)|\n(?=[-*+] |\d+\. |#+ )", "\n".join(page.splitlines())):
        if found := _HEADING.match(part := part.strip()):
            heading, part = found[0], part[found.end() :].strip()
        is_topical = _ON_TESTS.search(f"{heading} {part}") or _ON_STYLE.search(heading)
        if (is_on_tests or is_topical) and _weigh(part) > 0:
            yield part


def _choose_passages(passages: Sequence[str]) -> set[str]:
    chosen, room = set(), GUIDANCE_SIZE
    for text in sorted(passages, key=lambda each: (not _ON_TESTS.search(each), -_weigh(each))):
        if len(text) < room:
            chosen.add(text)
            room -= len(text) + 1
    return chosen


def _weigh(text: str) -> int:
    return len(_ADVICE.findall(text)) - len(_ON_PROCESS.findall(text))
