"""The page in a real browser. Most tests read one real run, with two bugs and many fates."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from scate.supervisor.model.reports import ImpossibilityClaim
from scate.supervisor.report.markdown import markdown
from scate.supervisor.report.page.run import render_html
from support.browser import chromium, emulate
from support.outside import invoke, invoke_json
from support.projects import git, write
from support.reported import FINISHED, HOSTILE, UNDER_WAY, details_in, restore_format_1, with_text
from support.reviewing import AVERAGE_FIX, hunt, opinion
from support.shop import CART, NEW, shop

pytestmark = pytest.mark.slow
OPEN_ALL = "document.querySelectorAll('details').forEach((each) => (each.open = true))"
IS_IN_VIEW = """
const { top, bottom, height } = arguments[0].getBoundingClientRect();
return height > 0 && top >= 0 && bottom <= innerHeight;
"""
WRITTEN = {
    "tests/conftest.py": "import pytest\n\n\n@pytest.fixture\ndef nothing():\n    return []\n",
    "tests/helpers.py": "from shop.cart import price\n"
    "\n\ndef copy_of(items):\n    return list(items)\n"
    "\n\ndef charge(count):\n    return price(count, member=True)\n",
    NEW: """\
import pytest
from helpers import charge, copy_of

from shop.cart import average, price


@pytest.mark.xfail(strict=True, reason="an empty cart has no average")
def test_empty(nothing):
    assert average(copy_of(nothing)) == 0


@pytest.mark.xfail(strict=True, reason="a member is paid to buy nothing")
def test_receipt(tmp_path):
    assert f"{tmp_path}/{charge(0)}" == f"{tmp_path}/0"


@pytest.mark.parametrize("order", [(2, False), (3, False), (4, False), (2, True)])
def test_prices(order):
    assert price(*order) == order[0] * 10 - order[1] * 5


def test_wrong():
    assert price(1) == 9
""",
}
TITLE = "2 suspected bugs (1 confirmed). 2 new passing tests and 2 xfails."


@pytest.fixture(scope="module")
def morning(tmp_path_factory, shared_cache):
    folder = tmp_path_factory.mktemp("morning")
    root, home = shop(folder / "it's $here"), folder / "home"
    home.mkdir()
    (home / "cache").symlink_to(shared_cache)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCATE_HOME", str(home))
        opinions = {"average": opinion(fix=AVERAGE_FIX), "receipt": opinion("doubted")}
        report, _ = hunt(root, WRITTEN, opinions=opinions, mutation={"limit": 12, "workers": 1})
        details = details_in(home, report.run)
        (page := folder / "report.html").write_text(render_html(details), encoding="utf-8")
    bug = report.bugs[0][0].id
    return SimpleNamespace(root=root, home=home, details=details, page=page, bug=bug)


@pytest.fixture(scope="module")
def browser():
    if not (started := chromium()):
        pytest.skip("needs chromium and chromedriver")
    with started:
        yield started


@pytest.fixture
def details(home):
    restore_format_1(home)
    return details_in(home, FINISHED)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a page, or that of these details, as someone who has never seen it."""

    def load(page, place="", **screen):
        if not isinstance(page, Path):
            (tmp_path / "report.html").write_text(render_html(page), encoding="utf-8")
            page = tmp_path / "report.html"
        emulate(browser, **screen)
        browser.get("about:blank")
        browser.get_log("browser")
        browser.get(page.as_uri() + place)

    yield load
    # What the page notes as it is left must go too.
    browser.execute_script("localStorage.clear(); sessionStorage.clear(); remember = () => {}")


def find(browser, selector):
    return WebDriverWait(browser, 60).until(
        lambda _: browser.find_element("css selector", selector)
    )


def texts(browser, selector):
    found = browser.find_elements("css selector", selector)
    return [each.text for each in found if each.is_displayed()]


def follow(browser, words):
    browser.find_element("partial link text", words).click()


def is_in_view(browser, selector):
    return browser.execute_script(IS_IN_VIEW, find(browser, selector))


def read_commands(browser, holder):
    blocks = browser.find_elements("css selector", f"{holder} dd pre")
    return [each.get_property("textContent") for each in blocks]


@pytest.mark.parametrize("screen", [(1280, 720), (375, 667)])
def test_the_first_screen_says_what_was_found_and_gained_and_what_to_type(
    browser, visit, morning, screen
):
    visit(morning.page, width=screen[0], height=screen[1])
    assert " ".join(find(browser, "h1").text.split()) == TITLE
    assert re.match(r"Spent \$0\.0\d.* xfail is a test.* sample", find(browser, "h1 + p").text)
    assert read_commands(browser, "#next")[-1].endswith(f"merge {morning.details.report.branch}")
    assert all(is_in_view(browser, each) for each in ("#next", f"#bug-{morning.bug}"))
    assert browser.execute_script("return document.documentElement.scrollWidth") <= screen[0]


def test_every_form_and_the_commit_have_that_headline_and_own_up_to_the_sample(
    morning, monkeypatch
):
    monkeypatch.setenv("SCATE_HOME", str(morning.home))
    commit = git(morning.root, "log", "-1", "--format=%B", morning.details.report.branch)
    said, written = invoke("report").stdout, markdown(morning.details)
    for text in (said, written, " ".join(commit.split())):
        assert all(part in text for part in (TITLE, morning.details.headline.cost, "of a sample"))
    assert all("no line, branch or caught mutant of the sample" in t for t in (said, written))
    assert commit.startswith("Add 2 tests and 2 xfails for")
    assert re.search(r"shop .* 1 +2 +2 +2 +\$", invoke("runs").stdout)
    assert re.search(r"(?s)assert '<tmp>.*\n    - \S*/0\n    \+ \S*/-5\n.*\n?  at tests/", written)
    assert "/tmp/" not in written


def test_a_bug_opens_at_its_line_with_its_fix_and_its_failure_apart_from_the_place(
    browser, visit, morning
):
    visit(morning.page, f"#bug-{morning.bug}")
    assert texts(browser, ".blamed code") == ["    return sum(prices) / len(prices)"]
    assert texts(browser, ".added") == ["+    return sum(prices) / len(prices) if prices else 0"]
    assert texts(browser, ".failure") == ["ZeroDivisionError: division by zero"]
    # This test names nothing in the target, and runs a line that only one passing test does.
    assert texts(browser, ".finding + a") == [f"{CART}:9"]
    follow(browser, f"{CART}:14")
    assert (texts(browser, ".linked b"), is_in_view(browser, ".linked")) == (["14"], True)
    follow(browser, f"bug {morning.bug}")
    assert is_in_view(browser, f"#bug-{morning.bug}[open] summary")


def test_a_mutant_in_the_margin_opens_its_diff_by_a_link_that_can_be_shared(
    browser, visit, morning
):
    visit(morning.page, "#target-1")
    assert not texts(browser, ".diff")
    find(browser, "#target-1-line-14 a[href*=mutants]").send_keys(Keys.ENTER)
    diffs = texts(browser, ".linked del")
    visit(morning.page, "#" + browser.current_url.partition("#")[2])
    assert {*diffs} == {*texts(browser, ".linked del")} == {"return sum(prices) / len(prices)"}
    assert is_in_view(browser, ".linked .diff")


def test_a_search_finds_any_test_with_its_own_reason(browser, visit, morning):
    def search(words):
        box = find(browser, "#search")
        box.send_keys(Keys.CONTROL, "a")
        box.send_keys(words)
        return dict(each.split("\n", 1) for each in texts(browser, "#detail li") if "\n" in each)

    visit(morning.page)
    found = search("PRICES")
    assert "The only test that runs line 9" in found[f"{NEW}::test_prices[order1] kept"]
    # As they were written: the last of them is kept, and pytest has renumbered it.
    dropped = [name for name in found if name.endswith(" dropped")]
    assert dropped == [f"{NEW}::test_prices[order{n}] dropped" for n in (1, 2)]
    assert "The same code is run by test_prices[order0]." in found[dropped[0]]
    assert "has no average" in search("test_empty")[f"{NEW}::test_empty xfail"]
    (rejected,) = search("wrong").items()
    assert rejected[0] == f"{NEW}::test_wrong rejected in turn 1"
    assert re.match(rf"(?s)it fails: .*assert 10 == 9.*\nat {NEW}:\d+\n", rejected[1])

    follow(browser, "test_wrong")
    assert "rejected" in find(browser, "article .linked").text
    browser.back()
    assert (find(browser, "#search").get_property("value"), len(texts(browser, "#detail li"))) == (
        "wrong",
        1,
    )
    assert search("no such test") == {}
    assert browser.get_log("browser") == []


def test_a_reload_back_and_forward_keep_the_readers_place(browser, visit, morning):
    def look():
        folds = browser.find_elements("css selector", "details[open] > summary")
        opened = [each.text for each in folds if each.is_displayed()]
        sort = find(browser, "#targets th:nth-child(2)").get_attribute("aria-sort")
        theme = find(browser, "html").get_attribute("data-theme")
        return opened, browser.execute_script("return scrollY"), sort, theme

    visit(morning.page, height=500)
    for control in ("#theme", "#targets th:nth-child(2) button", ".finding summary"):
        find(browser, control).send_keys(Keys.ENTER)
    find(browser, "#targets a").send_keys(Keys.SHIFT)  # which scrolls to it
    overview = look()
    assert (len(overview[0]), overview[1] > 500, *overview[2:]) == (1, True, "ascending", "dark")
    browser.refresh()
    assert look() == overview

    ActionChains(browser).send_keys(Keys.ENTER).perform()
    find(browser, "article > details:last-child > summary").send_keys(Keys.ENTER)
    target = look()
    assert (target[0][-1].startswith("Turns"), target[1] > 0) == (True, True)
    for move, expected in [("refresh", target), ("back", overview), ("forward", target)]:
        getattr(browser, move)()
        assert (move, look()) == (move, expected)


def test_a_turns_reward_adds_up_from_what_it_names(browser, visit, morning):
    visit(morning.page, "#target-1")
    browser.execute_script(OPEN_ALL)
    (said,) = texts(browser, ".reward")
    reward, *earned, cost = (
        float(each) for each in re.findall(r"-?[\d.]*\d", said.replace("$", ""))
    )
    assert (reward, "for confirmed bugs" in said) == (
        pytest.approx(sum(earned) - cost, abs=0.02),
        True,
    )


def test_the_commands_on_the_page_work_when_pasted(browser, visit, morning, monkeypatch, tmp_path):
    def paste(command, folder=tmp_path):
        done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    monkeypatch.setenv("SCATE_HOME", str(morning.home))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    visit(morning.page, f"#bug-{morning.bug}")
    reproduce, fix, _ = read_commands(browser, ".finding[open]")
    _, dismiss = read_commands(browser, ".finding:not([open])")
    shared = re.search(r"PYTHONPATH=.* --runxfail .*", markdown(morning.details))[0]

    assert "ZeroDivisionError" in paste(reproduce)[1]
    copy = morning.root / f"tests/test_bug_{morning.bug}.py"
    assert copy.read_text().strip() == find(browser, "[open] pre.python").text
    assert [paste(each)[0] for each in read_commands(browser, "#next")] == [0, 0]
    assert "ZeroDivisionError" in paste(shared, morning.root)[1]
    assert [paste(each)[0] for each in (dismiss, fix, reproduce)] == [0, 0, 0]
    bugs = invoke_json("bugs", "--repo", morning.root)["bugs"]
    assert [each["state"] for each in bugs] == ["fixed", "dismissed"]


def test_a_measurement_names_its_gaps_and_explains_its_terms(browser, visit, tmp_path):
    settings = "scate: 1\nmutation: {limit: 6, workers: 1}\nsandbox: {mode: 'off'}"
    root, page = shop(tmp_path, {"scate.yaml": settings}), tmp_path / "measured.html"
    write(root, {CART: '"""A price is never negative."""\n' + (root / CART).read_text()})
    invoke("measure", CART, "--repo", root, "--python", sys.executable, "--html", page)
    visit(page)
    assert all(words in find(browser, "main").text for words in ("sample of 6", "A survivor is"))
    follow(browser, "cart.py")
    browser.execute_script(OPEN_ALL)
    assert (texts(browser, ".source .missed b"), bool(texts(browser, ".diff"))) == (
        ["7", "10", "15"],
        True,
    )
    assert "Unjudged: No judge has looked" in find(browser, "article").text


def test_a_run_that_is_unfinished_or_was_stopped_says_so_first(browser, visit, details, home):
    visit(details_in(home, UNDER_WAY))
    assert "This run is unfinished" in find(browser, "main > :first-child").text
    assert "so far" in find(browser, "h1").text
    assert texts(browser, "#next pre")[-1] == "cd /shop && scate step --finish"
    stopped = tuple(replace(each, stop_reason="stopped") for each in details.report.targets)
    visit(replace(details, report=replace(details.report, targets=stopped)))
    assert "This campaign was stopped" in find(browser, "main > :first-child").text


def test_a_plan_stands_beside_its_gain_and_an_impossible_path_at_its_line(browser, visit, details):
    planned = with_text(details, "Reach line 6.")
    (target,) = planned.targets
    summary = replace(
        target.summary, claimed_impossible=(ImpossibilityClaim(6, 6, "It is checked."),)
    )
    visit(replace(planned, targets=(replace(target, summary=summary),)), "#target-1-line-6")
    follow(browser, "the agent calls it impossible")
    assert "Line 6: It is checked." in texts(browser, "article li")
    browser.execute_script(OPEN_ALL)
    assert texts(browser, "[aria-label=Plans] td")[1:] == [
        "3",
        "2",
        "4.5",
        "7",
        "finished, after 1 step",
    ]


def test_a_target_is_built_when_opened_and_the_keyboard_is_enough(browser, visit, details):
    visit(details)
    assert not browser.find_elements("css selector", "article")
    for _ in range(30):
        ActionChains(browser).send_keys(Keys.TAB).perform()
        if (link := browser.switch_to.active_element) == find(browser, "#targets a"):
            break
    link.send_keys(Keys.ENTER)
    assert find(browser, "#detail h1") == browser.switch_to.active_element
    assert texts(browser, ".source .new code") == ["        total -= 5"]
    assert texts(browser, ".source .missed b") == ["6", "14"]
    ActionChains(browser).send_keys(Keys.ESCAPE).perform()
    find(browser, "#overview:not([hidden])")
    assert browser.switch_to.active_element == link
    assert browser.get_log("browser") == []


def test_targets_sort_by_number_and_filter_by_name(browser, visit, details):
    many = with_text(details, "part", copies=13)
    targets = [
        replace(each, turns=[replace(each.turns[0], cost_usd=(5 * n) % 13 * 0.9)])
        for n, each in enumerate(many.targets)
    ]
    visit(replace(many, targets=tuple(targets)))
    spent = browser.find_element("xpath", "//th/button[text()='Spent']")
    spent.send_keys(Keys.ENTER)
    spent.send_keys(Keys.ENTER)
    assert texts(browser, "#targets a")[:3] == ["part/5.py", "part/10.py", "part/2.py"]
    find(browser, "#filter").send_keys("/1")
    assert texts(browser, "#targets a") == ["part/10.py", "part/12.py", "part/1.py", "part/11.py"]
    browser.refresh()
    assert texts(browser, "#targets a") == ["part/10.py", "part/12.py", "part/1.py", "part/11.py"]


@pytest.mark.parametrize("place", ["", "#target-1", "#search=onerror"])
def test_hostile_text_stays_text_and_fits_a_phone(browser, visit, details, place):
    visit(with_text(details, HOSTILE + "x" * 300), place, width=360)
    browser.execute_script(OPEN_ALL)
    assert "<img src=x onerror" in find(browser, "#detail" if place else "#overview").text
    assert not browser.find_elements("css selector", "img, a[href^=http]")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    assert browser.get_log("browser") == []


def test_the_page_may_load_nothing_and_run_no_other_script(browser, visit, details):
    visit(details)
    refused = browser.execute_async_script(
        """
        const done = arguments[0], refused = [];
        addEventListener("securitypolicyviolation", (event) => {
          if (refused.push(event.effectiveDirective) === 3) done(refused.sort());
        });
        fetch(location.href).catch(() => {});
        new Image().src = location.href + "?image";
        document.body.append(Object.assign(document.createElement("script"), { text: "1" }));
        """
    )
    assert refused == ["connect-src", "img-src", "script-src-elem"]


def test_the_page_follows_the_system_into_the_dark_and_can_be_switched(browser, visit, details):
    def is_dark():
        colour = find(browser, "body").value_of_css_property("background-color")
        return int(colour.partition("(")[2].partition(",")[0]) < 128

    visit(details, scheme="light")
    assert not is_dark()
    visit(details, scheme="dark")
    assert is_dark()
    find(browser, "#theme").click()
    assert not is_dark()


def test_without_scripts_the_targets_follow_the_overview_and_links_work(browser, visit, morning):
    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        visit(morning.page)
        assert [" ".join(each.split()) for each in texts(browser, "h1")] == [TITLE, CART]
        assert not texts(browser, "button")
        follow(browser, "not caught")
        assert texts(browser, ":target .diff")
        links = {each.get_dom_attribute("href") for each in browser.find_elements("tag name", "a")}
        assert all(browser.find_elements("id", each[1:]) for each in links - {"#"})
    finally:
        browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
