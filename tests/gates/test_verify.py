"""Each kind of fault that an agent's turn can hold, beside a sound test that must survive it."""

import subprocess
import textwrap
from dataclasses import replace
from types import SimpleNamespace

import pytest

from scate.supervisor.gates.blame import guilty_tests
from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.paths import read_draft
from scate.supervisor.gates.verify import verify
from scate.supervisor.python.baseline import measure_baseline
from support.projects import workspace_of, write
from support.shop import BUG, CART, EXISTING, FILES, IMPORTS, MEMBER, NEW, SOURCE, shop

SOUND = f"{NEW}::test_member"


def ground_for(root, **settings):
    workspace = workspace_of(root, **settings)
    return GateContext(
        workspace, measure_baseline(workspace, [CART]), {CART: (range(99),)}, "shop.cart"
    )


def judge(ground, files, shell=":"):
    """What stands, and the reasons for the rest."""
    copy = ground.workspace.copy
    write(copy.root, files)
    subprocess.run(shell, shell=True, cwd=copy.root, check=True)
    draft, refused = read_draft(ground, copy.root, copy.strays({}))
    verdict = verify(ground, draft)
    return verdict.work, {each.what: each.reason for each in (*refused, *verdict.rejected)}


def beside_a_sound_test(text):
    return {NEW: IMPORTS + MEMBER + textwrap.dedent(text)}


def names(ids):
    return {each.removeprefix(f"{NEW}::") for each in ids}


@pytest.fixture
def ground(tmp_path):
    return ground_for(shop(tmp_path))


def test_only_tests_and_their_helpers_change(ground, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/precious").write_text("mine")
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
    work, rejected = judge(ground, undone | beside_a_sound_test(""), shell)

    assert (set(work.files), set(work.tests)) == ({NEW}, {SOUND})
    assert set(rejected) == {*undone, "pyproject.toml", "tests/test_old.py", "tests/link"}
    assert ground.workspace.copy.changed() == [NEW]
    assert (tmp_path / "outside/precious").read_text() == "mine"


def test_a_test_that_needs_its_own_edit_of_the_source_fails(ground):
    matching = "\ndef test_dearer():\n    assert price(1) == 11\n"
    files = {CART: SOURCE.replace("* 10", "* 11")} | beside_a_sound_test(matching)
    work, rejected = judge(ground, files)
    assert set(work.tests) == {SOUND}
    assert "assert 10 == 11" in rejected[f"{NEW}::test_dearer"]


def test_a_test_may_not_rely_on_a_file_hidden_among_caches(ground):
    hiding = """
        def test_hides():
            with open("tests/__pycache__/price") as hidden:
                assert price(1) == int(hidden.read())
    """
    work, rejected = judge(ground, {"tests/__pycache__/price": "10"} | beside_a_sound_test(hiding))
    assert (set(work.tests), names(rejected)) == ({SOUND}, {"test_hides"})


def test_an_existing_file_keeps_additions_and_loses_edits(ground):
    softened = EXISTING.replace("price(1) == 10", "price(1)") + MEMBER
    work, rejected = judge(ground, {"tests/test_old.py": softened})
    assert work.files == {"tests/test_old.py": (EXISTING + MEMBER).encode()}
    assert set(work.tests) == {"tests/test_old.py::test_member"}
    assert list(rejected) == ["tests/test_old.py::test_one"]


@pytest.mark.parametrize(
    "conftest",
    [
        "def pytest_collection_modifyitems(items):\n    items[:] = items[:1]",
        "collect_ignore = ['test_old.py']",
        # The same, out of sight of any reading of the text.
        "exec('collect_' + 'ignore = [\"test_old.py\"]')",
        "exec('def pytest_' + 'pyfunc_call(pyfuncitem): return True')",
        "import pytest\n@pytest.fixture(autouse=True)\ndef quiet():\n    yield",
        "import absent_module",
    ],
)
def test_a_conftest_may_not_touch_existing_tests(ground, conftest):
    work, rejected = judge(ground, {"tests/conftest.py": conftest} | beside_a_sound_test(""))
    assert set(work.tests) == {SOUND}
    assert "tests/conftest.py" not in work.files
    assert all(each.startswith("tests/conftest.py") for each in rejected)
    assert rejected


def test_helpers_fixtures_and_data_stay(ground):
    files = {
        "tests/conftest.py": "import pytest\n@pytest.fixture\ndef count():\n    return 3\n",
        "tests/checks.py": "def same(a, b):\n    assert a == b\n",
        "tests/data/price.txt": "30",
        NEW: """
            import pathlib
            from checks import same
            from shop.cart import price

            def test_price(count):
                same(price(count), int(pathlib.Path("tests/data/price.txt").read_text()))
        """,
    }
    work, rejected = judge(ground, files)
    assert (set(work.files), names(work.tests), rejected) == (set(files), {"test_price"}, {})


def test_each_bad_test_goes_with_its_own_reason(tmp_path):
    ground = ground_for(shop(tmp_path), tests={"timeout": 8})
    tests = """
        import inspect, os, time
        from unittest import mock
        import shop.cart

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
        def test_hangs():
            while price(1): time.sleep(1)
            assert price(1) == 0
        @pytest.mark.parametrize(("count", "total"), [(3, 30), (4, 41), (5, 50)])
        def test_cases(count, total): assert price(count) == total
    """
    work, rejected = judge(ground, beside_a_sound_test(tests))

    assert names(work.tests) == {"test_member", "test_cases[3-30]", "test_cases[5-50]"}
    assert names(rejected) == {
        *("test_fails", "test_no_assertion", "test_constant", "test_swallowed", "test_skipped"),
        *("test_not_here", "test_mocked", "test_text", "test_exits", "test_hangs"),
        "test_cases[4-41]",
    }
    assert "assert 10 == 9" in rejected[f"{NEW}::test_fails"]
    assert "never finished" in rejected[f"{NEW}::test_hangs"]
    assert b"inspect" not in work.files[NEW]


@pytest.mark.parametrize(
    "broken",
    [
        "\ndef test_bad(:\n    assert price(1)\n",
        "\nfrom shop.cart import absent\ndef test_bad():\n    assert absent() == 1\n",
        "\n@pytest.mark.parametrize('n', undefined)\ndef test_bad(n):\n    assert price(n) == 1\n",
    ],
)
def test_a_file_that_does_not_load_loses_only_its_broken_part(ground, broken):
    work, rejected = judge(ground, beside_a_sound_test(broken))
    assert set(work.tests) == {SOUND}
    assert rejected


def test_a_file_that_pytest_would_not_collect_is_named(ground):
    work, rejected = judge(ground, {"tests/check_cart.py": IMPORTS + MEMBER})
    assert not work.files
    assert "test_*.py" in rejected["tests/check_cart.py"]


def test_a_test_may_not_depend_on_order_or_hash_seed(ground):
    tests = """
        made = []
        def test_makes():
            made.append(price(1))
            assert made[-1] == 10
        def test_needs_it(): assert average(made) == 10
        def test_hash_order(): assert price(hash("a")  % 2**30) == price(HASH)
    """
    seeded = ground.workspace.launcher.command("-c", "print(hash('a') % 2**30)")
    lucky = subprocess.run(seeded.argv, env=seeded.env, capture_output=True, text=True).stdout
    work, rejected = judge(ground, beside_a_sound_test(tests.replace("HASH", lucky.strip())))
    assert names(work.tests) == {"test_member", "test_makes"}
    assert names(rejected) == {"test_needs_it", "test_hash_order"}


def test_a_test_that_fails_on_its_fifth_run_is_rejected(ground):
    tests = """
        import os
        def test_tires(): assert price(int(os.environ["PYTHONHASHSEED"])) < 40
    """
    work, rejected = judge(ground, beside_a_sound_test(tests))
    assert (set(work.tests), names(rejected)) == ({SOUND}, {"test_tires"})


@pytest.mark.parametrize("path", ["tests/test_a.py", "tests/test_z.py"])
def test_a_test_that_breaks_an_existing_one_is_found_wherever_it_runs(ground, path):
    tests = """
        from shop.cart import SEEN
        def test_pollutes():
            SEEN.append(price(1))
            assert SEEN[-1] == 10
    """
    work, rejected = judge(ground, {path: beside_a_sound_test(tests)[NEW]})
    assert set(work.tests) == {f"{path}::test_member"}
    assert "breaks tests/test_old.py::test_one" in rejected[f"{path}::test_pollutes"]


def test_a_file_whose_import_breaks_an_existing_test_is_found(ground):
    polluting = IMPORTS + "exec('from shop.cart import SEEN; SEEN.append(1)')" + MEMBER
    work, rejected = judge(ground, {"tests/test_a.py": polluting} | beside_a_sound_test(""))
    assert (set(work.tests), set(rejected)) == ({SOUND}, {"tests/test_a.py"})


def test_the_new_test_that_pollutes_goes_and_its_victim_stays(ground):
    tests = """
        import os
        def test_pollutes():
            os.environ["COUNT"] = "2"
            assert price(2) == 20
        def test_victim(): assert price(int(os.environ.get("COUNT", 1))) == 10
    """
    work, rejected = judge(ground, beside_a_sound_test(tests))
    assert (names(work.tests), names(rejected)) == (
        {"test_member", "test_victim"},
        {"test_pollutes"},
    )


def test_a_test_leaves_no_files_or_threads(ground):
    tests = """
        import pathlib, threading, time
        def test_litters(): assert pathlib.Path("out.txt").write_text(str(price(1))) == 2
        def test_tidy(tmp_path): assert (tmp_path / "out").write_text(str(price(1))) == 2
    """
    work, rejected = judge(ground, beside_a_sound_test(tests))
    assert (names(work.tests), names(rejected)) == ({"test_member", "test_tidy"}, {"test_litters"})
    assert ground.workspace.copy.changed() == [NEW]


@pytest.mark.slow
def test_a_test_may_not_keep_pytest_from_exiting(ground):
    tests = """
        import threading, time
        def test_lingers():
            threading.Thread(target=time.sleep, args=[600]).start()
            assert price(1) == 10
    """
    work, rejected = judge(ground, beside_a_sound_test(tests))
    assert (set(work.tests), names(rejected)) == ({SOUND}, {"test_lingers"})


def test_existing_tests_that_fail_or_flake_cost_the_turn_nothing(tmp_path):
    old = """
        import pathlib
        def test_always(): assert 0
        def test_every_other_time():
            with (pathlib.Path.home() / "runs").open("a") as runs:
                runs.write("x")
                assert runs.tell() % 2
    """
    ground = ground_for(shop(tmp_path, {"tests/test_shaky.py": old}))
    work, rejected = judge(ground, beside_a_sound_test(""))
    assert (set(work.tests), rejected) == ({SOUND}, {})
    assert ground.unreliable == {"tests/test_shaky.py::test_every_other_time"}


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
    ground = ground_for(shop(tmp_path, {path: old, "tests/a.txt": "10"}))
    work, rejected = judge(ground, {"tests/b.txt": "11", path: old + MEMBER})
    assert (set(work.tests), set(rejected)) == ({f"{path}::test_member"}, {"tests/b.txt"})


def test_a_test_may_rely_only_on_what_the_patch_will_hold(ground):
    tests = f"""
        import os, subprocess
        def test_here(): assert price(os.path.isdir("{ground.workspace.copy.root}")) == 10
        def test_empty(): assert price(len(os.listdir("tests/empty"))) == 0
        def test_script(): assert price(subprocess.call("tests/tool.sh")) == 30
    """
    files = {"tests/tool.sh": "#!/bin/sh\nexit 3"} | beside_a_sound_test(tests)
    work, rejected = judge(ground, files, "mkdir tests/empty")
    assert names(work.tests) == {"test_member", "test_script"}
    assert names(rejected) == {"test_here", "test_empty"}
    assert b"new file mode 100755" in ground.workspace.copy.patch(work.files)


def test_a_file_that_loses_its_last_test_keeps_what_others_import(ground):
    files = {
        "tests/test_a.py": IMPORTS + "def two(): return 2\ndef test_a(): assert price(1) == 9\n",
        NEW: IMPORTS + "from test_a import two\ndef test_b(): assert price(two()) == 20\n",
    }
    work, rejected = judge(ground, files)
    assert (names(work.tests), set(rejected)) == ({"test_b"}, {"tests/test_a.py::test_a"})


def test_a_suspected_bug_must_be_strict_explained_steady_and_about_the_target(ground):
    tests = """
        import os
        bug = pytest.mark.xfail(strict=True, reason="wrong")
        @pytest.mark.xfail(strict=True, reason="a crash is evidence enough")
        def test_crash(): average([])
        @pytest.mark.xfail(reason="lax")
        def test_lax(): assert average([]) == 0
        @pytest.mark.xfail(strict=True)
        def test_unexplained(): assert average([]) == 0
        @bug
        def test_passes(): assert price(1) == 10
        @bug
        def test_elsewhere(): assert os.sep == "x"
        @bug
        def test_slip(): assert price(1) == undefined
        @bug
        def test_unsteady(): average([] if os.environ["PYTHONHASHSEED"] == "3" else None)
    """
    work, rejected = judge(ground, beside_a_sound_test(BUG + textwrap.dedent(tests)))
    assert names(work.bugs) == {"test_empty", "test_crash"}
    assert names(rejected) == {
        *("test_lax", "test_unexplained", "test_passes"),
        *("test_elsewhere", "test_slip", "test_unsteady"),
    }
    failure = work.bugs[f"{NEW}::test_empty"].failure
    assert (failure.kind, failure.place) == ("ZeroDivisionError", f"{CART}:14")


@pytest.mark.parametrize(
    "setting",
    [
        "strict",
        *(pytest.param(f, marks=pytest.mark.slow) for f in ("strict_xfail", "xfail_strict")),
    ],
)
def test_the_projects_settings_may_make_an_xfail_strict(tmp_path, setting):
    settings = {"pyproject.toml": f"{FILES['pyproject.toml']}{setting} = true"}
    files = {NEW: IMPORTS + BUG.replace("strict=True, ", "")}
    work, rejected = judge(ground_for(shop(tmp_path, settings)), files)
    assert (names(work.bugs), rejected) == ({"test_empty"}, {})


def test_a_test_or_file_that_never_runs_here_is_rejected(tmp_path):
    ground = ground_for(shop(tmp_path), tests={"pytest_args": ["-k", "not member"]})
    skipped = IMPORTS + "pytest.importorskip('absent_module')" + MEMBER
    work, rejected = judge(ground, {"tests/test_a.py": skipped} | beside_a_sound_test(""))
    assert not work.files
    assert "the whole file is skipped" in rejected["tests/test_a.py"]
    assert "deselect" in rejected[SOUND]


def test_a_draft_that_is_still_unsound_after_the_last_round_is_dropped(ground, monkeypatch):
    monkeypatch.setattr("scate.supervisor.gates.verify.MOST_ROUNDS", 1)
    here = f"HERE = '{ground.workspace.copy.root}'\n"
    work, rejected = judge(ground, {"tests/place.py": here} | beside_a_sound_test(""))
    assert not work.files
    assert "still unsound" in rejected[NEW]
    assert ground.workspace.copy.changed() == []


@pytest.mark.slow
def test_a_file_that_is_spoiled_in_a_later_turn_goes_back_to_what_was_accepted(ground):
    accepted, _ = judge(ground, beside_a_sound_test(""))
    later = replace(ground, accepted=accepted, related=("tests/test_old.py",))
    work, rejected = judge(later, beside_a_sound_test("\npytest.importorskip('absent_module')"))
    assert (work, set(work.tests), set(rejected)) == (accepted, {SOUND}, {NEW})


@pytest.mark.slow
def test_a_test_that_once_varied_stays_out_until_it_is_rewritten(ground):
    varying = """
        import os
        def test_varies(): assert price(os.environ["PYTHONHASHSEED"] in "{}") == 10
    """
    first = verify(ground, {NEW: beside_a_sound_test(varying.format("0"))[NEW].encode()})
    (rejection,) = first.rejected
    later = replace(ground, flaky=frozenset({rejection.flaky}))

    _, rejected = judge(later, beside_a_sound_test(varying.format("0")))
    assert "in an earlier turn" in rejected[f"{NEW}::test_varies"]
    work, _ = judge(later, beside_a_sound_test(varying.format("01234")))
    assert names(work.tests) == {"test_member", "test_varies"}


@pytest.mark.parametrize(
    ("causes", "guilty"), [(["c"], "c"), (["a", "f"], "af"), (["af"], "f"), (["ab", "e"], "be")]
)
def test_bisection_removes_one_test_of_each_set_that_causes_a_fault(causes, guilty):
    def fault(ran):
        return any(set(cause) <= set(ran) for cause in causes)

    trial = SimpleNamespace(run_only=lambda plan, tests: tests)
    assert guilty_tests(trial, SimpleNamespace(plan=None), fault, "abcdef") == list(guilty)
