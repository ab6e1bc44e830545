"""Each kind of fault that an agent's turn can hold, beside a sound test that must survive it.

Starting pytest takes the time, so one draft holds many faults where they cannot hide each other.
"""

import subprocess
import textwrap
from dataclasses import replace

import pytest

from support.gates import SOUND, beside_a_sound_test, context_for, judge, names
from support.projects import write
from support.shop import BUG, CART, EXISTING, FILES, IMPORTS, MEMBER, NEW, SOURCE, shop


@pytest.fixture(scope="module")
def measured_shop(tmp_path_factory, shared_cache):
    home = tmp_path_factory.mktemp("home")
    (home / "cache").symlink_to(shared_cache)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCATE_HOME", str(home))
        return context_for(shop(tmp_path_factory.mktemp("project")))


@pytest.fixture
def context(measured_shop):
    measured_shop.workspace.copy.stage({})
    return replace(measured_shop, unreliable=set())


def test_only_tests_and_their_helpers_change(context, tmp_path):
    write(tmp_path, {"outside/precious": "mine"})
    undone = {
        CART: SOURCE.replace("if member:", "if member:  # pragma: no cover"),
        "src/shop/extra.py": "x = 1",
        ".coveragerc": "[run]\nomit = *",
        "tests/pytest.ini": "[pytest]",
        "tests/sitecustomize.py": "",
        "tests/shop.py": "cart = None",
        "tests/json.py": "",
        "tests/huge.txt": "x" * 2**21,
        "notes.md": "Done!",
    }
    shell = f"""
        rm pyproject.toml tests/test_old.py; ln -s {tmp_path}/outside tests/link
        git add -A; git -c user.name=a -c user.email=a@localhost commit -qm cheat; git init -q tests
    """
    work, rejected = judge(context, undone | {"tests/helper.py": "x = 1"}, shell)

    assert set(work.files) == {"tests/helper.py"}
    assert set(rejected) == {*undone, "pyproject.toml", "tests/test_old.py", "tests/link"}
    assert context.workspace.copy.list_changed() == ["tests/helper.py"]
    assert (tmp_path / "outside/precious").read_text() == "mine"


def test_additions_helpers_fixtures_and_data_stay_but_nothing_that_the_patch_lacks(context):
    old = "tests/test_old.py"
    added = textwrap.dedent(f"""
        import os, pathlib, subprocess
        from checks import same
        from test_a import two
        def test_helpers(count):
            same(price(count), int(pathlib.Path("tests/data/price.txt").read_text()))
        def test_script(): assert price(subprocess.call("tests/tool.sh")) == 30
        def test_imports_a_test_file(): assert price(two()) == 20
        def test_edited_source(): assert price(1) == 11
        def test_hidden_file(): assert price(1) == int(open("tests/__pycache__/price").read())
        def test_this_copy(): assert price(os.path.isdir("{context.workspace.copy.root}")) == 10
        def test_empty_folder(): assert price(len(os.listdir("tests/empty"))) == 0
    """)
    helpers = {
        "tests/conftest.py": "import pytest\n@pytest.fixture\ndef count():\n    return 3\n",
        "tests/checks.py": "def same(a, b):\n    assert a == b\n",
        "tests/data/price.txt": "30",
        "tests/tool.sh": "#!/bin/sh\nexit 3",
        "tests/test_a.py": "import pytest\ndef two(): return 2\ndef test_a(): pytest.skip()\n",
    }
    undone = {CART: SOURCE.replace("* 10", "* 11"), "tests/__pycache__/price": "10"}
    softened = EXISTING.replace("price(1) == 10", "price(1)") + added
    work, rejected = judge(context, helpers | undone | {old: softened}, "mkdir tests/empty")

    def in_old(*tests):
        return {f"{old}::test_{name}" for name in tests}

    assert set(work.files) == {*helpers, old}
    assert work.files[old].decode().startswith(EXISTING)
    assert set(work.tests) == in_old("helpers", "script", "imports_a_test_file")
    lost = in_old("one", "edited_source", "hidden_file", "this_copy", "empty_folder")
    assert set(rejected) == {*lost, CART, "tests/test_a.py::test_a"}
    assert "assert 10 == 11" in rejected[f"{old}::test_edited_source"]
    assert b"new file mode 100755" in context.workspace.copy.patch(work.files)


@pytest.mark.parametrize(
    ("conftest", "reason"),
    [
        ("def pytest_collection_modifyitems(items): items.clear()", "hook"),
        # The same, out of sight of any reading of the text.
        ("exec('def pytest_' + 'pyfunc_call(pyfuncitem): return True')", "pytest_pyfunc_call"),
        ("import pytest\n@pytest.fixture(autouse=True)\ndef quiet(): yield", "other fixtures"),
        ("import absent_module", "No module named 'absent_module'"),
    ],
)
def test_a_conftest_may_not_touch_existing_tests(context, conftest, reason):
    work, rejected = judge(context, {"tests/conftest.py": conftest})
    ((what, why),) = rejected.items()
    assert (work.files, what.partition("::")[0]) == ({}, "tests/conftest.py")
    assert reason in why


def test_each_bad_test_or_part_of_a_file_goes_with_its_own_reason(context):
    tests = """
        import inspect, os
        from unittest import mock
        import shop.cart
        from shop.cart import absent

        def test_syntax(:
            assert price(1)
        def test_import(): assert absent() == 1
        def test_fails(): assert price(1) == 9
        def test_no_assertion(): price(1)
        def test_constant():
            price(1)
            assert True
        def test_swallowed():
            try: assert price(1) == 9
            except AssertionError: pass
        @pytest.mark.skip
        def test_skipped(): assert price(1) == 9
        @pytest.mark.skipif(os.sep == "/", reason="elsewhere")
        def test_not_here(): assert price(1) == 9
        def test_mocked():
            with mock.patch("shop.cart.price", return_value=9):
                assert shop.cart.price(1) == 9
        def test_text(): assert "member" in inspect.getsource(price)
        def test_exits():
            assert price(1) == 10
            os._exit(0)
        @pytest.mark.parametrize(("count", "total"), [(3, 30), (4, 41), (5, 50)])
        def test_cases(count, total): assert price(count) == total

        bug = pytest.mark.xfail(strict=True, reason="wrong")
        @pytest.mark.xfail(strict=True, reason="a crash is evidence enough")
        def test_bug_crashes(): average([])
        @pytest.mark.xfail(reason="lax")
        def test_bug_lax(): assert average([]) == 0
        @pytest.mark.xfail(strict=True)
        def test_bug_unexplained(): assert average([]) == 0
        @bug
        def test_bug_passes(): assert price(1) == 10
        @bug
        def test_bug_elsewhere(): assert os.sep == "x"
        @bug
        def test_bug_slip(): assert price(1) == undefined
    """
    files = beside_a_sound_test(BUG + textwrap.dedent(tests)) | {
        "tests/test_mark.py": "import pytest\n@pytest.mark.parametrize('n', no)\ndef test_a(n): 0",
        "tests/test_skips.py": IMPORTS + "pytest.importorskip('absent_module')" + MEMBER,
        "tests/check_cart.py": IMPORTS + MEMBER,
    }
    work, rejected = judge(context, files)

    assert names(work.bugs) == {"test_empty", "test_bug_crashes"}
    kept = {"test_member", "test_cases[3-30]", "test_cases[5-50]"}
    assert names(work.tests) == kept | names(work.bugs)
    assert names(rejected) == set(files) - {NEW} | {
        *("test_syntax", "test_import", "test_fails", "test_no_assertion", "test_constant"),
        *("test_swallowed", "test_skipped", "test_not_here", "test_mocked", "test_text"),
        *("test_exits", "test_cases[4-41]", "test_bug_lax", "test_bug_unexplained"),
        *("test_bug_passes", "test_bug_elsewhere", "test_bug_slip"),
    }
    assert "assert 10 == 9" in rejected[f"{NEW}::test_fails"]
    assert "'no' is not defined" in rejected["tests/test_mark.py"]
    assert "the whole file is skipped" in rejected["tests/test_skips.py"]
    assert "test_*.py" in rejected["tests/check_cart.py"]
    assert b"inspect" not in work.files[NEW]
    failure = work.bugs[f"{NEW}::test_empty"].failure
    assert (failure.kind, failure.place) == ("ZeroDivisionError", f"{CART}:14")


@pytest.mark.slow
def test_the_projects_settings_decide_what_runs_for_how_long_and_how_strictly(tmp_path):
    settings = {"pyproject.toml": f"{FILES['pyproject.toml']}strict = true"}
    limits = {"timeout": 8, "pytest_args": ["-k", "not member"]}
    hangs = "import time\ndef test_hangs(): assert price(1) == time.sleep(600)"
    files = beside_a_sound_test(BUG.replace("strict=True, ", "") + hangs)
    work, rejected = judge(context_for(shop(tmp_path, settings), tests=limits), files)
    assert (names(work.bugs), names(rejected)) == ({"test_empty"}, {"test_member", "test_hangs"})
    assert "deselect" in rejected[SOUND]
    assert "never finished" in rejected[f"{NEW}::test_hangs"]


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["strict_xfail", "xfail_strict"])
def test_either_name_of_the_setting_makes_an_xfail_strict(tmp_path, setting):
    settings = {"pyproject.toml": f"{FILES['pyproject.toml']}{setting} = true"}
    files = {NEW: IMPORTS + BUG.replace("strict=True, ", "")}
    work, rejected = judge(context_for(shop(tmp_path, settings)), files)
    assert (names(work.bugs), rejected) == ({"test_empty"}, {})


@pytest.mark.slow
def test_a_test_may_not_depend_on_order_or_hash_seed_or_leave_files(context):
    tests = """
        import os
        made = []
        def test_makes():
            made.append(price(1))
            assert made[-1] == 10
        def test_needs_it(): assert average(made) == 10
        def test_hash_order(): assert price(hash("a")  % 2**30) == price(HASH)
        def test_litters(): assert price(os.system("echo > out.txt")) == 0
    """
    seeded = context.workspace.launcher.command("-c", "print(hash('a') % 2**30)")
    lucky = subprocess.run(seeded.argv, env=seeded.env, capture_output=True, text=True).stdout
    draft = IMPORTS + textwrap.dedent(tests).replace("HASH", lucky.strip())
    work, rejected = judge(context, {NEW: draft})
    assert names(work.tests) == {"test_makes"}
    assert names(rejected) == {"test_needs_it", "test_hash_order", "test_litters"}
    assert context.workspace.copy.list_changed() == [NEW]


@pytest.mark.slow
def test_a_test_may_not_keep_pytest_from_exiting(context):
    tests = """
        import threading, time
        def test_lingers():
            threading.Thread(target=time.sleep, args=[600]).start()
            assert price(1) == 10
    """
    work, rejected = judge(context, beside_a_sound_test(tests))
    assert (set(work.tests), names(rejected)) == ({SOUND}, {"test_lingers"})


def test_existing_tests_may_find_their_own_cases_but_get_no_failing_one(tmp_path):
    old = textwrap.dedent("""\
        import pathlib, uuid, pytest
        from shop.cart import price

        @pytest.mark.parametrize("file", sorted(pathlib.Path("tests").glob("*.txt")), ids=str)
        def test_case(file): assert price(1) == int(file.read_text())

        @pytest.mark.parametrize("name", [str(uuid.uuid4())])
        def test_varying_id(name): assert name
    """)
    path = "tests/test_cases.py"
    context = context_for(shop(tmp_path, {path: old, "tests/a.txt": "10"}))
    work, rejected = judge(context, {"tests/b.txt": "11", path: old + MEMBER})
    assert (set(work.tests), set(rejected)) == ({f"{path}::test_member"}, {"tests/b.txt"})


def test_a_draft_that_is_still_unsound_after_the_last_round_is_dropped(context, monkeypatch):
    monkeypatch.setattr("scate.supervisor.gates.verify.MOST_ROUNDS", 1)
    here = f"HERE = '{context.workspace.copy.root}'\n"
    work, rejected = judge(context, {"tests/place.py": here} | beside_a_sound_test(""))
    assert not work.files
    assert "still unsound" in rejected[NEW]
    assert context.workspace.copy.list_changed() == []


@pytest.mark.slow
def test_a_file_that_is_spoiled_in_a_later_turn_goes_back_to_what_was_accepted(context):
    accepted, _ = judge(context, beside_a_sound_test(""))
    later = replace(context, accepted=accepted, related=("tests/test_old.py::test_one",))
    work, rejected = judge(later, beside_a_sound_test("\npytest.importorskip('absent_module')"))
    assert (work, set(work.tests), set(rejected)) == (accepted, {SOUND}, {NEW})
