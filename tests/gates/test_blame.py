"""Who is blamed when tests affect each other. That takes dozens of runs, so they are in-process."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from scate.supervisor.gates.trial import GateTrial, bisect_tests
from scate.supervisor.gates.verify import verify
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.results import CaseResult, CaseStatus, Failure, SuiteRun
from support.gates import SOUND, beside_a_sound_test, context_for, judge, names
from support.shop import BUG, CART, EXISTING, IMPORTS, MEMBER, NEW, SOURCE, shop


def is_on_trial(selection):
    return bool(selection.watch and selection.watch.files)


@pytest.fixture(autouse=True)
def in_process(monkeypatch):
    """Stands in for pytest. Tests can read their run's `SEED`, and its number as `RUN`."""
    runs = []

    def collect(root, selection):
        cart, found = {}, {}
        exec(SOURCE, cart)
        monkeypatch.setitem(sys.modules, "shop.cart", SimpleNamespace(**cart))
        for file in sorted(root.glob("tests/test_*.py")):
            path = str(file.relative_to(root))
            if path.startswith(tuple(selection.paths)) or "." in selection.paths:
                module = {"SEED": selection.hash_seed, "RUN": sum(map(is_on_trial, runs))}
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

    def run_tests(launcher, selection):
        runs.append(selection)
        found, results = collect(launcher.root, selection), {}
        for test in found if selection.only is None else selection.only:
            if test in found and test not in selection.skip:
                loaded = collect(launcher.root, selection) if selection.alone else found
                results[test] = run_one(test, loaded[test])
        coverage = {CART: FileCoverage((1,), (), dict.fromkeys(results, 1))}
        return SuiteRun(results, tuple(found), coverage=coverage)

    for module in ("gates.trial", "python.baseline"):
        monkeypatch.setattr(f"scate.supervisor.{module}.run_tests", run_tests)
    return runs


@pytest.fixture
def context(tmp_path):
    return context_for(shop(tmp_path), sandbox={"mode": "off"})


def test_a_sound_draft_takes_five_runs_under_five_hash_seeds(context, in_process):
    in_process.clear()
    assert set(judge(context, beside_a_sound_test(""))[0].tests) == {SOUND}
    assert [run.hash_seed for run in in_process] == [0, 1, 2, 3, 4]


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
def test_tires(): assert price(SEED) < 40
@pytest.mark.xfail(strict=True, reason="wrong")
def test_unsteady(): average([] if SEED == 3 else None)
"""
    work, rejected = judge(context, beside_a_sound_test(BUG + tests))
    assert names(work.tests) == {"test_member", "test_empty"}
    assert names(rejected) == {"test_tires", "test_unsteady"}


def test_existing_tests_that_fail_or_flake_cost_the_turn_nothing(tmp_path):
    old = "def test_always(): assert 0\ndef test_every_other_time(): assert RUN % 2 == 0"
    context = context_for(shop(tmp_path, {"tests/test_shaky.py": old}), sandbox={"mode": "off"})
    work, rejected = judge(context, beside_a_sound_test(""))
    assert (set(work.tests), rejected) == ({SOUND}, {})
    assert context.unreliable == {"tests/test_shaky.py::test_every_other_time"}


def test_a_test_that_once_varied_stays_out_until_it_is_rewritten(context):
    def draft(seeds):
        return beside_a_sound_test(f"def test_varies(): assert price(SEED in {seeds}) == 10")

    (rejection,) = verify(context, {NEW: draft([0])[NEW].encode()}).rejected
    later = replace(context, flaky=frozenset({rejection.flaky}))

    assert "in an earlier turn" in judge(later, draft([0]))[1][f"{NEW}::test_varies"]
    assert names(judge(later, draft(range(5)))[0].tests) == {"test_member", "test_varies"}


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
