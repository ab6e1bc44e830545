"""Tests that need their neighbours kill as under plain pytest, and flaky ones are named."""

import pytest

from support.mutation import Lab

ADD = "def add(a, b):\n    return a + b\n"
NEEDY = {
    "fails alone": """
        import lib
        ready = []
        def test_prepares(): ready.append(1)
        def test_needs(): assert ready and lib.add(1, 0) == 1
    """,
    "is skipped alone": """
        import lib, pytest
        ready = []
        def test_prepares(): ready.append(1)
        def test_needs():
            if not ready:
                pytest.skip()
            assert lib.add(1, 0) == 1
    """,
    "needs one that fails": """
        import lib, pytest
        ready = []
        class TestApart:
            def test_prepares(self): assert ready.append(1)
        def test_needs(): assert ready and lib.add(1, 0) == 1
    """,
    "checks what its neighbour worked out": """
        import lib
        sums = []
        def test_prepares(): sums.append(lib.add(1, 0))
        def test_needs(): assert sums[0] == 1
    """,
}


@pytest.mark.parametrize("tests", NEEDY.values(), ids=NEEDY)
def test_a_test_that_needs_its_neighbour_is_judged_in_pytests_order(tmp_path, tests):
    lab = Lab(tmp_path, {"lib.py": ADD, "test_lib.py": tests})
    lab.expect({"return a - b": "survived", "return None": "test_needs"})
    assert lab.tester.quirks == {"test_lib.py::test_needs": "needy"}


def test_so_is_a_doctest_and_one_that_stands_alone_has_no_quirk(tmp_path):
    lib = '''
        STORE = {}
        def a_put(key):
            """
            >>> a_put("k")
            """
            STORE[key] = 1
        def b_get(key):
            """
            >>> b_get("k")
            3
            """
            return STORE[key] + 2
        def c_half(a):
            """
            >>> c_half(8)
            4
            """
            return a // 2
    '''
    settings = "[pytest]\naddopts = --doctest-modules\ntestpaths = lib.py"
    lab = Lab(tmp_path, {"lib.py": lib, "pytest.ini": settings})
    lab.expect(
        {
            "STORE[key] = 2": "lib.b_get",
            "return STORE[key] + 3": "lib.b_get",
            "return a // 3": "lib.c_half",
        }
    )
    assert lab.tester.quirks == {"lib.py::lib.b_get": "needy"}


@pytest.mark.parametrize(
    "fails",
    ["runs > 5", "runs % 2 == 0", pytest.param("runs > 3", marks=pytest.mark.slow)],
)
def test_a_flaky_test_kills_nothing_and_is_named_again_from_the_cache(tmp_path, fails):
    lib = "def add(a, b):\n    return [a + b, 1, 2, 3, 4]"
    tests = f"""
        import lib, pathlib
        def test_flaky():
            counter = pathlib.Path.home() / "runs"
            runs = len(counter.read_text()) + 1 if counter.exists() else 1
            counter.write_text("x" * runs)
            lib.add(1, 2)
            assert not ({fails})
    """
    lab = Lab(tmp_path, {"lib.py": lib, "test_lib.py": tests})
    for tried in (6, 0):
        assert (set(lab.verdicts().values()), lab.tried) == ({"survived"}, tried)
        assert lab.tester.quirks.pop("test_lib.py::test_flaky") in ("flaky", "unrepeatable")


def test_a_test_with_a_skipped_subtest_kills(tmp_path):
    tests = """
        import lib, pytest
        def test_adds(subtests):
            with subtests.test(): pytest.skip()
            assert lib.add(1, 1) == 2
    """
    lab = Lab(tmp_path, {"lib.py": ADD, "test_lib.py": tests})
    assert (lab.verdicts("return None"), lab.tester.quirks) == ({"return None": "test_adds"}, {})


def test_a_skip_that_the_mutant_causes_is_no_kill(tmp_path):
    tests = """
        import lib, pytest
        def test_skips():
            if lib.add(1, 1) != 2:
                pytest.skip()
    """
    lab = Lab(tmp_path, {"lib.py": ADD, "test_lib.py": tests})
    assert (lab.verdicts("return None"), lab.tester.quirks) == ({"return None": "survived"}, {})
