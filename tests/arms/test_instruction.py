import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from scate.supervisor.arms import instruction
from scate.supervisor.arms.base import Offer
from scate.supervisor.arms.brief import Brief
from scate.supervisor.arms.instruction import LIMIT, check_templates, render
from scate.supervisor.arms.sample import make_sample_offers
from scate.supervisor.errors import UsageError
from support.observed import target_of
from support.projects import write

BRIEF = Brief(target_of("x = 1"), "tests/test_mod.py", ".scate/run -q")
OFFER = Offer("plain.j2", {"text": "Do the work."})


def told(**more):
    return render(OFFER, replace(BRIEF, **more))


@pytest.mark.parametrize("first", [True, False])
def test_every_instruction_holds_the_rules_that_matter_most(first):
    for offer in make_sample_offers():
        text = render(offer, replace(BRIEF, first=first))
        assert "`mod.py`" in text
        assert "`.scate/run -q`" in text
        assert "xfail(strict=True" in text
        assert "never change the source" in text.lower()


def test_a_later_turn_gets_a_reminder_of_two_lines():
    assert told(first=False).removeprefix("Do the work.\n\n").count("\n") == 1


def test_the_folder_the_summary_and_the_tools_are_named_only_when_there_are_any():
    full = told(root="/copy", summary="Nine kept.", tools=True)
    for words in ("`/copy`", "Nine kept.", "`analyze`", "`check_test`"):
        assert words in full
        assert words not in told()


def test_rejections_are_grouped_by_reason():
    rejected = (("mod.py", "source"), *((f"t{n}", "no assertion") for n in range(5)))
    assert told(kept=3, rejected=rejected).startswith(
        "From your last turn, 3 tests were kept. These were undone:\n"
        "- `t0`, `t1` and 3 more: `no assertion`\n- `mod.py`: `source`\n"
    )


def test_a_failing_test_goes_back_once_with_its_source():
    failing = (("t::test_a", "assert 1 == 2", "def test_a():\n    assert f() == 2\n"),)
    text = told(failing=failing, rejected=(("t::test_a", "it fails"),))
    assert "marked as a suspected bug" in text
    assert "`assert 1 == 2`\n```python\ndef test_a():\n    assert f() == 2\n```" in text
    assert text.count("t::test_a") == 1


def test_quoted_text_is_never_rendered_and_cannot_close_its_fence():
    odd = "{{ 6 * 7 }}\n```\n\x1b[2J\u202e"
    text = told(summary=odd, rejected=((odd, odd),), failing=(("t", odd, odd),))
    assert "42" not in text
    assert "````\n{{ 6 * 7 }}\n```\n\\x1b[2J\\u202e\n````" in text
    assert text.replace("\n", "").isprintable()


def test_the_worst_feedback_leaves_room_for_a_whole_listing():
    vast = "word " * 5_000
    brief = replace(
        BRIEF,
        summary=vast,
        rejected=tuple((f"{n}{vast}", f"{n % 20}{vast}") for n in range(200)),
        failing=tuple((f"t{n}{vast}", vast, (vast[:150] + "\n") * 50) for n in range(200)),
    )
    listing = "- a line of a listing\n" * 300
    assert listing in render(Offer("plain.j2", {"text": listing}), brief)


def test_an_overlong_request_is_cut_and_the_rules_stay():
    text = render(Offer("plain.j2", {"text": "a line\n" * 10_000}), BRIEF)
    assert LIMIT - 100 < len(text) <= LIMIT
    assert "[cut to fit]\n\nRules" in text


@pytest.mark.parametrize("start", ["/clear", " \n/clear", "!ls", "--help"])
def test_an_instruction_never_starts_like_a_command(start):
    assert render(Offer("plain.j2", {"text": start}), BRIEF).startswith("Task:\n")


def test_the_users_folder_overrides_by_file_name(tmp_path):
    write(tmp_path, {"rules.j2": '{% include "_style.j2" %}', "_style.j2": "Mind {{ target }}."})
    check_templates(tmp_path)
    assert render(OFFER, BRIEF, tmp_path) == "Do the work.\n\nMind `mod.py`."


def test_a_copy_of_the_built_in_templates_passes_the_check_and_says_the_same(tmp_path):
    folder = tmp_path / "own"
    for built_in in Path(instruction.__file__).parent.rglob("templates"):
        shutil.copytree(built_in, folder, dirs_exist_ok=True)
    write(folder, {".DS_Store": b"\xff", "mine.j2": "{{ anything }}"})
    check_templates(folder, arms=["mine"])
    assert render(OFFER, BRIEF, folder) == told()


@pytest.mark.parametrize("name", ["find_differences.j2", "claiming.j2", "repair.j2"])
def test_every_part_of_an_instruction_may_use_the_shared_variables(tmp_path, name):
    check_templates(write(tmp_path, {name: "{{ module }} {{ is_private_module }}"}))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("contine.j2", "", r"contine\.j2:1: .*Did you mean 'continue\.j2'"),
        ("continue.j2", "a\n{% if %}", r"continue\.j2:2: "),
        ("continue.j2", "a\n{{ target | shout }}", r"continue\.j2:2: .*shout"),
        ("rules.j2", "a\n{% if kept > 9 %}{{ targt }}{% endif %}", r"rules\.j2:2: .*'target'"),
        ("add_mutants.j2", "a\n\n{{ functions[0].dif }}", r"add_mutants\.j2:3: .*dif"),
        ("continue.j2", "a\n{{ target.__class__.__mro__ }}", r"continue\.j2:2: .*unsafe"),
        ("continue.j2", 'a\n{% include "../x" %}', r"continue\.j2:2: no template '\.\./x'"),
        ("continue.j2", '{% include "continue.j2" %}', r"continue\.j2:1: .*recursion"),
        ("continue.j2", b"\xff\xfe", r"continue\.j2:1: .*utf-8"),
        ("ask_again.j2", "a\n{{ qestion }}", r"ask_again\.j2:2: .*'question'"),
        ("review_bugs.j2", "{{ test_file }}", r"review_bugs\.j2:1: .*no variable 'test_file'"),
        ("repair.j2", "a\n{{ targt }}", r"repair\.j2:2: .*'target'"),
        ("instruction.j2", "Write tests.", r"instruction\.j2:1: .*\{\{ task \}\}"),
    ],
)
def test_a_broken_template_is_named_with_its_line(tmp_path, name, text, message):
    with pytest.raises(UsageError, match=message):
        check_templates(write(tmp_path, {name: text}))


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(UsageError, match="does not exist"):
        check_templates(tmp_path / "absent")
