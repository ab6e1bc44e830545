import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scate.supervisor.python.requirements.docstrings import read_docstrings, split_docstring
from scate.supervisor.python.requirements.prose import split_sentences
from scate.supervisor.python.requirements.spec import split_spec
from support.observed import target_of

seeded = settings(derandomize=True, deadline=None)


def said(docstring):
    return [each.text for each in split_docstring(textwrap.dedent(docstring))]


def promised(docstring, head="def late_fee(x):"):
    source = f"{head}\n    {docstring!r}" if head else repr(docstring)
    return [each.text for each in read_docstrings(target_of(source))]


@pytest.mark.parametrize(
    "text",
    [
        "Strips units, e.g. Kelvin, i.e. K.| Keeps the sign.",
        "Takes lists, tuples, etc. as input.| Takes sets, dicts, etc.| Never sorts.",
        "Rounds 2.5 to 2, as os.path.join does not.| n must be positive.",
        "Follows J. Smith and Dr. Lee, see no. 5.| Returns X.| If empty, returns N.",
        "Splits on `'. '` and on \"a. B\" alike.| Stops (at once. Really) there.",
        "Gives 1, 2, ... 10 in turn.| (Zero is left out.)| Accepts [0, 1).| Ends here!",
        "Returns the sum|\nRaises if it is empty",
        "Is wrapped before\nPython sees it.",
    ],
)
def test_sentences_end_where_a_reader_would_stop(text):
    found = [sentence for _, sentence in split_sentences(text.replace("|", ""))]
    assert found == [" ".join(each.split()) for each in text.split("|")]


STYLES = {
    "google": """Cut a text to a width.

        Args:
            text (str): The text.
            width (int, optional): The width. Must be
                positive.

        Returns:
            str: The left part.

        Raises:
            ValueError: If the width is 0.

        Example:
            Cutting is simple.
        """,
    "numpy": """Cut a text to a width.

        Parameters
        ----------
        text : str
            The text.
        width : int, optional
            The width. Must be
            positive.

        Returns
        -------
        str
            The left part.

        Raises
        ------
        ValueError
            If the width is 0.

        Examples
        --------
        Cutting is simple.
        """,
    "rest": """Cut a text to a width.

        :param text: The text.
        :param int width: The width. Must be
            positive.
        :type width: int or other things
        :returns: The left part.
        :rtype: str
        :raises ValueError: If the width is 0.

        .. versionadded:: 2.0
            Cutting is simple.
        """,
}


@pytest.mark.parametrize("style", STYLES)
def test_every_style_gives_the_same_requirements(style):
    assert promised(STYLES[style]) == [
        "Cut a text to a width.",
        "Parameter width: Must be positive.",
        "Returns: The left part.",
        "Raises ValueError: If the width is 0.",
    ]


ENTRIES = {
    "rest": ":param x: {}",
    "google": "Args:\n    x (int): {}",
    "numpy": "Parameters\n----------\nx : int\n    {}",
    "numpy without a type": "Parameters\n----------\nx: {}",
}


@pytest.mark.parametrize("style", ENTRIES)
@pytest.mark.parametrize(
    ("line", "is_promise"),
    [
        ("The delay in seconds.", True),
        ("The lowest unit.", True),
        ("Print a newline after the message.", True),
        ("The additional increment for each level.", True),
        ("The file to write to.", True),
        ("A directed acyclic graph.", False),
        ("The x to use.", False),
        ("An optional list of strings.", False),
        ("Useful for debugging slow queries.", False),
    ],
)
def test_a_parameters_line_is_kept_unless_it_only_names_or_advises(style, line, is_promise):
    assert promised("\n" + ENTRIES[style].format(line)) == [f"Parameter x: {line}"] * is_promise


TITLES = [
    *(f"When it is late\n{mark * 15}" for mark in "`^*+#\"'~=-"),
    *(f"{mark * 15}\nWhen it is late\n{mark * 15}" for mark in "`~="),
    "When it is late\n``````",
    "## When it is late",
    "**When it is late**",
    "When It Is Late",
]


@pytest.mark.parametrize("title", TITLES)
def test_a_title_is_no_requirement_and_hides_none(title):
    text = f"It costs 5.\n\n{title}\n\nIt costs 6.\n\n{title}\n\nIt costs 7."
    expected = ["It costs 5.", "It costs 6.", "It costs 7."]
    assert promised(text) == expected
    assert [each.text for each in split_spec(text, "spec.rst")] == expected


def test_a_first_line_that_is_only_a_title_is_no_requirement():
    assert promised("The late fee.\n\nIt costs 5.") == ["It costs 5."]
    assert promised("Convert to JSON\n\nAdd a Node") == ["Convert to JSON", "Add a Node"]
    assert promised("Tools for sorted lists.\n\nTies are kept.", "") == ["Ties are kept."]
    for title in ("Fees for late items", "LIB-12: Charge for late items", "Title: Late fees"):
        assert [e.text for e in split_spec(f"{title}\n\nIt costs 5.", "a.txt")] == ["It costs 5."]
    assert len(split_spec("Late items cost 5\n\nLost ones cost more", "a.txt")) == 2


def test_a_fence_straight_after_a_line_is_no_underline():
    assert promised("It costs 5.\n```\nfee = 5 or so\n```\nIt is due.") == [
        "It costs 5.",
        "It is due.",
    ]


def test_advice_and_repeats_promise_nothing():
    docstring = """Round a price to whole cents.

        This is useful for invoices. It takes O(n) time. It is similar to `round`.
        Use this instead of that. It usually raises on NaN.
        """
    assert promised(docstring) == ["Round a price to whole cents.", "It usually raises on NaN."]
    assert promised("Double a price.\n\n:returns: A new price.") == ["Double a price."]


def test_a_class_promises_what_it_does_and_not_what_it_is():
    assert promised("Add a timestamp to each event.", "class A:") == [
        "Add a timestamp to each event."
    ]
    assert promised("A container for the parts of an address.", "class A:") == []


def test_a_definition_carries_its_term():
    assert said("Folders.\n\nUnix:\n  in the home folder\nWindows:\n  in AppData") == [
        "Unix: in the home folder",
        "Windows: in AppData",
    ]


def test_examples_and_pointers_are_not_requirements():
    docstring = """
        Sorts by key, for example:

        >>> order(["b", "a"])
        ['a', 'b'] is what comes out.

        Use it like this::

            Anything at all. Even prose.

        Ties keep their order.

            order(items, key=len)

        ```python
        Returns: not a section
        ```
        See the guide for more. TODO: make it faster. Is it stable?
        """
    assert said(docstring) == ["Sorts by key", "Ties keep their order."]


def test_each_item_of_a_list_carries_its_lead():
    docstring = """
        A name is refused if:

        - it is empty
        - it has more than 30 characters, counted
          after trimming
        - it starts with:
            1. a digit
            2. a dash

        The limit is
        30. It cannot be raised.
        """
    assert said(docstring) == [
        "A name is refused if: it is empty",
        "A name is refused if: it has more than 30 characters, counted after trimming",
        "A name is refused if: it starts with: a digit",
        "A name is refused if: it starts with: a dash",
        "The limit is 30.",
        "It cannot be raised.",
    ]


MODULE = '''
    """Tools for doors."""

    class Door:
        """A door. It is locked at first."""

        def open(self):
            """\\
            Open it.

            Raises :class:`~doors.Stuck` if it
            is locked.
            """

        def _oil(self):
            """Oil the hinges."""
    '''


def test_requirements_have_their_place_and_are_of_what_a_test_can_call():
    assert [(e.function, e.line, e.text) for e in read_docstrings(target_of(MODULE))] == [
        ("Door", 4, "It is locked at first."),
        ("Door.open", 8, "Open it."),
        ("Door.open", 10, "Raises `doors.Stuck` if it is locked."),
    ]
    assert [e.text for e in read_docstrings(target_of(MODULE, "Door._oil"))] == ["Oil the hinges."]


def test_an_id_survives_moving_and_rewrapping_but_not_rewording():
    def ids(source):
        return [each.id for each in read_docstrings(target_of(source))]

    moved = MODULE.replace("class Door", "X = 1\n    class Door").replace(
        "it\n            is", "it is"
    )
    assert ids(moved) == ids(MODULE)
    reworded = ids(MODULE.replace("Open it.", "Open it wide."))
    assert [a == b for a, b in zip(reworded, ids(MODULE), strict=True)] == [True, False, True]


PIECES = st.sampled_from(
    [
        *("Args:", "Returns", "Raises:", "-----", "=== ===", ":param x:", ":raises", "x : int"),
        *("- ", "1. ", ">>> ", "```", "::", ".. note::", "| a | b |", "# ", "**", "<!--", "(", "`"),
        *(
            "It must hold.",
            "A Title",
            "`````",
            "e.g.",
            "if so:",
            "\n",
            "\n",
            "\n\n",
            "\n    ",
            " ",
            "\t",
            "\x0c",
            "é",
        ),
    ]
)


@seeded
@given(st.lists(PIECES, max_size=40).map("".join))
def test_any_text_splits_into_single_lines_that_lie_within_it(text):
    for each in [*split_docstring(text), *split_spec(text, "spec.md")]:
        assert each.text.strip()
        assert "\n" not in each.text
        assert 1 <= each.line <= text.count("\n") + 1


@seeded
@given(st.text("aB. \n!?()`\"'", max_size=60))
def test_sentences_lose_no_word(text):
    assert " ".join(sentence for _, sentence in split_sentences(text)).split() == text.split()


def test_half_a_surrogate_pair_in_a_docstring_stays_an_escape():
    (found,) = read_docstrings(target_of('def f():\n    """Bad bytes become \\udc80 and up."""'))
    assert found.text == "Bad bytes become \\udc80 and up."
