import textwrap

import pytest

from scate.supervisor.python.analysis.gaps import Gaps
from scate.supervisor.python.analysis.paths import describe_conditions
from support.observed import observed, unrun


def function(body):
    return "def f(a, b=None):\n" + textwrap.indent(textwrap.dedent(body).strip("\n"), "    ") + "\n"


def way_to_goal(body):
    gaps = Gaps(unrun(function(body)))
    line = next(n for n, text in enumerate(gaps.outline.lines, 1) if "goal" in text)
    return describe_conditions(
        gaps.outline, gaps.paths.find_conditions(gaps.outline.clause_at(line))
    )


def missed(observation):
    gaps = Gaps(observation)
    return [
        line
        for each in gaps.list_shortfalls()
        for line in gaps.describe(gaps.choose_paths(each, 10))
    ]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("if a > 1:\n  goal", "`a > 1`"),
        ("if a > 1: pass\nelif not b: pass\nelse:\n  goal", "`a > 1` is false; `b` is true"),
        ("if a is None or b in a: return\ngoal", "`a is not None`; `b not in a`"),
        ("if a and b: raise E\ngoal", "`a and b` is false"),
        ("if a: b()\ngoal", ""),
        ("if a: b()\nelse: return\ngoal", "`a` is true"),
        ("if a: return\nelif b: return\ngoal", "`a` is false; `b` is false"),
        ("if a:\n  if b: return\ngoal", "no early exit at line 3"),
        ("if a == 1: b()\nelif a == 2:\n  goal", "`a == 2`"),
        ("assert a\ngoal", "`a` is true"),
        ("for x in a:\n  if x: continue\n  goal", "the loop over `a` is entered; `x` is false"),
        ("for x in a:\n  if x: break\ngoal", ""),
        (
            "for x in a:\n  if x: break\nelse:\n  goal",
            "the loop over `a` is skipped, or ends with no early exit",
        ),
        ("while a:\n  goal", "`while a` is entered"),
        ("while True:\n  goal", ""),
        ("try: a()\nexcept OSError:\n  goal", "`a()` raises `OSError`"),
        ("try: a()\nexcept* OSError:\n  goal", "`a()` raises `OSError`"),
        ("try: a()\nexcept OSError: pass\nelse:\n  goal", "`a()` raises nothing"),
        ("try: return a[b]\nexcept KeyError: pass\ngoal", "`return a[b]` raises `KeyError`"),
        ("with a as x:\n  goal", "inside `with a`"),
        ("with a:\n  if b: return\ngoal", "`b` is false"),
        (
            "match a:\n  case []: pass\n  case [x] if b:\n    goal",
            "`a` does not match `[]`; `a` matches `[x] if b`",
        ),
        ("match a:\n  case 1: return\ngoal", "`a` does not match `1`"),
        ("if a: return\ndef g():\n  goal", ""),
    ],
)
def test_the_way_to_a_line_is_put_in_words(body, words):
    assert way_to_goal(body) == words


def test_of_too_many_conditions_the_enclosing_ones_stay():
    guards = "".join(f"  if b == {n}: return\n" for n in range(20))
    words = way_to_goal(f"if a:\n{guards}  goal")
    assert words.startswith("…; `a` is true; ")
    assert words.endswith("`b != 19`")
    assert "`b != 0`" not in words


@pytest.mark.parametrize(
    "body",
    [
        "if a:\n  b = 1",
        "if (b or\n    a):\n  b = 1\nreturn b",
        "if a: return\nb = 1",
        "for _ in range(a):\n  if a: break\nb = 1",
        "for _ in [1]:\n  if a: continue\n  b = 1",
        "try:\n  if a: return\nexcept OSError: pass\nelse: b = 1",
        "with memoryview(b''):\n  if a:\n    return\nb = 1",
        "if a:\n  @id\n  def g():\n    pass",
        "match a:\n  case (\n    1\n  ):\n    b = 1",
    ],
)
def test_the_branch_that_really_was_not_taken_is_the_one_described(tmp_path, body):
    observation = observed(tmp_path, function(body), "f(1)")
    branch = max(observation.coverage.missed_branches)
    assert Gaps(observation).paths.outcome(branch).holds is False
    [other] = [b for b in observation.coverage.covered_branches if b[0] == branch[0]]
    assert Gaps(observation).paths.outcome(other).holds is True


def test_a_deep_path_stands_for_the_shallow_ones_on_it(tmp_path):
    body = "if a:\n  b = 1\n  if a > 5:\n    return 5\n  return 1\nreturn 0"
    assert missed(observed(tmp_path, function(body), "f(0)")) == [
        "for all of these: `a` is true",
        "line 5 `return 5`: `a > 5`",
        "line 6 `return 1`: `a > 5` is false",
    ]


def test_a_loop_that_never_ran_out_is_listed(tmp_path):
    observation = observed(tmp_path, function("for x in a:\n  return x"), "f([1])")
    assert missed(observation) == [
        "past line 2: the loop over `a` is skipped, or ends with no early exit"
    ]


def test_lines_after_a_call_that_always_raised_blame_that_call(tmp_path):
    calls = "try: f('x')\nexcept ValueError: pass"
    observation = observed(tmp_path, function("b = int(a)\nreturn b"), calls)
    assert missed(observation) == ["line 3 `return b`: line 2 completes, which it never has"]


def test_a_function_that_was_never_defined_says_what_would_define_it(tmp_path):
    source = "import sys\nif sys.platform == 'toy':\n    def f():\n        return 1\n"
    assert missed(observed(tmp_path, source))[0] == "line 4 `return 1`: `sys.platform == 'toy'`"


def test_code_that_nothing_calls_and_import_time_code_come_last():
    source = "def _dead(a):\n  a()\n  a()\n  a()\ndef alive():\n  return 1\n"
    assert [each.title for each in Gaps(unrun(source)).list_shortfalls()] == [
        "`alive` (line 5, never run)",
        "`_dead` (line 1, never run), with no public caller in this module",
        "Code that runs at import",
    ]
