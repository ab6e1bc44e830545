"""Turns an offer into the text that the agent is sent."""

import traceback
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from itertools import product
from pathlib import Path

from jinja2 import FileSystemLoader, StrictUndefined, TemplateNotFound, TemplateSyntaxError, nodes
from jinja2.meta import find_undeclared_variables
from jinja2.sandbox import ImmutableSandboxedEnvironment

from scate.supervisor.arms.base import Offer
from scate.supervisor.arms.brief import Brief, make_variables
from scate.supervisor.arms.sample import make_sample_briefs, make_sample_offers
from scate.supervisor.errors import UsageError
from scate.supervisor.model.quoting import block, code, cut, printable
from scate.supervisor.python.house_style import HouseStyle

LIMIT = 16_000
"""Characters in one instruction."""

_FRAME = "instruction.j2"
_QUESTIONS = ("ask_", "coverage_map", "score_keys", "review_", "mend_fixes", "fix_format")
"""How the names of the questions and their parts begin. They get none of a brief's variables."""


def render(offer: Offer, brief: Brief, templates: Path | None = None) -> str:
    """Past `LIMIT` the house style goes, and then the end of the arm's request. The rules stay."""
    return _render(_choose_environment(templates), offer, brief)


def render_question(
    template: str, values: Mapping[str, object], templates: Path | None = None
) -> str:
    """A side question, which has no rules or feedback round it. The caller bounds its values."""
    return _fill(_choose_environment(templates), template, values)


def _render(environment: ImmutableSandboxedEnvironment, offer: Offer, brief: Brief) -> str:
    shared = make_variables(brief)
    task = _fill(environment, offer.template, {**shared, **offer.values})
    text = _fill(environment, _FRAME, {**shared, "task": task})
    if len(text) > LIMIT and brief.style != HouseStyle():
        return _render(environment, offer, replace(brief, style=HouseStyle()))
    if (excess := len(text) - LIMIT) > 0:
        text = _fill(environment, _FRAME, {**shared, "task": cut(task, len(task) - excess)})
    # Agents take a leading `/` or `!` for a command, and a leading `-` may pass for an option.
    return cut(f"Task:\n{text}" if text.startswith(("/", "!", "-")) else text, LIMIT)


def check_templates(folder: Path, arms: Collection[str] = ()) -> None:
    """Tries the user's templates on a sample. Each of the outside `arms` may have one too."""
    if not folder.is_dir():
        raise UsageError(f"The folder of templates {folder} does not exist. Create it or unset it.")
    environment = _make_environment(folder)
    offers, briefs = make_sample_offers(), make_sample_briefs()
    built_in = {file.name: file for each in _find_folders() for file in each.iterdir()}
    known = built_in.keys() | {f"{arm}.j2" for arm in arms}
    provided = {offer.template: set(offer.values) for offer in offers}
    shared = (_FRAME, "rules.j2", "feedback.j2", "style.j2", "change.j2")
    provided |= {name: {"task"} for name in shared}
    for file in sorted(folder.iterdir()):
        if file.name.startswith(".") or file.name.endswith("~") or file.is_dir():
            continue
        # A name that starts with `_` is the user's own, to include from the others.
        if file.name not in known and not file.name.startswith("_"):
            raise UsageError(f"{file}:1: no template has this name.{_suggest(file.name, known)}")
        with _blame_template(environment, file.name):
            environment.get_template(file.name)
        if file.name in built_in:
            own = provided.get(file.name) or _find_variables(built_in[file.name])
            common = () if file.name.startswith(_QUESTIONS) else make_variables(briefs[0])
            _check_names(environment, file, own.union(common))
    for offer, brief in product(offers, briefs):
        _render(environment, offer, brief)
    mark = "the arm's request"
    if mark not in _render(environment, Offer("plain.j2", {"text": mark}), briefs[0]):
        culprit = folder / (_FRAME if (folder / _FRAME).exists() else "plain.j2")
        raise UsageError(
            f"{culprit}:1: it drops {mark}. Put back {{{{ task }}}} or {{{{ text }}}}."
        )


def _choose_environment(folder: Path | None) -> ImmutableSandboxedEnvironment:
    """The user's templates are read afresh. Ours cannot change, and are slow to compile."""
    return _make_environment(folder) if folder else _share_environment()


@cache
def _share_environment() -> ImmutableSandboxedEnvironment:
    return _make_environment(None)


def _make_environment(folder: Path | None) -> ImmutableSandboxedEnvironment:
    environment = ImmutableSandboxedEnvironment(
        loader=FileSystemLoader([*filter(None, [folder]), *_find_folders()], "utf-8-sig"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(code=code, block=block)
    return environment


def _fill(
    environment: ImmutableSandboxedEnvironment, name: str, values: Mapping[str, object]
) -> str:
    with _blame_template(environment, name):
        text = environment.get_template(name).render(values)
    return printable(text).strip()


def _find_folders() -> list[Path]:
    """List the shared folder of built-in templates, and then those of single arms."""
    arms = Path(__file__).parent
    return [arms / "templates", *sorted(arms.glob("*/templates"))]


def _find_variables(template: Path) -> set[str]:
    """Gather the variables of a folder's questions, or of its other templates.

    They include each other, and the sample does not bring every one of them about.
    """
    is_question = template.name.startswith(_QUESTIONS)
    alike = (e for e in template.parent.iterdir() if e.name.startswith(_QUESTIONS) == is_question)
    trees = (_share_environment().parse(file.read_text()) for file in alike)
    return set().union(*map(find_undeclared_variables, trees))


def _check_names(environment: ImmutableSandboxedEnvironment, file: Path, known: set[str]) -> None:
    """Finds a mistyped variable even in a branch that the sample does not take."""
    tree = environment.parse(file.read_text("utf-8-sig"))
    assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
    unknown = find_undeclared_variables(tree) - known - assigned
    for name in tree.find_all(nodes.Name):
        if name.name in unknown:
            hint = _suggest(name.name, known)
            raise UsageError(f"{file}:{name.lineno}: there is no variable {name.name!r}.{hint}")


@contextmanager
def _blame_template(environment: ImmutableSandboxedEnvironment, name: str) -> Iterator[None]:
    """Turns whatever a template raises into a message with its file and line."""
    try:
        yield
    except TemplateSyntaxError as error:
        raise UsageError(f"{error.filename}:{error.lineno}: {error.message}") from error
    except Exception as error:
        assert isinstance(environment.loader, FileSystemLoader)
        folders = {Path(folder) for folder in environment.loader.searchpath}
        frames = traceback.extract_tb(error.__traceback__)
        places = [f"{f.filename}:{f.lineno}" for f in frames if Path(f.filename).parent in folders]
        cause = f"no template {error.name!r}" if isinstance(error, TemplateNotFound) else error
        raise UsageError(f"{places[-1] if places else f'{name}:1'}: {cause}") from error


def _suggest(name: str, known: Collection[str]) -> str:
    nearest = get_close_matches(name, known, 1)
    return f" Did you mean {nearest[0]!r}?" if nearest else f" Use {', '.join(sorted(known))}."
