"""One function with a sentence for each kind of answer, judged once by real runs."""

import sys
from dataclasses import dataclass

import pytest

from scate.supervisor import api
from scate.supervisor.model.requirements import Requirement, verdict
from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.python.requirements.judge import JudgeCache, JudgeContext
from scate.supervisor.python.requirements.judges import ration
from scate.supervisor.python.requirements.question import read_proposal, read_proposals
from support.judging import answer, answering
from support.observed import target_of
from support.projects import snapshot, write

IMPORTS = "import pytest\nfrom clamp import clamp"
NO_FLOOR = "def clamp(n, top=10):\n    return min(n, top)"
FLOOR, MIDDLE = "assert clamp(-1) == 0", "assert clamp(5) == 5"
CASES = {
    "tested": (answer(NO_FLOOR, IMPORTS, FLOOR, MIDDLE), "covered", ""),
    "untested": (
        answer(
            "def clamp(n, top=10):\n    return max(n, 0)", IMPORTS, "assert clamp(11) == 10", MIDDLE
        ),
        "uncovered",
        "every test passes",
    ),
    "default": (
        answer("def clamp(n, top=4):\n    return max(0, min(n, top))", IMPORTS, MIDDLE, FLOOR),
        "covered",
        "",
    ),
    "unmet": (answer("", IMPORTS, "assert clamp(2.5) == 2"), "doubted", "assert 2.5 == 2"),
    "raising": (
        answer("def clamp(n, top=10):\n    raise ValueError", IMPORTS, FLOOR, MIDDLE),
        "unknown",
        "breaks more than",
    ),
    "expecting": (
        answer(
            "def clamp(n, top=10):\n    raise TypeError",
            IMPORTS,
            FLOOR,
            "assert pytest.raises(TypeError, clamp, 'a')",
        ),
        "unknown",
        "behaves as before",
    ),
    "aloof": (answer(NO_FLOOR, IMPORTS, FLOOR, "assert len('a') == 1"), "unknown", "as before"),
    "harmless": (answer(NO_FLOOR, IMPORTS, MIDDLE, MIDDLE), "unknown", "passes its own test"),
    "clumsy": (answer(NO_FLOOR, IMPORTS, "assert clamp(-1) == nil", MIDDLE), "unknown", "not work"),
    "broken": (answer(NO_FLOOR, "import nothing_here", FLOOR, MIDDLE), "unknown", "do not run"),
    "vague": ("**UNTESTABLE**: it is a wish", "unknown", "untestable: it is a wish"),
    "chatty": ("I would rather not.", "unknown", "shows no breach"),
    "patched": (
        "```diff\n-return max(0, min(n, top))\n+return min(top, n)\n```\n"
        + answer("", IMPORTS, FLOOR, MIDDLE),
        "covered",
        "",
    ),
}
SENTENCES = " ".join(f"This is {word}." for word in CASES)
FILES = {
    "clamp.py": f'def clamp(n, top=10):\n    """{SENTENCES}"""\n    return max(0, min(n, top))\n',
    "tests/test_clamp.py": """
        from clamp import clamp

        def test_floor():
            assert clamp(-3) == 0

        def test_far_below():
            assert clamp(-300) == 0

        def test_middle():
            assert clamp(7) == 7

        def test_doc():
            assert clamp(1) and "tested" in clamp.__doc__
        """,
}


@dataclass
class Judged:
    first: dict
    later: dict
    cost_usd: float
    questions: int
    is_untouched: bool


@pytest.fixture(scope="module")
def judged(tmp_path_factory, shared_cache):
    folder = tmp_path_factory.mktemp("judged")
    repo = write(folder / "repo", FILES)
    agent = answering(folder / "agent", {f"is {word}.": case[0] for word, case in CASES.items()})
    settings = {"repo": repo, "python": sys.executable, "mutation": {"limit": 0}, **agent.settings}
    (folder / "cache").symlink_to(shared_cache)
    before = snapshot(repo)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCATE_HOME", str(folder))
        first = api.measure(judge=True, **settings)
        is_untouched = snapshot(repo) == before
        top = "from clamp import clamp\ndef test_top():\n    assert clamp(99) == 10\n"
        write(repo, {"tests/test_top.py": top})
        later = api.measure(**settings)
    by_word = [dict(zip(CASES, e.targets[0].requirements, strict=True)) for e in (first, later)]
    return Judged(*by_word, first.cost_usd, len(agent.questions), is_untouched)


@pytest.mark.parametrize("word", CASES)
def test_only_a_variant_that_was_seen_to_break_just_this_gives_a_verdict(judged, word):
    _, expected, why = CASES[word]
    assert verdict(judged.first[word]) == expected
    assert why in judged.first[word].why


def test_a_covered_requirement_names_the_tests_that_fail_on_its_variant(judged):
    names = {word: [t.partition("::")[2] for t in e.tests] for word, e in judged.first.items()}
    assert names["tested"] == ["test_floor", "test_far_below"]
    assert names["default"] == ["test_middle"]


def test_judging_is_paid_for_and_leaves_the_project_alone(judged):
    assert judged.cost_usd > 0
    assert judged.is_untouched


def test_a_variant_is_tried_on_later_tests_without_asking_again(judged):
    assert judged.questions == 2
    assert judged.later["untested"].tests == ("tests/test_top.py::test_top",)
    later = {word: verdict(each) for word, each in judged.later.items()}
    assert (later["unmet"], later["vague"], later["chatty"]) == ("doubted", "unknown", "unjudged")


def test_what_the_judge_calls_untestable_is_closed_and_stays_so(judged):
    assert not judged.first["vague"].is_open
    assert not judged.later["vague"].is_open
    assert judged.first["chatty"].is_open
    assert judged.later["unmet"].is_open


BOX = """
    class Box:
        @property
        def size(self):
            return self._size

        @size.setter
        def size(self, value):
            self._size = abs(value)

        def empty(self):
            self._size = 0

    class Bag:
        def empty(self):
            '''Take everything out.'''
            return None
    """


def proposed(function, subject="Bag.empty"):
    target = target_of(BOX)
    outline = Outline(target.tree, target.text)
    return read_proposal(answer(function, "", "assert f()"), outline, outline.find(subject))


def test_a_rewritten_method_finds_its_place_and_keeps_its_docstring():
    bare = proposed("def empty(self):\n  return 1").variant
    assert bare.function == "Bag.empty"
    assert bare.after == "    def empty(self):\n        'Take everything out.'\n        return 1"
    assert proposed("class Box:\n  def empty(self): pass").variant.function == "Box.empty"
    assert "abs(value)" in proposed("def size(self, value):\n  self._size = value").variant.before


@pytest.mark.parametrize(
    ("function", "trouble"),
    [
        ("def empty(self):\n  # the same\n  return None", "changes no function"),
        ("def empty(self): return 1\ndef size(self): return 1", "changes 2 functions"),
        ("def empty(self, more): return 1", "changes the function's parameters"),
        ("def empty(self): await x", "does not compile"),
        ("def empty(self): return (", "changes no function"),
    ],
)
def test_a_variant_must_change_just_one_function_and_compile(function, trouble):
    proposal = proposed(function)
    assert proposal.variant is None
    assert trouble in proposal.trouble


def patched(diff, subject="Bag.empty"):
    target = target_of(BOX)
    outline = Outline(target.tree, target.text)
    said = f"```diff\n{diff}\n```\n" + answer("", "", "assert f()")
    return read_proposal(said, outline, outline.find(subject))


@pytest.mark.parametrize(
    "diff",
    [
        "-        self._size = 0\n+        if self:\n+            self._size = 1",
        "-self._size = 0\n+if self:\n+    self._size = 1",
        " class Box:\n ...\n-self._size = 0\n+if self:\n+    self._size = 1",
        "--- a/mod.py\n+++ b/mod.py\n@@ -1 +1 @@\n def empty(self):\n\n"
        "-    self._size = 0\n+    if self:\n+        self._size = 1",
    ],
)
def test_a_diff_is_placed_by_its_lines_whatever_their_margin(diff):
    after = "    def empty(self):\n        if self:\n            self._size = 1"
    assert patched(diff).variant.after == after


@pytest.mark.parametrize(
    ("diff", "trouble"),
    [
        ("-return 7\n+return 8", "fits no places"),
        ("+return 8", "fits no places"),
        (" def empty(self):\n+    pass", "fits 2 places"),
        ("-return None\n+return (", "does not compile"),
        ("-    return None\n+    pass\n+def more(self): pass", "adds or removes"),
        ("-class Bag:\n+class Bag(Box):", "changes no function"),
    ],
)
def test_a_diff_must_fit_one_place_in_one_function(diff, trouble):
    proposal = patched(diff, subject="")
    assert proposal.variant is None
    assert trouble in proposal.trouble


@pytest.mark.parametrize("heading", ["## {}", "### `{}`: a rule", "**{}**", "{}:"])
def test_an_answer_is_shared_out_by_its_headings(heading):
    asked = [Requirement(f"r000000{n}", "It holds.", "mod.py", 1) for n in range(3)]
    context = JudgeContext(None, target_of(BOX), tuple(asked), None, None)
    said = "".join(f"{heading.format(asked[n].id)}\nUNTESTABLE: wish {n}\n" for n in (2, 0))
    troubles = [each.trouble for each in read_proposals(said, asked, context)]
    assert [each[-6:] for each in troubles] == ["wish 0", "it out", "wish 2"]


@pytest.mark.parametrize(("allowance", "asked"), [(0, 0), (0.1, 1), (3.5, 3), (12, 12), (99, 20)])
def test_questions_stop_at_the_allowance_and_only_the_first_can_pass_it(allowance, asked):
    paid = []

    def ask(texts):
        paid.extend(texts)
        return list(texts)

    answers = ration(ask, lambda: (len(paid), float(len(paid))), allowance)(["q"] * 20)
    assert len(answers) == len(paid) == asked


def test_a_damaged_cache_is_a_miss(tmp_path):
    verdicts = JudgeCache(tmp_path)
    verdicts.put(("a", 1), {"b": 2})
    assert (verdicts.get(("a", 1)), verdicts.get(("a", 2))) == ({"b": 2}, None)
    (tmp_path / "requirements.db").write_bytes(b"junk" * 999)
    verdicts.put(("a", 1), 3)
    assert verdicts.get(("a", 1)) is None
