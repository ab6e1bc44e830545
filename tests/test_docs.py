"""What the manual names exists, and its links lead somewhere."""

import re

import click
import pytest

from support.manual import PAGES, README, ROOT, read_lines, read_prose
from support.outside import click_group

COMMAND = (
    r"(\$ |(\w+=\S* +)*(\S*/)?(scate|python3?|pytest|pip|uvx?|make|git|cd|cp|dask|systemctl) )"
)
OTHER_PROGRAMS_FLAGS = {"--api-key", "--cov", "--cov-config", "--dangerously-bypass-hook-trust"}
NOT_NAMES = {"scate is done", "--fail-"}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@every_page
def test_commands_stand_only_in_sh_blocks_where_they_are_run(page):
    assert [line for line in read_lines(page, typed=False) if re.match(COMMAND, line)] == []


def find_flags(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


def list_flags(command):
    """Its own, and those of all the commands below it."""
    own = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
    return own.union(["--help"], *map(list_flags, getattr(command, "commands", {}).values()))


def find_command(words):
    command = click_group()
    for word in words:
        if not isinstance(command, click.Group) or not re.fullmatch("[a-z]+", word):
            break
        assert word in command.commands, f"There is no command {word}."
        command = command.commands[word]
    return command


def read_source(pattern):
    files = list(ROOT.glob(f"benchmarks/**/{pattern}"))
    assert files, f"There is no benchmark {pattern}."
    return "".join(file.read_text() for file in files)


def find_unknown(mention):
    """What a piece of inline code names that does not exist. Other programs' words pass."""
    first, *rest = re.split(r"\s+", mention)
    if first == "make":
        return set(rest[:1]) - set(re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text()))
    if script := re.match(r"(?:python )?(?:benchmarks/)?(\S+\.py) ", mention):
        known = find_flags(read_source(script[1]))
    elif first == "scate":
        known = list_flags(find_command(rest))
    elif first in click_group().commands:
        known = list_flags(click_group().commands[first])
    elif first.startswith("--"):
        known = list_flags(click_group()) | find_flags(read_source("*.py")) | OTHER_PROGRAMS_FLAGS
    else:
        return set()
    return find_flags(mention) - known


@every_page
def test_the_commands_and_flags_that_are_only_mentioned_exist(page):
    inline = re.findall(r"`([^`]+)`", read_prose(page))
    commands = "|".join(click_group().commands)
    shown = re.findall(
        rf"\bscate (?:{commands})\b[^&|\n]*", "\n".join(read_lines(page, typed=False))
    )
    assert [each for each in {*inline, *shown} - NOT_NAMES if find_unknown(each)] == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", read_prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@every_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "x", read_prose(page))
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"docs/[\w/-]+\.md", README.read_text()))
    assert {ROOT / path for path in listed} == set(PAGES) - {README}
