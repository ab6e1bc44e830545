"""The manual's commands work as written, and its links lead somewhere."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from support.agents import scate
from support.projects import write
from support.shop import CART, shop

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
STAND_INS = {"claude": "support.writer:Writer", "gemini": "support.writer:OtherWriter"}


def commands(page):
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", page.read_text())
    lines = "\n".join(blocks).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("scate ")]


def with_stand_ins(words):
    pairs = zip(["", *words], words, strict=False)
    return [STAND_INS[word] if flag == "--agent" else word for flag, word in pairs]


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_order(page, tmp_path, home, monkeypatch):
    root, typed = shop(tmp_path), commands(page)
    settings = {"agent": STAND_INS["claude"], "python": sys.executable, "max_turns": 1}
    write(home, {"config.yaml": str(settings | {"mutation": {"limit": 6}})})
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    if typed[0][0] in ("runs", "report", "policy"):  # these pages begin on the morning after
        typed.insert(0, ["run", CART])
    for words in typed:
        done = scate(*with_stand_ins(words), cwd=root)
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
    listed = set(re.findall(r"docs/(\w+\.md)", PAGES[0].read_text()))
    assert listed == {page.name for page in PAGES[1:]}
