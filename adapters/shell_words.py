"""Finds the programs and scripts that a shell command line names, without running it."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_TOKEN = re.compile(
    r"""(?P<separator>[;&|()\n])
      | (?P<redirection>\d*[<>]+&?\s*)?
        (?P<word>(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\s;&|()<>'"\\])+)""",
    re.VERBOSE,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_INTERPRETER = re.compile(r"python[\d.]*|(ba|da|z)?sh|node|ruby|perl|uv")
_EXPANDS = re.compile(r"[$`*?~#]")


@dataclass(frozen=True)
class Word:
    text: str
    span: tuple[int, int]
    is_script: bool
    """Whether an interpreter reads it. Otherwise it is the program."""


def list_programs(line: str) -> Iterator[list[Word]]:
    """Yield the program and script of each command. Words that the shell expands are left out."""
    for first, *arguments in _split_commands(line):
        program = _read_word(first, is_script=False)
        words = [] if _EXPANDS.search(first["word"]) else [program]
        if _INTERPRETER.fullmatch(Path(program.text).name):
            words += _find_script(arguments)
        yield words


def anchor_paths(line: str, start: Path, copy: Path) -> str:
    """Make absolute each program or script that exists from `start` but not in the copy."""
    for word in reversed([word for words in list_programs(line) for word in words]):
        is_path = word.is_script or "/" in word.text
        if is_path and os.path.isfile(start / word.text) and not os.path.exists(copy / word.text):
            line = line[: word.span[0]] + shlex.quote(str(start / word.text)) + line[word.span[1] :]
    return line


def _split_commands(line: str) -> list[list[re.Match[str]]]:
    commands: list[list[re.Match[str]]] = [[]]
    # What follows `<<` is a document's text, not commands.
    text = line.partition("<<")[0].replace("\\\n", "  ")  # as long, so that spans stay true
    for token in _TOKEN.finditer(text):
        if token["separator"]:
            commands.append([])
            continue
        is_prefix = _ASSIGNMENT.match(token["word"]) or token["word"] in ("exec", "env")
        if not token["redirection"] and (commands[-1] or not is_prefix):
            commands[-1].append(token)
    return [command for command in commands if command]


def _find_script(arguments: list[re.Match[str]]) -> Iterator[Word]:
    for argument in arguments:
        text = argument["word"]
        if re.fullmatch(r"-[a-zA-Z]*[cm]|-", text) or _EXPANDS.search(text):
            return
        if not text.startswith("-") and text != "run":
            yield _read_word(argument, is_script=True)
            return


def _read_word(token: re.Match[str], *, is_script: bool) -> Word:
    return Word("".join(shlex.split(token["word"])), token.span("word"), is_script)
