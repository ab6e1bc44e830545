"""Mutants take effect wherever the code runs."""

import pytest

from scate.supervisor.errors import ScateError
from scate.supervisor.python.mutation import workers as worker
from support.mutation import Lab

ADD = "def add(a, b):\n    return a + b\n"


def test_fates_are_told_apart_and_the_killer_is_named(tmp_path):
    lib = ADD + "def half(a):\n    return a / 2\ndef unused(a):\n    return -a\n"
    tests = """
        import lib, pytest
        def test_runs(tmp_path): lib.half(lib.add(1, 2))
        @pytest.mark.parametrize("b", [0, 2])
        def test_adds(b): assert lib.add(1, b) == 1 + b
        def test_already_fails(): assert lib.half(2) == 4
    """
    Lab(tmp_path, {"lib.py": lib, "test_lib.py": tests}).expect(
        {"return a - b": "test_adds[2]", "return a * 2": "survived", "return a": "uncovered"}
    )


def test_code_that_runs_at_import_is_mutated(tmp_path):
    lib = """
        NAMES = ["a"]
        SPARE = 10
        def double(a): return a * 2
        FOUR = double(2)
        def scaled(function):
            factor = 3
            return lambda: function() * factor
        def step(size=5): return size
        def counting():
            yield 20
        COUNTER = counting()
        def name(number):
            match number:
                case 30: return "thirty"
        class Box:
            width = int("7")
    """
    tests = """
        import lib, pytest
        @lib.scaled
        def one(): return 1
        def test_constant(): assert lib.FOUR == 4
        def test_decorator(): assert one() == 3
        def test_pattern(): assert lib.name(30)
        def test_default(): assert lib.step() == 5
        def test_generator(): assert next(lib.COUNTER) == 20
        @pytest.mark.parametrize("name", lib.NAMES)
        def test_name(name): assert len(name) == 1
    """
    Lab(tmp_path, {"lib.py": lib, "test_lib.py": tests}).expect(
        {
            "def double(a): return a * 3": "test_constant",
            "factor = 4": "test_decorator",
            "return lambda: function() / factor": "test_decorator",
            "return lambda: None": "test_decorator",
            "def step(size=6): return size": "test_default",
            'case 31: return "thirty"': "test_pattern",
            "yield 21": "test_generator",
            'NAMES = ["XXa"]': "test_name[a]",
            'width = int("XX7")': "killed",
            "SPARE = 11": "survived",
        }
    )


def test_a_test_that_only_sees_a_cached_or_shared_value_still_kills(tmp_path):
    lib = """
        import functools
        def compute(): return 1
        cached = functools.cache(compute)
        def build(): return 5
    """
    tests = """
        import lib, pytest
        @pytest.fixture(scope="module")
        def built(): return lib.build()
        def test_direct(): lib.compute()
        def test_first(built): lib.cached()
        def test_cache(): assert lib.cached() == 1
        def test_fixture(built): assert built == 5
    """
    Lab(tmp_path, {"lib.py": lib, "test_lib.py": tests}).expect(
        {"def compute(): return 2": "test_cache", "def build(): return 6": "test_fixture"}
    )


def test_mutants_reach_child_processes_and_late_imports(tmp_path):
    lib = """
        def imported(): return 1
        def script(): return 3
        def forked(): return 5
        LATE = 7
        if __name__ == "__main__":
            print(script())
    """
    tests = """
        import os, subprocess, sys
        def python(*args): return int(subprocess.check_output([sys.executable, *args]))
        def test_imported(): assert python("-c", "import lib; print(lib.imported())") == 1
        def test_script(): assert python("lib.py") == 3
        def test_forked():
            import lib
            if not (pid := os.fork()):
                os._exit(lib.forked())
            assert os.waitpid(pid, 0)[1] >> 8 == 5
        def test_late():
            import lib
            assert lib.LATE == 7
    """
    Lab(tmp_path, {"lib.py": lib, "test_lib.py": tests}).expect(
        {
            "def imported(): return 2": "test_imported",
            "def script(): return 4": "test_script",
            "def forked(): return 6": "test_forked",
            "LATE = 8": "test_late",
        }
    )


def test_work_in_a_shared_pool_counts_for_the_test_that_asked(tmp_path):
    lib = "def forked(a): return a + 1\ndef spawned(a): return a + 3\n"
    tests = """
        import lib, multiprocessing, pytest
        @pytest.fixture(scope="module")
        def pools():
            contexts = map(multiprocessing.get_context, ("fork", "spawn"))
            with next(contexts).Pool(1) as forked, next(contexts).Pool(1) as spawned:
                yield forked, spawned
        def test_starts(pools): pass
        def test_forked(pools): assert pools[0].apply(lib.forked, [1]) == 2
        def test_spawned(pools): assert pools[1].apply(lib.spawned, [1]) == 4
    """
    Lab(tmp_path, {"lib.py": lib, "test_lib.py": tests}).expect(
        {
            "def forked(a): return a + 2": "test_forked",
            "def spawned(a): return a + 4": "test_spawned",
        }
    )


def test_tests_may_wreck_the_arguments_the_environment_and_the_path(tmp_path):
    tests = """
        import lib, os, sys
        def test_wrecks():
            assert not sys.argv[1:]
            assert not [name for name in os.environ if name.startswith(("SCATE_MUT", "TOX"))]
            os.chdir("/")
            os.environ.clear()
            del sys.path[:], sys.argv[:]
            assert lib.add(1, 0) == 1
    """
    Lab(tmp_path, {"lib.py": ADD, "test_lib.py": tests}).expect(
        {"return a - b": "survived", "return None": "test_wrecks"}
    )


def test_methods_keep_their_class_in_an_oddly_encoded_file(tmp_path):
    lib = (
        "# coding: latin-1\r\nclass A:\r\n\tclass B(list):\r\n\t\t__word = 'é'\r\n"
        "\t\t@property\r\n\t\tdef size(self):\r\n"
        "\t\t\treturn len('é' + self.__word) + super().__len__() * 1\r\n"
    )
    tests = """
        import lib, unittest
        class Case(unittest.TestCase):
            def test_size(self):
                with self.subTest():
                    self.assertEqual(lib.A.B().size, 2)
    """
    Lab(tmp_path / "a é", {"lib.py": lib.encode("latin-1"), "test_lib.py": tests}).expect(
        {
            "return len('XXé' + self.__word) + super().__len__() * 1": "Case::test_size",
            "return len('é' + self.__word) + super().__len__() * 2": "survived",
            "__word = 'XXé'": "Case::test_size",
        }
    )


THREADED = """
    import queue, threading
    {first}
    questions, answers = queue.Queue(), queue.Queue()
    def serve():
        while True:
            question = questions.get()
            answers.put(lib.add(*question))
    threading.Thread(target=serve, daemon=True).start()
    import lib
    def test_asks():
        questions.put((1, 0))
        assert answers.get() == 1
"""


@pytest.mark.parametrize("first", ["import lib", pytest.param("", marks=pytest.mark.slow)])
def test_a_thread_that_a_fork_would_lose_does_not_fake_a_timeout(tmp_path, first):
    Lab(tmp_path, {"lib.py": ADD, "test_lib.py": THREADED.format(first=first)}).expect(
        {"return a - b": "survived", "return None": "test_asks"}
    )


def test_where_forking_is_unsafe_fresh_processes_give_the_same_verdicts(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "CAN_FORK", False)
    tests = "import lib\ndef test_zero(): assert lib.add(1, 0) == 1"
    Lab(tmp_path, {"lib.py": ADD, "test_lib.py": tests}, sandbox={"mode": "off"}).expect(
        {"return a - b": "survived", "return None": "test_zero"}
    )


def test_a_target_that_mutants_cannot_reach_is_refused(tmp_path):
    tests = """
        import os, runpy
        def test_add(): assert runpy.run_path(os.path.abspath("lib.py"))["add"](1, 2) == 3
    """
    with pytest.raises(ScateError, match="without importing it"):
        Lab(tmp_path, {"lib.py": ADD, "test_lib.py": tests}).judge()


def test_the_best_killer_is_found_whichever_killed_first(tmp_path):
    tests = """
        import lib
        def test_zero(): assert lib.add(1, 0) == 1
        def test_two(): assert lib.add(1, 2) == 3
        def test_nothing(): lib.add(1, 2)
    """
    lab = Lab(tmp_path, {"lib.py": ADD + "int('1')", "test_lib.py": tests})
    after = {mutant.id: mutant.after.strip() for mutant in lab.mutants}
    lab.judge()

    def best(*names):
        ranks = {f"test_lib.py::test_{name}": rank for rank, name in enumerate(names)}
        found = lab.tester.find_best_killers(
            lab.target, lab.mutants, lab.coverage, lab.tests, ranks
        )
        return {after[id]: min(map(ranks.get, tests), default=None) for id, tests in found.items()}

    assert best("nothing", "zero", "two") == {
        "return None": 1,
        "return a - b": 2,
        "int('XX1')": None,
        "pass": None,
    }
    assert best("two", "zero")["return None"] == 0
    assert best("zero")["return a - b"] is None
