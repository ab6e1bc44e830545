"""Which of a project's own tests a change is said to have broken."""

import sys

from scate.supervisor import api
from support.projects import git, repository, write

RATES = """
    LIMIT = 9
    seen = []


    def fee(kg):
        if kg > LIMIT:
            return 20
        return 5


    def zone():
        return 1
    """
TESTS = """
    import pathlib
    import rates


    def test_heavy():
        assert rates.fee(10) == 20


    def test_light():
        assert rates.fee(1) == 5


    def test_data():
        assert pathlib.Path("zones.csv").read_text() == "north"


    def test_always_failed():
        assert rates.fee(1) == 6


    def test_edited():
        assert rates.fee(2) == 5


    def test_first():
        rates.seen.append(10)


    def test_needs_the_first():
        assert rates.fee(rates.seen[0]) == 20
    """

FLAKY = """
    def test_flaky():
        with open({counter!r}, "a") as runs:
            runs.write("x")
            assert runs.tell() == 2  # the first run at the merge base
    """


def measure(root, *targets):
    settings = {"mutation": {"limit": 0}, "sandbox": {"mode": "off"}}
    return api.measure(*targets, repo=root, python=sys.executable, since="HEAD", **settings)


def test_broken_tests_passed_at_the_merge_base_and_fail_now(tmp_path, monkeypatch):
    monkeypatch.setattr("scate.supervisor.python.broken.QUICK_SECONDS", 600)
    moved = "import rates\n\n\ndef test_moved():\n    assert rates.fee(11) == 20\n"
    files = {"rates.py": RATES, "old.py": "X = 1\n", "zones.csv": "north"}
    files |= {"tests/test_rates.py": TESTS, "tests/test_a.py": moved}
    importing = "import old\n\n\ndef test_one():\n    pass\n\n\ndef test_two():\n    assert 0\n"
    files["tests/test_flaky.py"] = FLAKY.format(counter=str(tmp_path / "runs"))
    root = repository(tmp_path / "project", {**files, "tests/test_old.py": importing})
    added = "\n\n    def test_added():\n        assert rates.fee(1) == 7\n"
    tests = TESTS.replace("fee(2) == 5", "fee(2) == 4").rstrip() + "\n" + added
    write(root, {"rates.py": RATES.replace("> LIMIT", "> LIMIT + 2"), "zones.csv": "south"})
    write(root, {"tests/test_rates.py": tests})
    git(root, "rm", "-q", "old.py")
    git(root, "mv", "tests/test_a.py", "tests/test_b.py")
    report = measure(root, "rates.py::fee", "rates.py::zone")
    assert sorted(each.removeprefix("tests/") for each in report.broken_tests) == [
        "test_b.py::test_moved",
        "test_old.py::test_one",
        "test_rates.py::test_data",
        "test_rates.py::test_edited",
        "test_rates.py::test_heavy",
        "test_rates.py::test_needs_the_first",
    ]
    assert "No module named 'old'" in report.change.failures["tests/test_old.py::test_one"]
    assert "assert 5 == 20" in report.change.failures["tests/test_rates.py::test_heavy"]
    assert any(note.startswith("3 of the project's own tests fail") for note in report.notes)
    assert [(each.path, each.lines, each.branches) for each in report.targets] == [
        ("rates.py", (1, 1), (1, 2))
    ]
    assert [(each.path, each.reason) for each in report.skipped] == [
        ("rates.py::zone", "its code has not changed since HEAD")
    ]


def test_a_change_that_keeps_pytest_from_starting_breaks_every_test_and_none_breaks_none(tmp_path):
    tests = {"tests/conftest.py": "import rates\n", "tests/test_a.py": "def test_a():\n    pass\n"}
    root = repository(tmp_path, {"rates.py": RATES, **tests})
    unchanged = measure(root)
    assert (unchanged.targets, unchanged.notes) == ((), ("Nothing has changed since HEAD.",))
    write(root, {"rates.py": RATES.replace("(kg):", "(kg)")})
    report = measure(root)
    assert report.broken_tests == ("tests/test_a.py::test_a",)
    assert "SyntaxError" in report.change.failures["tests/test_a.py::test_a"]
    assert "line 5 does not parse" in report.skipped[0].reason
