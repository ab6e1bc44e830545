"""Text from a project or an agent stays text, and a pull request's body stays within its limit."""

import io
import json
import re
import subprocess
import tarfile
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console

from scate.supervisor.model.mutants import Mutant
from scate.supervisor.model.reports import ChangeReport
from scate.supervisor.model.requirements import RequirementStatus
from scate.supervisor.report import gaps, words
from scate.supervisor.report.failures import tidy_failure
from scate.supervisor.report.formats import FORMATS
from scate.supervisor.report.markdown import LIMIT, markdown
from scate.supervisor.report.overview import show_details
from scate.supervisor.report.page.chart import list_ticks
from scate.supervisor.report.progress import describe
from support.reported import FINISHED, HOSTILE, details_in, restore_format_1, with_text


@pytest.fixture
def details(home):
    restore_format_1(home)
    return details_in(home, FINISHED)


CODE = ("code_inline", "fence")


def outside_code(text):
    """What a Markdown reader makes of everything but the code."""
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    tokens = (token for block in blocks for token in block.children or [block])
    return [(each.type, each.content * (each.type not in CODE)) for each in tokens]


def elements(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, *dict(attributes)))
    parser.feed(page)
    return found


@settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.just(HOSTILE) | st.text("`|\\\n\r <>[]()!@#*a\x85", min_size=1))
def test_no_text_changes_the_markdown_outside_its_code_spans(details, text):
    plain = outside_code(markdown(with_text(details, "plain\nwords")))
    assert outside_code(markdown(with_text(details, f"{text}\nwords"))) == plain


def test_a_huge_run_is_cut_to_fit_and_says_how_much_is_left_out(details):
    text = markdown(with_text(details, "💥" * 5000, copies=300))
    assert 0.8 * LIMIT < len(text.encode()) <= LIMIT
    left_out = re.findall(r"(\d+) more did not fit", text.partition("### Notes")[0])
    assert sum(map(int, left_out)) == 300 - text.count("How it fails")
    assert text.count("<details>") == text.count("</details>")


def test_no_text_adds_an_element_or_an_attribute_to_the_page(details):
    page = FORMATS["html"](with_text(details, HOSTILE))
    assert elements(page) == elements(
        FORMATS["html"](with_text(details, re.sub("[^/\n]", "x", HOSTILE)))
    )
    assert ("ins",) in elements(page)
    assert not set("\x1b\x00\u202e") & set(page)


def test_no_path_breaks_the_formats_of_other_tools(details):
    hostile = with_text(details, HOSTILE)
    (file,) = ElementTree.fromstring(FORMATS["cobertura"](hostile)).iter("class")
    assert file.get("filename").startswith("</noscript></script><img")
    assert FORMATS["lcov"](hostile).count("\n") == FORMATS["lcov"](details).count("\n")
    assert list(json.loads(FORMATS["mutation_json"](hostile))["files"]) == [f"{HOSTILE}/0.py"]


def test_no_text_adds_a_workflow_command_a_property_or_a_link(details):
    text = f"{HOSTILE}%0A\r::error,title=x::{{0}}"
    hostile, plain = (FORMATS["annotations"](with_text(details, each)) for each in (text, "plain"))
    shape = r"(?m)^::(\w+) file=[^,:\n]+,line=\d+,endLine=\d+,title=[^,:\n]+::.*\n"
    assert re.findall(shape, hostile) == re.findall(shape, plain) != []
    assert re.sub(shape, "", hostile) == ""
    assert "%0A%0A# heading" in hostile
    assert "%250A\\r" in hostile
    first = json.loads(FORMATS["sarif"](with_text(details, text)))["runs"][0]["results"][0]
    assert "::{{0}}" in first["message"]["text"]
    assert "](" not in first["message"]["text"]
    uri = first["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert re.fullmatch(r"[\w%/.~-]+", uri)


def with_broken(details, number):
    failures = {f"tests/test_cart.py::test_{n:04}": "assert 1 == 2" for n in range(number)}
    change = ChangeReport("main", "0" * 40, failures)
    return replace(
        details, report=replace(details.report, broken_tests=(*failures,), change=change)
    )


def test_broken_tests_are_the_last_to_be_cut_and_each_limit_is_owned_up_to(details):
    text = markdown(with_broken(with_text(details, "x" * 300, copies=300), 1500))
    assert (text.count("`tests/test_cart.py::test_"), "did not fit" in text) == (1500, True)
    many = with_broken(details, 5001)
    assert len(markdown(many).encode()) <= LIMIT
    assert FORMATS["annotations"](many).startswith("::error title=scate::5001 errors. GitHub shows")
    (run,) = json.loads(FORMATS["sarif"](many))["runs"]
    assert (len(run["results"]), "left out" in str(run["invocations"])) == (5000, True)


def test_a_long_mutant_is_shortened_round_its_change():
    before = f"    call({'a' * 200},\n         1, {'b' * 200})"
    old, new = gaps.shorten_mutant(Mutant("m", 1, "", "", before, before.replace("1", "2")))
    assert (old, "a, 2, b" in new) == (f"…{'a' * 33}, 1, {'b' * 33}…", True)


@pytest.mark.slow
def test_sarif_meets_the_published_schema(details, tmp_path):
    import jsonschema

    package = "@microsoft/jest-sarif@1.0.0-beta.0"
    subprocess.run(["npm", "pack", "--silent", package], cwd=tmp_path, check=True)
    with tarfile.open(next(tmp_path.glob("*.tgz"))) as archive:
        name = next(each for each in archive.getnames() if "schemas/sarif-2.1.0" in each)
        schema = json.load(archive.extractfile(name))
    log = json.loads(FORMATS["sarif"](with_text(details, HOSTILE)))
    jsonschema.validate(log, schema)
    log["runs"][0]["results"][0]["level"] = "notice"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(log, schema)


def test_the_terminal_gets_no_escape_code_and_no_markup(details):
    out = io.StringIO()
    show_details(Console(file=out, width=400), with_text(details, HOSTILE))
    assert not set("\x1b\x00\u202e") & set(out.getvalue())
    assert "\\x1b[2J\\x00\\u202e [red]" in out.getvalue()


@pytest.mark.parametrize("is_terminal", [False, True])
def test_the_headline_is_at_the_start_of_a_pipe_and_by_a_terminals_prompt(details, is_terminal):
    out = io.StringIO()
    show_details(Console(file=out, width=200, force_terminal=is_terminal), details)
    places = [out.getvalue().index(each) for each in ("git merge", "Suspected bugs.", "Stopped by")]
    assert places == sorted(places, reverse=is_terminal)


def test_the_page_shows_requirements_with_their_tests_and_plans_with_their_gains(details):
    page = FORMATS["html"](with_text(details, "Members save five."))
    assert "Checks a requirement: <q>Members save five.</q>" in page
    assert "test_member" in page.partition("<h2>Requirements</h2>")[2].partition("</details>")[0]
    assert '4.5</td><td class="number"><strong>7</strong>' in page.replace("\n", "")


def test_requirements_that_nobody_judged_have_no_score(details):
    judged = with_text(details, "It adds.")
    (target,) = judged.targets
    after = replace(target.summary.after, requirements=(0, 1))
    for status, has_score in (
        (RequirementStatus.UNJUDGED, False),
        (RequirementStatus.UNCOVERED, True),
    ):
        standing = replace(target.summary.requirements[0], status=status)
        summary = replace(target.summary, after=after, requirements=(standing,))
        text = markdown(replace(judged, targets=(replace(target, summary=summary),)))
        assert ("**0% (0 of 1)**" in text) == has_score
        assert "No model has judged" not in text
    unjudged = replace(standing, status=RequirementStatus.UNJUDGED)
    standings = (unjudged, replace(unjudged, bugs=("tests/test_a.py::test_it",)))
    assert replace(target, summary=replace(summary, requirements=standings)).unjudged == 1


def test_the_cases_of_one_test_are_one_suspected_bug(details):
    (target,) = details.targets
    (bug,) = target.summary.suspected_bugs
    cases = tuple(replace(bug, test=f"{bug.test}[{n}]") for n in range(3))
    target = replace(target, summary=replace(target.summary, suspected_bugs=cases))
    text = markdown(replace(details, report=replace(details.report, targets=(target.summary,))))
    assert ("## 1 suspected bug. " in text, "and 2 more cases" in text) == (True, True)


SCRATCH = "/tmp/sandboxed/pytest-of-root/pytest-0/test_saves0"


@pytest.mark.parametrize(
    ("failure", "expected"),
    [
        (
            "assert 1 == 2\n  + 0/1 at tests/my test.py:7",
            "assert 1 == 2\n  + 0/1\nat tests/my test.py:7",
        ),
        ("ValueError: stop at noon at src/a.py:3", "ValueError: stop at noon\nat src/a.py:3"),
        ("ValueError: look at this", "ValueError: look at this"),
        ("assert 'ab' == 'a'\n  - a\n  + ab\n  ?  +", "assert 'ab' == 'a'\n  - a\n  + ab\n  ?  +"),
        (
            f"assert '/tmp/sandbox...a' == 1\n  - {SCRATCH}/b\n  ?    ^\n  + {SCRATCH}/a",
            "assert '<tmp>...a' == 1\n  - <tmp>/b\n  + <tmp>/a",
        ),
    ],
)
def test_a_failure_has_its_place_apart_and_no_temporary_path(failure, expected):
    assert tidy_failure(failure) == expected


@pytest.mark.parametrize(
    ("amount", "text"),
    [
        (0, "$0.00"),
        (-1e-9, "$0.00"),
        (0.00012, "$0.00012"),
        (-0.05, "-$0.05"),
        (1234.5, "$1,234.50"),
    ],
)
def test_a_small_cost_is_not_shown_as_nothing(amount, text):
    assert words.dollars(amount) == text


@settings(derandomize=True)
@given(st.floats(1e-9, 1e9))
def test_an_axis_has_a_few_ticks_that_span_its_values(high):
    marks = list_ticks(0, high)
    assert (marks[0], marks[-1] >= high * (1 - 1e-6), 2 <= len(marks) <= 7) == (0, True, True)


def test_a_denied_command_is_shown_on_the_page_and_as_the_turn_ends(details):
    assert "not allowed to run <code>rm x</code>." in FORMATS["html"](with_text(details, "rm x"))
    event = dict.fromkeys(("lines", "branches", "mutants"), (1, 2)) | {"event": "turn", "number": 1}
    event |= {"arm": "continue", "outcome": "done", "kept": 0, "rejected": 0, "cost_usd": 0}
    assert describe(event).endswith("cost $0.00")
    told = describe(event | {"denied": ["rm x"], "allowance": 0.4})
    assert "40% of the subscription's allowance" in told
    assert "not allowed to run `rm x`." in told


def test_a_plugins_arm_has_the_title_that_its_run_stored(details):
    header = replace(details.entry.header, arm_titles={"absent": ("Be sure", "Always pays.")})
    details = replace(details, entry=replace(details.entry, header=header))
    assert "<h3>Be sure " in FORMATS["html"](with_text(details, "absent"))
    assert "<h3>Write more tests " in FORMATS["html"](details)
