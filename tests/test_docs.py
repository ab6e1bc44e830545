"""The manual's commands work as written, and its links lead somewhere."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from support.agents import scate
from support.outside import invoke
from support.projects import write
from support.shop import AVERAGE, CART, IMPORTS, MEMBER, NEGATIVE, NEW, shop

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

QUICK = {"mutation": {"limit": 4, "workers": 1}, "planner": {"plans": 1}}
DETACHING = (["campaign", "start"], ["campaign", "resume"])


def commands(page):
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", page.read_text())
    lines = "\n".join(blocks).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("scate ")]


def with_stand_ins(words, claude):
    agents = {"claude": claude, "gemini": "support.writer:OtherIdler"}
    pairs = zip(["", *words], words, strict=False)
    return [agents[word] if flag == "--agent" else word for flag, word in pairs]


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_order(page, tmp_path, home, monkeypatch):
    """Only the README's agent writes tests, since checking them takes most of the time."""
    typed = commands(page)
    agent = "support.writer:Writer" if page == PAGES[0] else "support.writer:Idler"
    has_threshold = any("--fail-under" in words for words in typed)
    root = shop(tmp_path, {NEW: IMPORTS + MEMBER + NEGATIVE + AVERAGE} if has_threshold else {})
    settings = {"agent": agent, "python": sys.executable, "max_turns": 1}
    write(home, {"config.yaml": str(settings | QUICK)})
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    if typed[0][0] in ("runs", "report", "policy"):  # these pages begin on the morning after
        typed.insert(0, ["run", CART])
    monkeypatch.chdir(root)
    for words in typed:
        run = scate if words[:2] in DETACHING and "--dry-run" not in words else invoke
        done = run(*with_stand_ins(words, agent))
        assert done.stdout or done.stderr


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "x", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"docs/[\w/-]*?([\w-]+\.md)", PAGES[0].read_text()))
    assert listed == {page.name for page in PAGES[1:]}
