import ast
import inspect
import textwrap
from collections import Counter

import pytest

from scate.supervisor.model.mutants import Share
from scate.supervisor.model.target import Target
from scate.supervisor.python.mutation.generate import draw_sample


def target(text, span=range(1, 10**6)):
    text = textwrap.dedent(text).lstrip("\n")
    return Target("lib.py", "lib", text, ast.parse(text), span)


def mutants(text, **options):
    return draw_sample(
        target(text), **{"seed": 0, "limit": 10**6, "hidden_share": 0, **options}
    ).mutants


def afters(text):
    return {mutant.after.strip() for mutant in mutants(text)}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f(a<b)", "f(a<=b)"),
        ("f(a < b < c)", "f(a < b >= c)"),
        ("f(a  is  not  b)", "f(a  is  b)"),
        ("f((a)not in(b))", "f((a)in(b))"),
        ("f((a) + (b))  # a + b", "f((a) - (b))  # a + b"),
        ("f(a*-b)", "f(a/-b)"),
        ("f('é', é - b)", "f('é', é + b)"),
        ("a += b", "a = b"),
        ("f(a and b and c)", "f(a or b or c)"),
        ("f(not (a))", "f((a))"),
        ("f(True)", "f(False)"),
        ("f(41)", "f(42)"),
        ("f(rb'x')", "f(rb'XXx')"),
        ("f(f'{a}')", "f(f'XX{a}')"),
        ("f(a if b else c)", "f(a if False else c)"),
        ("return[a]", "return None"),
        ("f(a, key=b)", "f(a, key=None)"),
        ("await f()", "pass"),
        ("raise E", "pass"),
        ("del a[b]", "pass"),
        ("yield a", "yield None"),
    ],
)
def test_a_fault_is_written_in_the_formatting_of_the_source(before, after):
    assert after in afters(f"async def g():\n    {before}\n    h()\n")


def test_an_operator_is_found_past_comments_and_only_its_line_is_shown():
    found = mutants("x = (a  # one + two\n     + b\n     )\n")
    assert [(m.line, m.before, m.after) for m in found if m.operator == "arithmetic"] == [
        (2, "     + b", "     - b")
    ]


def test_every_kind_of_definition_is_reached():
    found = mutants("""
        LIMIT = 1
        if LIMIT:
            pass
        elif f(2):
            def conditional(): return 3
        class Outer:
            size = 4
            class Inner: depth = 5
            @property
            def area(self): return 6
            @cache(7)
            async def fetch(self, retries=8):
                def inner(): yield 9
    """)
    assert {(m.function, m.site.replacement) for m in found if m.operator == "constant"} == {
        *(("", "2"), ("", "3"), ("conditional", "4"), ("Outer", "5"), ("Outer.Inner", "6")),
        *(("Outer.area", "7"), ("Outer.fetch", "8"), ("Outer.fetch", "9")),
        ("Outer.fetch.inner", "10"),
    }


def test_what_cannot_matter_is_left_alone():
    assert not afters("""
        '''Words.'''
        __all__ = ["f"]
        T = TypeVar("T")
        log = logging.getLogger("lib")
        if typing.TYPE_CHECKING:
            X = 1
        @overload
        def f(a=1): ...
        def f(a: Literal[1]) -> "int":
            '''More words.'''
            self._logger.debug("got %s", a + 1)
            b: Literal[2]
        if __name__ == "__main__":
            f(1)
    """)


def test_mutants_that_compile_alike_count_once_and_like_the_original_not_at_all():
    assert afters("def f():\n    g(2 * 0)") >= {"g(2 * 1)"}
    assert "g(3 * 0)" not in afters("def f():\n    g(2 * 0)")
    assert len(afters("def f():\n    g(1 + 5)") & {"g(2 + 5)", "g(1 + 6)"}) == 1


@pytest.mark.parametrize("module", [textwrap, pytest.approx])
def test_every_mutant_of_real_code_parses_and_has_its_own_id(module):
    text = inspect.getsource(module)
    found = mutants(text)
    assert len({mutant.id for mutant in found}) == len(found) > 20
    for mutant in found[::7]:
        assert mutant.before in text
        assert ast.parse(mutant.applied_to(text))
        assert mutant.applied_to(text) != text


MANY = "".join(f"def f{n}(a):\n    return a + {n}\n" for n in range(200))


def test_ids_and_shares_survive_edits_elsewhere():
    def named(text):
        found = mutants(text, hidden_share=0.5)
        return {(m.id, m.after, m.share) for m in found if m.function == "f7"}

    edited = "X = 1\n" + MANY.replace("def f7(a):\n", "def f7(a):\n    '''New.'''\n")
    assert named(MANY) == named(edited) != set()


def test_a_sample_follows_the_seed_and_states_the_total():
    def sample(seed):
        return draw_sample(target(MANY), seed=seed, limit=50, hidden_share=0)

    assert (len(sample(1).mutants), sample(1).total) == (50, 600)
    assert sample(1) == sample(1) != sample(2)


def test_shares_are_about_the_size_asked_for():
    shares = Counter(m.share for m in mutants(MANY, hidden_share=0.3, evaluation_share=0.2))
    expected = {Share.SHOWN: 300, Share.HIDDEN: 180, Share.EVALUATION: 120}
    assert dict(shares) == pytest.approx(expected, abs=40)


def test_only_the_span_is_mutated():
    found = draw_sample(target(MANY, range(3, 5)), seed=0, limit=99, hidden_share=0).mutants
    assert {mutant.function for mutant in found} == {"f1"}
