"""Sharing a process between mutants, and skipping tests, change no verdict."""

from support.mutation import Lab


def test_a_mutant_does_not_meet_what_the_one_before_it_left(tmp_path, trials):
    lib = """
        import functools
        total, names = 0, []
        class Till:
            count = 0
        till = Till()
        till.sum = 0
        @functools.cache
        def cached(): return []
        def counter(n=0):
            def count():
                nonlocal n
                n += 5
                return n
            return count
        count = counter()
        def step():
            global total
            before = total, len(names), Till.count, till.sum, len(cached())
            total += 1
            names.append(0)
            Till.count += 2
            till.sum += 3
            cached().append(0)
            after = total, len(names), Till.count, till.sum, len(cached())
            return before, after, count(), count()
    """
    tests = """
        import lib
        def test_grows():
            before, after, *_ = lib.step()
            assert all(old < new for old, new in zip(before, after))
    """
    lab = Lab(tmp_path, {"lib.py": lib, "test_lib.py": tests})
    kills = ("total -= 1", "Till.count -= 2", "till.sum -= 3", "before = None")
    survivors = ("total = 1", "Till.count = 2", "till.sum = 3")
    lab.expect(dict.fromkeys(kills, "test_grows") | dict.fromkeys(survivors, "survived"))
    assert [route for route, _ in trials].count("warm") == len(survivors)


def test_state_that_cannot_be_put_back_gives_every_mutant_a_fork(tmp_path):
    lib = """
        import itertools
        ids = itertools.count()
        def twice():
            number = next(ids)
            return number, number * 2
    """
    tests = """
        import lib
        def test_twice():
            number, double = lib.twice()
            assert double == 2 * number
    """
    Lab(tmp_path, {"lib.py": lib, "test_lib.py": tests}).expect(
        {"number = None": "test_twice", "return number, number * 3": "survived"}
    )


def test_a_test_is_skipped_only_if_the_mutant_cannot_differ_in_it(tmp_path, trials):
    lib = """
        class Meter:
            reads = 0
            @property
            def is_on(self):
                self.reads += 1
                return True
        def read(meter):
            if meter.is_on:
                return 1
        def is_small(a):
            return a < 10
        def is_kilo(unit): return unit in ("kg", "kilo")
        def scale(a, by=2): return a * by
        def shift(a, *, by=7): return a + by
    """
    tests = """
        import inspect, lib
        def test_reads():
            lib.read(meter := lib.Meter())
            assert meter.reads == 1
        def test_far(): assert lib.is_small(3)
        def test_edge(): lib.is_small(10)
        def test_gram(): assert not lib.is_kilo("g")
        def test_kilo(): assert lib.is_kilo("kg")
        def test_given(): assert lib.scale(1, 5) == 5
        def test_default(): lib.scale(1)
        def test_signature(): assert inspect.signature(lib.shift).parameters["by"].default == 7
    """
    Lab(tmp_path, {"lib.py": lib, "test_lib.py": tests}).expect(
        {
            "if True:": "test_reads",
            "return a <= 10": "survived",
            'def is_kilo(unit): return unit in ("XXkg", "kilo")': "test_kilo",
            'def is_kilo(unit): return unit in ("kg", "XXkilo")': "survived",
            "def scale(a, by=3): return a * by": "survived",
            "def shift(a, *, by=8): return a + by": "test_signature",
        }
    )
    ran = {test for _, tests in trials for test in tests}
    assert ran == {"test_reads", "test_edge", "test_kilo", "test_default", "test_signature"}


def test_a_constant_is_tried_with_the_tests_that_read_it_by_any_way(tmp_path, trials):
    lib = """
        import re
        RATE = 1
        OUTSIDE = 3
        IMPORTED = 5
        LISTED = 7
        PATTERN = re.compile("(?i)a")
        def rate(): return RATE
        def other(): pass
    """
    tests = """
        import lib
        def test_other(): lib.other()
        def test_inside(): assert lib.rate() == 1
        def test_outside(): assert lib.OUTSIDE == 3
        def test_imported():
            from lib import IMPORTED
            assert IMPORTED == 5
    """
    listing = "import lib\ndef test_listed(): assert vars(lib)['LISTED'] == 7"
    lab = Lab(tmp_path, {"lib.py": lib, "test_lib.py": tests, "test_listing.py": listing})
    lab.expect({"OUTSIDE = 4": "test_outside", "IMPORTED = 6": "test_imported"})
    assert {test for _, tests in trials for test in tests}.isdisjoint({"test_other", "test_inside"})
    lab.expect({"RATE = 2": "test_inside", "LISTED = 8": "test_listed"})
    del lab.tests["test_listing.py::test_listed"]
    lab.expect({'PATTERN = re.compile("XX(?i)a")': "killed"})


def test_a_value_that_only_a_later_call_gets_from_a_cache_is_tried_in_order(tmp_path):
    lib = """
        known = {}
        def double(a):
            if a in known:
                return known[a]
            return known.setdefault(a, 2 * a)
    """
    tests = """
        import lib, time
        def test_first():
            until = time.process_time() + 0.01
            while time.process_time() < until:
                lib.known
            lib.double(1)
        def test_second(): assert lib.double(1) == 2
    """
    lab = Lab(tmp_path, {"lib.py": lib, "test_lib.py": tests})
    lab.mutants = [each for each in lab.mutants if each.before.strip() == "return known[a]"]
    lab.expect({"return None": "test_second"})
