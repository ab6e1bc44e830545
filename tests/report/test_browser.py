"""The page in a real browser."""

from dataclasses import replace

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from scate.supervisor.report.page.run import render_html
from support.browser import chromium, emulate
from support.reported import FINISHED, HOSTILE, details_in, restore_format_1, with_text

pytestmark = pytest.mark.slow
OPEN_ALL = "document.querySelectorAll('details').forEach((each) => (each.open = true))"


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
    def load(details, place="", **screen):
        (tmp_path / "report.html").write_text(render_html(details), encoding="utf-8")
        emulate(browser, **screen)
        browser.get("about:blank")
        browser.get_log("browser")
        browser.get((tmp_path / "report.html").as_uri() + place)

    return load


def find(browser, selector):
    return WebDriverWait(browser, 60).until(
        lambda _: browser.find_element("css selector", selector)
    )


def texts(browser, selector):
    found = browser.find_elements("css selector", selector)
    return [each.text for each in found if each.is_displayed()]


def test_a_target_is_built_when_opened_and_the_keyboard_is_enough(browser, visit, details):
    visit(details)
    assert not browser.find_elements("css selector", "article")
    for _ in range(10):
        ActionChains(browser).send_keys(Keys.TAB).perform()
        if (link := browser.switch_to.active_element).tag_name == "a":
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


@pytest.mark.parametrize("place", ["", "#target-1"])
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


def test_without_scripts_the_targets_follow_the_overview(browser, visit, details):
    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        visit(details)
    finally:
        browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
    assert texts(browser, "h1") == ["2 new tests and 1 suspected bug", "src/shop/cart.py"]
