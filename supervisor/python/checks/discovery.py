"""Which tools a project really runs, with which options and on which files.

A hook or a command says so outright. Settings alone count only where there is neither.
"""

import glob
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from scate.supervisor.python.checks.project_files import HOOKS, UNKNOWN, Hook, ProjectFolder
from scate.supervisor.python.checks.tools import BLACK, ISORT, MYPY, RUFF_FORMAT, TOOLS, Tool

_HOOK_IDS = {"ruff-check": "ruff", "ruff-format": "ruff format", "black-jupyter": "black"}
_MYPY_HOOK_OPTIONS = ("--ignore-missing-imports", "--scripts-are-modules")
_PROGRAM = re.compile(rf"(?:.*[/$@])?({'|'.join(TOOLS)})(?:@[\w.]+)?")
# After one of these, a tool's name is only the name of a package or of a task.
_NOT_A_RUN = {
    "install",
    "add",
    "echo",
    "@echo",
    "tox",
    "nox",
    "make",
    "just",
    "pre-commit",
    "which",
}
_TAKES_A_NAME = {"--with", "--from", "--spec", "--group", "--only-group", "--extra", "-e"}
# What says how a tool reports, and not what.
_MODE = re.compile(
    r"-[qvc]|--(no-)?(check(-only)?|diff|fix(-only)?|unsafe-fixes|exit-non-zero-on-\w+|count|quiet"
    r"|show-(fixes|source)|statistics|verbose|colou?r|pretty|install-types|non-interactive|cache"
    r"|force-exclude|filter-files|outputjson)"
)
_MODE_WITH_VALUE = re.compile(
    r"-j|--(jobs|(output-)?format|output(-file)?|cache-dir|junit-xml|[\w-]+-report|msg-template)"
)
_TAKES_A_VALUE = re.compile(r"--(src|project|rcfile|[\w-]*(config|version|length|path)[\w-]*)")


@dataclass(frozen=True)
class PathScope:
    """Patterns for paths from the folder in which a tool runs."""

    required: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()

    def holds(self, path: str) -> bool:
        is_excluded = any(re.search(each, path) for each in self.excluded)
        return not is_excluded and all(re.search(each, path) for each in self.required)


@dataclass(frozen=True)
class ToolUse:
    tool: Tool
    folder: ProjectFolder
    source: str
    """The file that shows it."""
    options: tuple[str, ...] = ()
    scope: PathScope = PathScope()
    is_guess: bool = False
    """Nothing says which files it gets."""
    version: str = ""
    extras: tuple[str, ...] = ()
    """These two are a hook's, which has an environment of its own."""


def find_uses(folders: Sequence[ProjectFolder]) -> list[ToolUse]:
    """List the uses of each tool, in the order in which tools run. The nearest folder is first."""
    run = [use for folder in folders for use in (*_read_hooks(folder), *_read_commands(folder))]
    names, uses = {use.tool.name for use in run}, list[ToolUse]()
    for tool in TOOLS.values():
        own = [use for use in run if use.tool is tool]
        set_up = (use for folder in folders if (use := _read_settings(tool, folder)))
        uses += [use for use in own if not use.is_guess] or own[:1] or list(set_up)[:1]
    if "ruff format" in names:  # it has taken their place, and their settings were left behind
        return [use for use in uses if use.tool not in (BLACK, ISORT) or use.tool.name in names]
    return _settle_ruff_format(uses, is_ruff_run="ruff" in names)


def list_other_hooks(folder: ProjectFolder) -> list[str]:
    """Name the pre-commit hooks that run none of the known tools."""
    return [hook.id for _, hook in _list_hooks(folder) if not any(_read_hook(folder, "", hook))]


def _settle_ruff_format(uses: list[ToolUse], *, is_ruff_run: bool) -> list[ToolUse]:
    """Decide whether ruff formats the project, which settings for its linter do not prove."""
    others = [use for use in uses if use.tool is not RUFF_FORMAT]
    if others == uses or any(use.tool is BLACK for use in uses):
        return others
    (guess,) = (use for use in uses if use.tool is RUFF_FORMAT)
    if "format" in _find_settings(guess):
        return uses
    return others if is_ruff_run else [guess, *others]  # first, so that the linter can overrule it


def _read_settings(tool: Tool, folder: ProjectFolder) -> ToolUse | None:
    found = folder.find_section(tool.sections)
    return _add_scope(ToolUse(tool, folder, found[0], is_guess=True), [], []) if found else None


def _list_hooks(folder: ProjectFolder) -> Iterator[tuple[str, Hook]]:
    hooks = ((repo.rev, hook) for repo in folder.hooks.repos for hook in repo.hooks)
    return ((revision, hook) for revision, hook in hooks if hook.stages != ("manual",))


def _read_hooks(folder: ProjectFolder) -> Iterator[ToolUse]:
    return (use for rev, hook in _list_hooks(folder) for use in _read_hook(folder, rev, hook))


def _read_hook(folder: ProjectFolder, revision: str, hook: Hook) -> Iterator[ToolUse]:
    command = hook.entry or _HOOK_IDS.get(hook.id, hook.id)
    usual = _MYPY_HOOK_OPTIONS if revision and command == MYPY.name else ()
    options = shlex.join(usual if hook.args is None else hook.args)
    scope = PathScope(
        tuple(each.files.pattern for each in (folder.hooks, hook) if each.files),
        tuple(each.exclude.pattern for each in (folder.hooks, hook) if each.exclude),
    )
    version = re.fullmatch(r"v?(\d+\.\d[\w.]*)", revision)
    for use in _read_command(folder, HOOKS, f"{command} {options}"):
        use = replace(use, scope=scope, is_guess=False) if hook.pass_filenames else use
        yield replace(
            use, version=version[1] if version else "", extras=hook.additional_dependencies
        )


def _read_commands(folder: ProjectFolder) -> Iterator[ToolUse]:
    return (use for each in folder.list_commands() for use in _read_command(folder, *each))


def _read_command(folder: ProjectFolder, source: str, line: str) -> Iterator[ToolUse]:
    lexer, tokens = shlex.shlex(line, posix=True, punctuation_chars=True), []
    lexer.whitespace_split = True
    with suppress(ValueError):  # a quotation that goes on in the next line
        tokens = list(lexer)
    for _, group in groupby(tokens, lambda token: not token.strip("&|;<>()")):
        words = list(group)
        for place, word in enumerate(words):
            if word in _NOT_A_RUN or {"--version", "--exit-zero"}.intersection(words):
                break
            if (program := _PROGRAM.fullmatch(word)) and words[place - 1] not in _TAKES_A_NAME:
                name, rest = program[1], words[place + 1 :]
                if name == "ruff" and rest[:1] in (["check"], ["format"]):
                    name = "ruff format" if rest.pop(0) == "format" else name
                yield _read_arguments(ToolUse(TOOLS[name], folder, source), rest)
                break


def _read_arguments(use: ToolUse, words: list[str]) -> ToolUse:
    """Part the options that choose rules from the paths that the command checks."""
    options, paths, excluded, is_vague = list[str](), list[str](), list[str](), False
    words = [word for word in words if not _MODE.fullmatch(word) and word != "--"]
    word = ""
    while words:
        # A word that names no code is an option's value, or else a path that is not there.
        may_be_value = word.startswith("-") and "=" not in word
        word = words.pop(0)
        name, has_value, value = word.partition("=")
        is_package = use.tool is MYPY and name in ("-p", "--package", "-m", "--module")
        is_exclusion = name in ("--exclude", "--extend-exclude")
        takes_value = _MODE_WITH_VALUE.fullmatch(name) or _TAKES_A_VALUE.fullmatch(name)
        if (is_package or is_exclusion or takes_value) and words and not has_value:
            word = f"{name}={(value := words.pop(0))}"
        if is_package:
            paths.append(value)
        elif is_exclusion and (use.tool.exclude_globs or use.tool.exclude_patterns):
            excluded.append(value)
        elif not word.startswith("-") and _names_code(use.folder, word):
            paths.append(word)
        elif UNKNOWN in word or not (word.startswith("-") or may_be_value):
            is_vague |= not word.startswith("-")
        elif not _MODE_WITH_VALUE.fullmatch(name):
            options.append(word)
    is_guess = is_vague or use.tool.spares_tests
    return _add_scope(replace(use, options=tuple(options), is_guess=is_guess), paths, excluded)


def _names_code(folder: ProjectFolder, word: str) -> bool:
    found = glob.iglob(word, root_dir=folder.path, recursive=True)
    return any(each.endswith(".py") or (folder.path / each).is_dir() for each in found)


def _add_scope(use: ToolUse, paths: list[str], excluded: list[str]) -> ToolUse:
    """Narrow a use to a command's paths, or else to those in the settings, less the exclusions."""
    tool, settings = use.tool, _find_settings(use)

    def gather(keys: tuple[str, ...]) -> list[str]:
        values = (settings.get(key) or [] for key in keys)
        return [str(e) for value in values for e in (value if isinstance(value, list) else [value])]

    def split(values: list[str]) -> list[str]:
        return [each for value in values for each in re.findall(r"[^,\s]+", value)]

    paths = paths or split(gather(tool.includes))
    globs = split([*gather(tool.exclude_globs), *(excluded if tool.exclude_globs else ())])
    patterns = [*gather(tool.exclude_patterns), *(() if tool.exclude_globs else excluded)]
    # black, unlike the others, matches paths that start with a slash.
    patterns = [f"(?x){_drop_slashes(p)}" if tool is BLACK else p.strip() for p in patterns]
    required = ["|".join(_translate(each, anywhere=False) for each in paths)] if paths else []
    leaves_out = (*patterns, *(_translate(each, anywhere="/" not in each) for each in globs))
    scope = PathScope(tuple(required), tuple(filter(_is_pattern, leaves_out)))
    return replace(use, scope=scope, is_guess=use.is_guess and not paths)


def _find_settings(use: ToolUse) -> Mapping[str, Any]:
    return (use.folder.find_section(use.tool.sections) or ("", {}))[1]


def _translate(path: str, *, anywhere: bool) -> str:
    """Make a pattern for a file or folder with wildcards. A package may lie in `src/`."""
    if (path := os.path.normpath(path.removeprefix("$MYPY_CONFIG_FILE_DIR/"))) == ".":
        return "^"
    body = re.escape(path).replace(r"\*\*/", "(.*/)?").replace(r"\*", ".*")
    return f"{'(^|/)' if anywhere else '^(src/)?'}{body}(/|$)"


def _drop_slashes(pattern: str) -> str:
    return re.sub(r"(?m)(^|[(|])\s*\^?/", r"\1(^|/)", pattern.replace("(?x)", ""))


def _is_pattern(text: str) -> bool:
    try:
        return bool(re.compile(text))
    except re.error:  # the tool itself will say so
        return False
