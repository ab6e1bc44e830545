"""The gates that judge a draft by its files alone, before anything runs."""

import os
from dataclasses import replace

import pytest

from scate.supervisor.gates.additions import keep_harmless_additions
from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.paths import MOST_FILES, read_draft
from scate.supervisor.model.work import Work
from scate.supervisor.python.source import decode, encode
from support.projects import workspace_of, write
from support.shop import CART, NEW, shop

KEY = "sk-ant-" + "made-up-for-this-test" * 2


def context_for(root, **settings):
    return GateContext(workspace_of(root, **settings), None, {CART: (range(99),)})


def drafted(context, files):
    root = context.workspace.copy.root
    write(root, {path: text for path, text in files.items() if text is not None})
    draft, rejected = read_draft(context, root, files)
    return draft, {each.what: each.reason for each in rejected}


@pytest.fixture
def context(tmp_path):
    return context_for(shop(tmp_path, {"tests/prices.txt": "10"}))


def test_a_file_that_cannot_be_kept_is_refused_with_its_reason(context):
    os.mkfifo(context.workspace.copy.root / "tests/pipe")
    reasons = {
        "tests/prices.txt": "existing test data may not change",
        "tests/test_a[1].py": "pytest cannot address a file of this name",
        "tests/a::b.txt": "pytest cannot address a file of this name",
        "tests/.env": "settings may not change",
        "tests/json/__init__.py": "it would be imported in place of the real json: rename it",
    }
    assert drafted(context, dict.fromkeys(reasons, "") | {"tests/pipe": None}) == (
        {},
        reasons | {"tests/pipe": "only plain, readable files are kept"},
    )


def test_a_package_may_hold_a_helper_with_a_taken_name(context):
    files = {"tests/helpers/__init__.py": "", "tests/helpers/json.py": ""}
    assert drafted(context, files) == (dict.fromkeys(files, b""), {})


def test_an_agent_may_delete_its_own_file(context):
    assert drafted(replace(context, accepted=Work({NEW: b"x = 1"})), {NEW: None}) == ({}, {})


def test_files_past_the_limit_are_refused(context):
    draft, rejected = drafted(context, {f"tests/{n}.txt": "" for n in range(MOST_FILES + 1)})
    assert (len(draft), list(rejected)) == (MOST_FILES, [f"tests/{MOST_FILES}.txt"])


def test_a_key_is_kept_neither_in_a_name_nor_in_a_new_line(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    own = f"OLD = '{KEY}'\n"
    context = context_for(shop(tmp_path, {"tests/keys.py": own}))
    files = {"tests/keys.py": f"{own}NEW = '{KEY}'\n", f"tests/{KEY}.txt": ""}
    draft, rejected = drafted(context, files)

    old, new = draft.pop("tests/keys.py").decode().splitlines(keepends=True)
    assert (draft, old, new[:5]) == ({}, own, "NEW =")
    assert list(rejected.values()) == ["its name holds a key"]
    assert KEY not in new + str(rejected)


def test_a_file_of_nothing_but_tampering_goes_and_an_empty_one_stays(context):
    files = {"tests/conftest.py": b"collect_ignore = []\n", "tests/__init__.py": b""}
    kept, rejected = keep_harmless_additions(context, files)
    assert kept == {"tests/__init__.py": b""}
    assert [each.what.partition("::")[0] for each in rejected] == ["tests/conftest.py"]


@pytest.mark.parametrize(
    "content",
    [
        b"# coding: hex\n",
        b"# coding: utf-16\n",
        b"# coding: latin-1\r\nx = '\xe9'\r\n",
        b"\xef\xbb\xbfx = 1\n",
        b"x = '\xff'\n",
    ],
)
def test_a_file_comes_back_byte_for_byte_in_any_encoding(content):
    assert encode(decode(content), like=content) == content


def test_new_text_is_escaped_where_the_files_encoding_lacks_a_character():
    assert encode("'é€'", like=b"# coding: latin-1\n") == b"'\xe9\\u20ac'"
