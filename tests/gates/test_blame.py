"""Who is blamed when tests affect each other. That takes dozens of runs, so they are in-process."""

import json
import re
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from scate.supervisor.engine.log import open_log
from scate.supervisor.gates.trial import GateTrial, bisect_tests
from scate.supervisor.gates.verify import verify
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.results import CaseResult, CaseStatus, Failure, SuiteRun
from scate.supervisor.python.portability.impose import PLAN_VARIABLE
from scate.supervisor.python.portability.own_tests import list_dropped
from support.gates import SOUND, beside_a_sound_test, context_for, judge, names
from support.shop import BUG, CART, EXISTING, IMPORTS, MEMBER, NEW, SOURCE, shop


def is_on_trial(selection):
    return bool(selection.watch and selection.watch.files)


@pytest.fixture(autouse=True)
def in_process(monkeypatch):
    """Stands in for pytest. Tests see their run's `ENV`, its clock's `AHEAD` and its `RUN`."""
    runs = []

    def collect(launcher, selection):
        root, cart, found = launcher.root, {}, {}
        exec(SOURCE, cart)
        monkeypatch.setitem(sys.modules, "shop.cart", SimpleNamespace(**cart))
        for file in sorted(root.glob("tests/test_*.py")):
            path = str(file.relative_to(root))
            if path.startswith(tuple(selection.paths)) or "." in selection.paths:
                module = {"ENV": launcher.env, "RUN": sum(map(is_on_trial, runs))}
                module["AHEAD"] = json.loads(launcher.env.get(PLAN_VARIABLE, "{}")).get("clock", 0)
                exec(file.read_text(), module)
                found |= {f"{path}::{n}": f for n, f in module.items() if n.startswith("test_")}
        return found

    def run_one(test, function):
        try:
            function()
        except Exception as error:
            is_bug = hasattr(function, "pytestmark")
            status = CaseStatus.XFAILED if is_bug else CaseStatus.FAILED
            failure = Failure(type(error).__name__, "", repr(error))
            return CaseResult(test, status, failure=failure, reason="wrong", strict=is_bug)
        return CaseResult(test, CaseStatus.PASSED)

    def run_tests(launcher, selection, should_stop=None):
        runs.append(selection)
        found, results = collect(launcher, selection), {}
        for test in found if selection.only is None else selection.only:
            if test in found and test not in selection.skip:
                loaded = collect(launcher, selection) if selection.alone else found
                results[test] = run_one(test, loaded[test])
        coverage = {CART: FileCoverage((1,), (), dict.fromkeys(results, 1))}
        return SuiteRun(results, tuple(found), coverage=coverage)

    for module in ("python.portability.impose", "python.baseline"):
        monkeypatch.setattr(f"scate.supervisor.{module}.run_tests", run_tests)
    return runs


@pytest.fixture
def context(tmp_path):
    return context_for(shop(tmp_path), sandbox={"mode": "off"})


def test_a_sound_draft_takes_five_runs_under_fresh_hash_seeds_which_are_logged(
    context, in_process, capsys
):
    logged, draft = [], beside_a_sound_test("print(ENV['PYTHONHASHSEED'])")
    context = replace(context, log=open_log(None, logged.append))
    for _ in range(2):
        in_process.clear()
        assert set(judge(context, draft)[0].tests) == {SOUND}
        used = dict.fromkeys(map(int, capsys.readouterr().out.split()))
        assert (len(in_process), list(used)) == (5, [0, *logged[-1]["seeds"]])
    assert logged[0]["seeds"] != logged[1]["seeds"]


@pytest.mark.parametrize("path", ["tests/test_a.py", "tests/test_z.py"])
def test_a_test_that_breaks_an_existing_one_is_found_wherever_it_runs(context, path):
    tests = """
        from shop.cart import SEEN
        def test_pollutes():
            SEEN.append(price(1))
            assert SEEN[-1] == 10
    """
    work, rejected = judge(context, {path: beside_a_sound_test(tests)[NEW]})
    assert set(work.tests) == {f"{path}::test_member"}
    assert "breaks tests/test_old.py::test_one" in rejected[f"{path}::test_pollutes"]


def test_a_file_whose_import_breaks_an_existing_test_is_found(context):
    polluting = IMPORTS + "exec('from shop.cart import SEEN; SEEN.append(1)')" + MEMBER
    work, rejected = judge(context, {"tests/test_a.py": polluting} | beside_a_sound_test(""))
    assert (set(work.tests), set(rejected)) == ({SOUND}, {"tests/test_a.py"})


def test_an_addition_that_hides_an_existing_test_is_found(context):
    hiding = EXISTING + "hidden = eval('globals().pop(\"test_one\")')\n"
    work, rejected = judge(context, {"tests/test_old.py": hiding} | beside_a_sound_test(""))
    assert set(work.files) == {NEW}
    assert "test_one, which no longer runs" in rejected["tests/test_old.py"]


def test_the_new_test_that_pollutes_goes_and_its_victim_stays(context):
    tests = """
        state = {}
        def test_pollutes():
            state["count"] = 2
            assert price(2) == 20
        def test_victim(): assert price(state.get("count", 1)) == 10
    """
    work, rejected = judge(context, beside_a_sound_test(tests))
    assert names(work.tests) == {"test_member", "test_victim"}
    assert names(rejected) == {"test_pollutes"}


def test_a_test_or_a_suspected_bug_that_varies_in_a_late_run_is_rejected(context):
    tests = """
def test_tires(): assert price(RUN) < 50
@pytest.mark.xfail(strict=True, reason="wrong")
def test_unsteady(): average([] if RUN == 4 else None)
"""
    work, rejected = judge(context, beside_a_sound_test(BUG + tests))
    assert names(work.tests) == {"test_member", "test_empty"}
    assert names(rejected) == {"test_tires", "test_unsteady"}


def test_a_rejection_names_the_conditions_that_it_takes_and_no_other(context):
    tests = """
        def test_zone(): assert price(ENV.get("TZ") in ("Pacific/Pago_Pago", "<-11>11")) == 0
        def test_user(): assert price(ENV["HOME"].endswith("home")) == 10
        def test_both(): assert price("GITHUB_ACTIONS" in ENV and ENV.get("PYTHONUTF8") == "0") == 0
        def test_seed(): assert price(int(ENV["PYTHONHASHSEED"])) == 0
        def test_expires(): assert price(AHEAD < 86400) == 10
        def test_sees_the_real_clock_too(): assert price(AHEAD) == 0
        def test_chance(): assert price(RUN == 2) == 0
    """
    work, rejected = judge(context, beside_a_sound_test(tests))
    reasons = {what.partition("::")[2]: re.split("[(:]", why)[0] for what, why in rejected.items()}
    assert names(work.tests) == {"test_member", "test_sees_the_real_clock_too"}
    assert reasons.pop("test_expires").startswith("it fails with the clock at Monday")
    assert reasons.pop("test_seed").startswith("it fails with PYTHONHASHSEED=")
    assert reasons == {
        "test_zone": "it fails in the time zone Pacific/Pago_Pago ",
        "test_user": "it fails for a user with another name, id and home ",
        "test_both": "it fails where the default encoding is not UTF-8 and with CI=true ",
        "test_chance": "its result changes from run to run",
    }


def test_a_condition_that_the_projects_own_tests_fail_under_is_dropped_once(tmp_path, in_process):
    zoned = "ENV.get('TZ') == __import__('os').environ.get('TZ')"
    root = shop(tmp_path, {"tests/test_zone.py": f"def test_zone(): assert {zoned}"})
    context = context_for(root, sandbox={"mode": "off"})
    alike = f"def test_alike(): assert price({zoned}) == 10\n"
    worse = f"def test_worse(): assert price({zoned} and ENV.get('COLUMNS') != '200') == 10\n"

    work, rejected = judge(context, beside_a_sound_test(alike + worse))

    assert names(work.tests) == {"test_member", "test_alike"}
    assert "in a terminal of 200 columns" in rejected[f"{NEW}::test_worse"]
    (note,) = list_dropped(context.workspace)
    assert "own tests/test_zone.py::test_zone fails in the time zone" in note
    in_process.clear()
    assert judge(replace(context), beside_a_sound_test(alike))[1] == {}
    assert (len(in_process), context.unreliable) == (5, set())
    found = context.own_tests.find_unportable(context.baseline.results)
    assert {test: cause.kinds for test, cause in found.items()} == {
        "tests/test_zone.py::test_zone": ("time zone",)
    }


def test_existing_tests_that_fail_or_flake_cost_the_turn_nothing(tmp_path):
    old = "def test_always(): assert 0\ndef test_every_other_time(): assert RUN % 2 == 0"
    context = context_for(shop(tmp_path, {"tests/test_shaky.py": old}), sandbox={"mode": "off"})
    work, rejected = judge(context, beside_a_sound_test(""))
    assert (set(work.tests), rejected) == ({SOUND}, {})
    assert context.unreliable == {"tests/test_shaky.py::test_every_other_time"}


def test_a_test_that_once_varied_stays_out_until_it_is_rewritten(context):
    def draft(condition):
        return beside_a_sound_test(f"def test_varies(): assert price({condition}) == 10")

    (rejection,) = verify(context, {NEW: draft("RUN != 2")[NEW].encode()}).rejected
    later = replace(context, flaky=frozenset({rejection.flaky}))

    assert "in an earlier turn" in judge(later, draft("RUN != 2"))[1][f"{NEW}::test_varies"]
    assert names(judge(later, draft("RUN > 0"))[0].tests) == {"test_member", "test_varies"}


@pytest.mark.parametrize(
    ("causes", "guilty"), [(["c"], "c"), (["a", "f"], "af"), (["af"], "f"), (["ab", "e"], "be")]
)
def test_bisection_removes_one_test_of_each_set_that_causes_a_fault(causes, guilty):
    def fails(ran):
        return any(set(cause) <= set(ran) for cause in causes)

    assert bisect_tests(fails, "abcdef") == list(guilty)


def test_an_existing_test_that_only_lacks_its_neighbours_is_not_called_flaky(tmp_path):
    first = "from shop.cart import SEEN\ndef test_fills(): SEEN.append(1)"
    second = "from shop.cart import SEEN\ndef test_needs(): assert SEEN"
    root = shop(tmp_path, {"tests/test_p.py": first, "tests/test_q.py": second})
    context = context_for(root, sandbox={"mode": "off"})
    part = replace(context, related=("tests/test_q.py::test_needs",))
    work, rejected = judge(part, beside_a_sound_test(""))
    assert (set(work.tests), rejected, context.unreliable) == ({SOUND}, {}, set())


def test_of_a_slow_suite_a_turn_runs_only_the_related_tests_and_those_of_its_own_files(
    tmp_path, in_process
):
    many = "".join(f"def test_{n}(): pass\n" for n in range(3))
    files = {"tests/test_many.py": many, "tests/test_far.py": many}
    context = context_for(shop(tmp_path, files), sandbox={"mode": "off"})
    part = replace(context, related=("tests/test_many.py::test_0",))
    draft = {"tests/test_old.py": (EXISTING + MEMBER).encode()}

    assert set(GateTrial(part, draft).together.results) == {
        "tests/test_many.py::test_0",
        "tests/test_old.py::test_one",
        "tests/test_old.py::test_member",
    }
    assert not verify(part, draft).rejected
    assert not part.unreliable


def test_the_last_check_runs_the_existing_tests_once(context, in_process):
    in_process.clear()
    assert judge(replace(context, is_last_check=True), beside_a_sound_test(""))[0].tests
    assert [run.only for run in in_process] == [None, *[[SOUND]] * 4]
