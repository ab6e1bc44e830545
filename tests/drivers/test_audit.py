"""`scate audit` names each faulty test once, with its cause, and spares the sound ones."""

import datetime
import io
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from scate.supervisor.drivers.audit.reruns import _find_shortest_end
from scate.supervisor.model.audit import AuditFinding, AuditKind, AuditReport, quote_failure
from scate.supervisor.report.audit import show_audit
from support.outside import invoke, invoke_json
from support.projects import repository, snapshot

SHOP = {
    "pyproject.toml": '[project]\nname = "shop"\nrequires-python = ">=3.9"\n',
    ".gitignore": "local.txt\nbuilt.py\n",
    "conftest.py": "",
    "price.py": "def price(n):\n    return 2 * n\n\ndef vet(n):\n    if n < 0: raise ValueError\n",
    "stock.py": "ITEMS = []\n\ndef add(item):\n    ITEMS.append(item)\n    return len(ITEMS)\n",
    "tests/test_price.py": """
        import pytest
        from price import price, vet

        def test_one(): assert price(1) == 2
        def test_kills_nothing_new(): assert price(2) == 4
        def test_one_again():
            result = price(1)
            assert result == 2
        @pytest.mark.parametrize("n", [1, 2])
        def test_itself(n): assert price(n) == price(n)
        def test_nothing(): assert True
        def test_result(): price(3)
        def test_does_not_raise(): price(0)
        @pytest.fixture
        def benchmark(): return lambda function, *args: function(*args)
        def test_speed(benchmark): benchmark(price, 5)
        def test_zero_is_allowed(): vet(0)
        def test_wrong(): assert price(1) == 3
    """,
    "tests/test_stock.py": "import stock\ndef test_add(): assert stock.add('a') > 0",
}
UNSTEADY = {
    "local.txt": "2",
    "built.py": "",
    "stock.py": "import built\n" + SHOP["stock.py"],
    "tests/test_order.py": """
        import os, stock

        def test_needs_empty(): assert stock.ITEMS == []
        def test_bystander(): assert stock.ITEMS is not None
        def test_writes(tmp_path_factory):
            os.environ["SHOP_OPEN"] = "1"
            assert stock.ITEMS != [0]
        def test_needs_open(): assert os.environ["SHOP_OPEN"] and stock.ITEMS != [1]
    """,
    "tests/test_world.py": """
        import datetime, os, tomllib
        from price import price

        def test_chance(): assert os.urandom(1)[0] < price(64)
        def test_set(): assert list({"a", "b"}) == ["a", "b"][: price(1)]
        def test_year(): assert datetime.date.today().year == price(YEAR) / 2
        def test_toml(): assert tomllib.loads("a = 2")["a"] == price(1)
        def test_ignored(): assert int(open("local.txt").read()) == price(1)
        def test_twice():
            open("order.lock", "x").close()
            assert price(5) == 10
    """.replace("YEAR", str(datetime.date.today().year)),
}


def audit(root, *targets):
    report = invoke_json("audit", *targets, "--repo", root, "--python", sys.executable)
    found = {each["test"].partition("::")[2]: each for each in report["findings"]}
    assert len(found) == len(report["findings"])
    return found, report


def test_source_stands_for_its_tests_of_which_the_idle_and_the_repeated_are_named(tmp_path):
    root = repository(tmp_path / "shop", SHOP)
    before = snapshot(root)
    (link := tmp_path / "a/link").parent.mkdir()
    link.symlink_to(root)
    found, report = audit(link, "price.py")

    idle = dict.fromkeys(("test_itself", "test_nothing", "test_result"), "cannot_fail")
    assert {name: each["kind"] for name, each in found.items()} == idle | {
        "test_one_again": "redundant"
    }
    assert "as tests/test_price.py::test_one," in found["test_one_again"]["why"]
    assert (report["audited"], "::test_wrong" in report["notes"][0]) == (11, True)
    assert snapshot(root) == before


@pytest.mark.slow
def test_flaky_order_dependent_and_unportable_tests_are_told_apart(tmp_path):
    root = repository(tmp_path / "shop", SHOP | UNSTEADY)
    found, _ = audit(root, *filter(lambda path: "/" in path, UNSTEADY), "tests/test_stock.py")
    expected = {
        "test_chance": ("flaky", "The failure: "),
        "test_set": ("flaky", "PYTHONHASHSEED="),
        "test_twice": ("flaky", "files that a run leaves"),
        "test_needs_empty": ("order_dependent", "fails after tests/test_stock.py::test_add."),
        "test_needs_open": ("order_dependent", "passes after tests/test_order.py::test_writes."),
        "test_year": ("not_portable", "with the clock at"),
        "test_toml": ("not_portable", "needs Python 3.11 for tomllib"),
        "test_ignored": ("not_portable", "without local.txt"),
    }
    assert found.keys() == expected.keys()
    for name, (kind, evidence) in expected.items():
        assert (found[name]["kind"], evidence in found[name]["why"]) == (kind, True), found[name]


def test_a_wrong_target_is_refused_with_the_nearest_right_one(tmp_path):
    command = "audit", "--repo", repository(tmp_path / "shop", SHOP), "--python", sys.executable
    for wrong in ("tests/test_stok.py", "tests/test_stock.py::test_ad"):
        assert "Did you mean tests/test_stock.py" in invoke(*command, wrong, status=2).stderr


def test_the_terminal_gives_a_shared_cause_once():
    def finding(test, why):
        return AuditFinding(test, AuditKind.ORDER_DEPENDENT, why + quote_failure(f"{test} failed"))

    out, causes = io.StringIO(), {"a": "After x.", "b": "After y.", "c": "After x."}
    show_audit(Console(file=out), AuditReport(tuple(map(finding, causes, causes.values())), 9))
    assert out.getvalue().splitlines() == [
        *("Dependent on order (3)", "  a", "  c", "    After x. The first failure: a failed"),
        *("  b", "    After y. The failure: b failed", "", "3 findings in 9 tests."),
    ]


@settings(derandomize=True, max_examples=40)
@given(st.integers(0, 600), st.integers(1, 700))
def test_the_search_finds_the_fewest_last_items_that_suffice(length, needed):
    items = list(range(length))
    found = _find_shortest_end(items, lambda some: len(some) >= needed)
    assert list(found) == (items[-needed:] if needed <= length else [])
