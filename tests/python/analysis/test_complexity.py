import inspect
import textwrap

import pytest
from radon.complexity import cc_visit
from radon.visitors import Function

from scate.supervisor.python.analysis.complexity import complexity_by_line
from support.observed import target_of


def test_plain_functions_score_as_in_radon():
    source = inspect.getsource(textwrap)
    scores = complexity_by_line(target_of(source))
    plain = [b for b in cc_visit(source) if isinstance(b, Function) and not b.closures]
    lines = source.split("\n")
    plain = [b for b in plain if "assert " not in "".join(lines[b.lineno : b.endline])]
    assert len(plain) > 10
    assert [scores[block.endline] for block in plain] == [block.complexity for block in plain]


def test_each_line_takes_the_score_of_its_innermost_function():
    scores = complexity_by_line(
        target_of("""
        def outer(a):
            class Inner:
                async def method(self, b):
                    async for item in b:
                        if item and a:
                            return item
            return Inner if a else None
        LIMIT = 1 if outer else 2""")
    )
    assert scores == {1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 2, 8: 1}


@pytest.mark.parametrize(
    ("body", "score"),
    [
        ("match a:\n  case 1: pass\n  case 2 if a: pass\n  case _: pass", 4),
        ("try: a()\nexcept* KeyError: pass\nexcept* OSError: pass", 3),
        ("assert a or not a", 3),
        ("return lambda: 1 if a else 2", 2),
    ],
)
def test_choices_that_radon_overlooks_count(body, score):
    assert complexity_by_line(target_of("def f(a):\n" + textwrap.indent(body, "  ")))[2] == score


def test_a_long_elif_chain_does_not_overflow_the_stack():
    chain = "".join(f"  elif a == {n}: return {n}\n" for n in range(600))
    assert complexity_by_line(target_of(f"def f(a):\n  if a: pass\n{chain}"))[2] == 602
