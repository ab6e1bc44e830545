"""The suites that projects have, and the settings that they run under."""

import pytest

from support.kinds import HALF, SIGN, WHOLE, complete, figures, measure, negative, package
from support.projects import write


def test_tests_that_fail_already_are_named_and_kill_nothing(tmp_path):
    failing = {
        "tests/test_sign.py": "from shop.sign import sign\ndef test_wrong(): assert sign(0) == 2",
        "tests/test_broken.py": "import no_such_dependency",
    }
    report = measure(write(tmp_path, package() | failing), mutants=50)
    assert report.targets[0].mutants[0] == 0
    assert "tests/test_sign.py::test_wrong" in report.notes[0]
    assert "tests/test_broken.py" in report.notes[1]


@pytest.mark.slow
def test_a_run_works_beside_tests_that_fail_or_flake(tmp_path):
    unsound = """
        import os
        def test_fails(): assert 0
        def test_flakes():
            first = not os.path.exists(os.path.expanduser("~/ran"))
            open(os.path.expanduser("~/ran"), "w").close()
            assert first
    """
    root = write(tmp_path / "shop", package() | {"tests/test_unsound.py": unsound})
    new = {"tests/test_more.py": negative("shop.sign")}
    report = complete(root, "shop/sign.py", new, agent=tmp_path / "agent")
    assert report.tests == ("tests/test_more.py::test_negative",)


def test_unittest_asyncio_and_threads_are_all_counted(tmp_path):
    files = {
        "plain.py": SIGN,
        "threaded.py": SIGN,
        "later.py": "async " + SIGN,
        "test_all.py": """
            import asyncio, unittest
            import later, plain, threaded
            class Plain(unittest.TestCase):
                def test_it(self): self.assertEqual(plain.sign(0), 1)
            class Later(unittest.IsolatedAsyncioTestCase):
                async def test_it(self):
                    self.assertEqual(await later.sign(0), 1)
                    self.assertEqual(await asyncio.to_thread(threaded.sign, 0), 1)
        """,
    }
    report = measure(write(tmp_path, files))
    assert figures(report) == dict.fromkeys(["later.py", "plain.py", "threaded.py"], HALF)
    assert report.notes == ()


def test_child_processes_count_however_they_are_started(tmp_path):
    files = package("src/shop") | {
        "src/shop/__main__.py": "from shop.sign import sign\nprint(sign(-1))",
        "tests/test_sign.py": """
            import multiprocessing, subprocess, sys
            from shop.sign import sign
            def test_module(tmp_path):
                out = subprocess.check_output([sys.executable, "-m", "shop"], cwd=tmp_path)
                assert out == b"-1\\n"
            def test_pool():
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    assert pool.map(sign, [0]) == [1]
                    pool.close()
                    pool.join()
        """,
    }
    assert figures(measure(write(tmp_path, files))) == {
        "src/shop/__main__.py": ((2, 2), (0, 0)),
        "src/shop/sign.py": WHOLE,
    }


def test_strict_settings_of_pytest_and_coverage_spoil_nothing(tmp_path):
    settings = """
        [tool.pytest.ini_options]
        addopts = '''-n auto --dist worksteal --cov=shop --cov-fail-under 100 -W error
            --strict-config -p no:cacheprovider --import-mode=importlib'''
        filterwarnings = ["error"]
        [tool.coverage.run]
        source = ["elsewhere"]
        dynamic_context = "test_function"
        parallel = true
    """
    old = {"shop/old.py": "import warnings\nwarnings.warn('old', DeprecationWarning)"}
    report = measure(write(tmp_path, package() | old | {"pyproject.toml": settings}), mutants=50)
    assert figures(report) == {"shop/old.py": ((0, 2), (0, 0)), "shop/sign.py": HALF}
    assert report.notes == ()
    assert report.targets[1].mutants[0] > 0
