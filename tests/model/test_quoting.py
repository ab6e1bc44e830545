import re

from hypothesis import given, settings
from hypothesis import strategies as st

from scate.supervisor.model.quoting import block, code, cut

awkward = st.text(
    st.sampled_from("`` \n\r\t\x1b\x00\u202e\u2028a{}") | st.characters(), max_size=80
)
seeded = settings(derandomize=True, deadline=None, database=None)


@seeded
@given(awkward)
def test_inline_code_is_one_short_line_that_cannot_be_closed_from_inside(text):
    quoted = code(text, 20)
    ticks = re.match("`+", quoted)[0]
    inside = quoted[len(ticks) : -len(ticks)]
    assert quoted.endswith(ticks)
    assert ticks not in inside
    assert inside.replace("\t", " ").isprintable()
    assert len(inside) <= 22


@seeded
@given(awkward)
def test_a_block_cannot_be_closed_from_inside(text):
    opening, *inside, closing = block(text, size=50).split("\n")
    assert opening == closing
    assert closing not in "\n".join(inside)
    assert "".join(inside).replace("\t", " ").isprintable()
    assert len("\n".join(inside)) <= 50


@seeded
@given(st.integers(0, 60))
def test_a_cut_never_leaves_a_fence_open(size):
    text = cut("before\n````diff\n```\none\n````\nbetween\n````\ntwo\n````\nafter it all", size)
    assert len(text) <= size
    assert text.count("````") % 2 == 0


def test_spaces_inside_a_command_survive():
    assert code("'/my  tests/run' -q") == "`'/my  tests/run' -q`"
