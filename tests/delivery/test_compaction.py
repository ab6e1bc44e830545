"""What is delivered of a scripted agent's tests."""

import sys
from collections import Counter
from dataclasses import replace
from textwrap import dedent
from unittest import mock

import pytest

from scate.supervisor.delivery import final
from scate.supervisor.engine.setup import temporary_workspace
from scate.supervisor.engine.verify import measure_job
from scate.supervisor.model.mutants import Share
from scate.supervisor.model.observation import figures_of
from scate.supervisor.model.work import Work
from scate.supervisor.python.mutation.generate import draw_sample
from scate.supervisor.settings.model import Settings
from support.projects import git, repository, target_in, whole_suite, workspace_of, write
from support.shop import supervise

pytestmark = pytest.mark.slow

ADD = """
    def add(a, b):
        return a + b
"""
SIGN = """
    def sign(n):
        if n < 0:
            return -1
        return 1
"""
NO_MUTANTS = {"limit": 0}


def compact(folder, project, written, **settings):
    """Finalise `written` as if a turn had just been accepted. Returns the tests and the figures."""
    quick = {"python": sys.executable, "sandbox": {"mode": "off"}}
    mutation = {"workers": 1, **settings.pop("mutation", {})}
    chosen = Settings.model_validate({**quick, "mutation": mutation, **settings})
    files = {path: dedent(text).lstrip("\n").encode() for path, text in written.items()}
    with (
        temporary_workspace(write(folder, project), ["lib.py"], chosen, None) as new,
        # One run of the tests stands in for the gates, which the first test below goes through.
        mock.patch.object(final, "verify_with_full_suite", final._measure_new_tests),
    ):
        survey, observer = new.survey()
        job = measure_job(observer, *survey.targets, Work(), awaits_judge=False)
        new.workspace.copy.stage(files)
        ran = whole_suite(new.workspace, skip=survey.baseline.collected)
        done = final.finalise(observer, [replace(job, own=Work(files, ran.results))])
    return done.work, figures_of(done.coverage["lib.py"], done.mutants["lib.py"])


def names(work):
    return [test.partition("::")[2] for test in work.tests]


CASES = """
    import pytest
    from lib import sign

    @pytest.mark.parametrize(
        ("n", "expected"),
        [
            (-5, -1),  # negative
            (-6, -1),
            (7, 1),
            (0, 1),  # the boundary
            (8, 1),
        ],
    )
    def test_sign(n, expected):
        assert sign(n) == expected
"""


def test_single_cases_go_and_can_be_recovered(tmp_path):
    root = repository(tmp_path / "project", {"lib.py": SIGN})
    options = {"policy": "once", "mutation": {"workers": 1}, "apply": True}
    report, _ = supervise(root, {"tests/test_lib.py": CASES}, targets=["lib.py"], **options)
    assert names(report) == ["test_sign[-5--1]", "test_sign[0-1]"]
    assert report.dropped == 3
    caught, total = report.targets[0].after.mutants
    assert caught == total > 0
    file = root / "tests/test_lib.py"
    assert "(-5, -1),  # negative\n        (0, 1),  # the boundary\n    ]" in file.read_text()
    file.unlink()
    git(root, "apply", report.all_tests_patch)
    assert all(case in file.read_text() for case in ("(-6, -1)", "(7, 1)", "(8, 1)"))


def test_keep_all_turns_it_off(tmp_path):
    work, _ = compact(
        tmp_path, {"lib.py": SIGN}, {"tests/test_lib.py": CASES}, keep="all", mutation=NO_MUTANTS
    )
    assert len(work.tests) == 5


def test_the_more_specific_of_two_killers_is_kept(tmp_path):
    own = """
        from lib import add
        def test_runs(): add(1, 2)
    """
    written = """
        from lib import add

        def test_vague():
            assert add(1, 2) > 0

        def test_exact():
            sum(range(200_000))  # slower, so the engine tries it last
            assert add(1, 2) == 3
    """
    project = {"lib.py": ADD, "tests/test_own.py": own}
    work, _ = compact(tmp_path, project, {"tests/test_lib.py": written})
    assert names(work) == ["test_exact"]


def test_what_only_dropped_tests_used_goes_but_suspected_bugs_stay(tmp_path):
    written = {
        "tests/conftest.py": """
            import pytest

            @pytest.fixture
            def one():
                return 1

            @pytest.fixture
            def spare():
                return 2
        """,
        "tests/figures.txt": "3",
        "tests/test_lib.py": """
            from pathlib import Path

            import pytest
            from lib import add

            def least():
                return int(Path(__file__).with_name("figures.txt").read_text())

            def test_exact(one):
                assert add(one, 2) == 3

            def test_vague(spare):
                assert add(spare, 2) > least()

            @pytest.mark.xfail(strict=True, reason="None should count as 0")
            def test_none():
                assert add(None, 1) == 1
        """,
    }
    work, _ = compact(tmp_path, {"lib.py": ADD}, written)
    assert names(work) == ["test_exact", "test_none"]
    assert [bug.reason for bug in work.bugs.values()] == ["None should count as 0"]
    files = {path.removeprefix("tests/"): text.decode() for path, text in work.files.items()}
    assert files.keys() == {"conftest.py", "test_lib.py"}
    assert not [word for word in ("spare", "least", "Path") if word in "".join(files.values())]


def test_the_users_own_tests_in_the_same_file_are_untouched(tmp_path):
    own = (
        "import os\nfrom lib import sign\n\n"
        "def test_one():  assert sign( 1 ) == 1\n\n"
        "def test_one_again():  assert sign( 1 ) == 1\n"
    )
    needed = "\ndef test_negative():\n    assert sign(-1) == -1\n"
    spare = "\ndef test_two():\n    assert sign(2) == 1\n"
    project = {"lib.py": SIGN, "tests/test_lib.py": own}
    written = {"tests/test_lib.py": own + spare + needed}
    work, _ = compact(tmp_path, project, written, mutation=NO_MUTANTS)
    assert work.files["tests/test_lib.py"].decode() == own + needed


def test_evaluation_mutants_play_no_part(tmp_path):
    written = """
        from lib import add

        def test_zero():
            assert add(1, 0) == 1

        def test_two():
            assert add(1, 2) > 0
    """
    target = target_in(workspace_of(repository(tmp_path / "twin", {"lib.py": ADD})), "lib.py")
    shares = {"hidden_share": 0, "evaluation_share": 0.5}

    def delivered_if_evaluating(afters):
        def evaluated(seed):
            mutants = draw_sample(target, seed=seed, limit=9, **shares).mutants
            return [each.after.strip() for each in mutants if each.share is Share.EVALUATION]

        seed = next(seed for seed in range(99) if evaluated(seed) == afters)
        folder, files = tmp_path / str(seed), {"tests/test_lib.py": written}
        return names(compact(folder, {"lib.py": ADD}, files, seed=seed, mutation=shares)[0])

    assert delivered_if_evaluating(["return a - b"]) == ["test_zero"]
    assert delivered_if_evaluating([]) == ["test_two"]


def test_a_file_whose_import_alone_kills_keeps_a_test(tmp_path):
    lib = "LIMIT = 3\n\ndef same(a):\n    return a\n"
    written = {
        "tests/test_a.py": """
            from lib import same

            def test_exact():
                assert same(1) == 1

            def test_spare():
                assert same(2) == 2
        """,
        "tests/test_b.py": """
            import lib

            VALUE = {3: 5}[lib.LIMIT]

            def test_vague():
                assert lib.same(VALUE)

            def test_also_vague():
                assert lib.same(VALUE + 1)
        """,
    }
    work, after = compact(tmp_path, {"lib.py": lib}, written)
    assert names(work) == ["test_exact", "test_vague"]
    caught, total = after.mutants
    assert caught == total


def test_a_neighbour_that_a_line_depends_on_is_put_back_alone(tmp_path):
    lib = """
        seen = {}

        def double(n):
            if n in seen:
                return seen[n]
            seen[n] = 2 * n
            return seen[n]
    """
    written = """
        from lib import double

        def test_one(): assert double(1) == 2
        def test_two(): assert double(2) == 4
        def test_three(): assert double(3) == 6
        def test_four(): assert double(4) == 8
        def test_three_again(): assert double(3) == 6
    """
    work, after = compact(
        tmp_path, {"lib.py": lib}, {"tests/test_lib.py": written}, mutation=NO_MUTANTS
    )
    assert names(work) == ["test_one", "test_three", "test_three_again"]
    assert after.lines == (6, 6)


def test_an_intricate_target_keeps_second_witnesses_up_to_a_share_of_the_cases(tmp_path):
    lib = "".join(f"def f{n}():\n    return {n}\n" for n in range(40))
    singles = (f"def test_one_{n}(): assert lib.f{n}() == {n}\n" for n in range(40))
    pairs = (
        f"def test_two_{n}(): assert lib.f{n}() + lib.f{n + 1}() == {2 * n + 1}\n"
        for n in range(0, 40, 2)
    )
    written = {"tests/test_lib.py": "".join(["import lib\n", *singles, *pairs])}
    work, _ = compact(tmp_path, {"lib.py": lib}, written, mutation=NO_MUTANTS)
    assert Counter(name.split("_")[1] for name in names(work)) == {"two": 20, "one": 7}


@pytest.mark.parametrize(("reserve", "rescued"), [(0, []), (99, ["test_sign[0-1]"])])
def test_a_test_stays_for_a_mutant_outside_the_sample(tmp_path, reserve, rescued):
    mutation = {"limit": 1, "reserve": reserve}
    work, after = compact(
        tmp_path, {"lib.py": SIGN}, {"tests/test_lib.py": CASES}, seed=2, mutation=mutation
    )
    assert names(work) == ["test_sign[-5--1]", "test_sign[7-1]", *rescued]
    assert after.mutants == (1, 1)


def test_trouble_in_one_target_is_told_and_costs_the_others_nothing(tmp_path):
    # Cutting takes the helper out, and the project's own test makes a line unreachable.
    hidden = """
        from add import add
        def three(): return 3
        def test_hidden(): assert add(1, 2) == globals()["thr" + "ee"]()
        def test_vague(): assert add(2, 2) > three()
    """
    mode = "LOUD = False\n\ndef say():\n    if LOUD:\n        return 'hi'\n    return 'hi'\n"
    said = "import mode\n" + "".join(f"def test_{n}(): assert mode.say() == 'hi'\n" for n in "ab")
    own = "import mode\ndef test_loud():\n    mode.LOUD = True\n    assert mode.LOUD\n"
    project = {"add.py": ADD, "mode.py": mode, "lib.py": SIGN, "tests/test_0.py": own}
    turns = (
        {"tests/test_add.py": hidden},
        {"tests/test_mode.py": said},
        {"tests/test_lib.py": CASES},
    )
    turns = [{path: dedent(text) for path, text in each.items()} for each in turns]
    root, targets = repository(tmp_path / "project", project), ["add.py", "mode.py", "lib.py"]
    report, _ = supervise(root, *turns, targets=targets, max_turns=1, sandbox={"mode": "off"})

    kept = Counter(test.partition("::")[0] for test in report.tests)
    assert kept == {"tests/test_add.py": 2, "tests/test_mode.py": 1, "tests/test_lib.py": 2}
    assert "add.py were not compacted, since tests/test_add.py::test_hidden" in report.notes[0]
    assert "In mode.py, the delivered tests miss 1 line and 1 branch" in report.notes[1]
