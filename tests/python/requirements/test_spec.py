import sys

import pytest

from scate.supervisor import api
from scate.supervisor.errors import UsageError
from scate.supervisor.python.requirements.spec import LARGEST_SPEC, read_spec, split_spec
from support.outside import invoke_json
from support.projects import write

PAGE = """
    ---
    title: Not a requirement
    ---
    # Shipping

    <!-- Describe the change.
    Be brief. -->
    Reporter: someone or other

    ## Rates
    - [ ] Parcels over **20 kg** are [refused](https://example.org).
    - [x] Letters cost 90 cents. Postcards
      cost less.

    | Zone | Price |
    | --- | ---: |
    | EU | 5 |

    ```sh
    # not a heading
    ship it now
    ```

    Out of scope
    ------------
    Pallets go by lorry.

    ### Also
    Ships go by sea.

    ## Tracking
    > Numbers have 12 digits.
    """


def test_a_markdown_page_gives_its_sentences_items_and_rows(tmp_path):
    found = read_spec(write(tmp_path, {"page.md": PAGE}) / "page.md")
    assert [(each.heading, each.line, each.text) for each in found] == [
        ("Rates", 11, "Parcels over 20 kg are refused."),
        ("Rates", 12, "Letters cost 90 cents."),
        ("Rates", 12, "Postcards cost less."),
        ("Rates", 17, "Zone: EU; Price: 5"),
        ("Tracking", 32, "Numbers have 12 digits."),
    ]


@pytest.mark.parametrize(
    ("page", "heading", "text"),
    [
        ("=====\nRates\n=====\nIt costs 5.", "Rates", "It costs 5."),
        ("**Rates:**\nIt costs 5.", "Rates", "It costs 5."),
        ("It costs 5.\n---\n", "", "It costs 5."),
        ("Use [**the `a` rate**](x_(y)) [![b](c)](d)here.", "", "Use the `a` rate here."),
        (r"It gives ` **a** `, 2**8 &lt; \*b<br>.", "", r"It gives ` **a** `, 2**8 &lt; \*b."),
    ],
)
def test_markup_goes_and_words_stay_as_written(page, heading, text):
    assert [(each.heading, each.text) for each in split_spec(page, "a.md")] == [(heading, text)]


def test_a_prompt_may_be_a_python_stub_or_come_from_windows(tmp_path):
    stub = 'def add(a, b):\n    """Add two numbers.\n\n    >>> add(1, 1)\n    2\n    """\n'
    write(tmp_path, {"p.py": stub, "p.txt": "Add two numbers.\r\n".encode("utf-16")})
    assert [(e.heading, e.text) for e in read_spec(tmp_path / "p.py")] == [
        ("add", "Add two numbers.")
    ]
    assert [each.text for each in read_spec(tmp_path / "p.txt")] == ["Add two numbers."]


BAD = {
    "is empty": b" \n\n",
    "states no requirement": b"# Title\n```\ncode here\n```\n",
    "larger than 200 kB": b"It must work. " * (LARGEST_SPEC // 10),
    "is binary": b"PK\x03\x04\x00\x00" * LARGEST_SPEC,
    "not UTF-8": "Le café est chaud.".encode("latin-1"),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_spec_is_refused_with_its_cause(tmp_path, message):
    with pytest.raises(UsageError, match=message):
        read_spec(write(tmp_path, {"spec.md": BAD[message]}) / "spec.md")


def test_a_folder_or_a_missing_file_is_no_spec(tmp_path):
    with pytest.raises(UsageError, match="not a plain file"):
        read_spec(tmp_path)
    with pytest.raises(UsageError, match="No such file"):
        read_spec(tmp_path / "gone.md")


def test_a_bad_spec_stops_a_run_before_anything_is_copied(tmp_path, home):
    write(tmp_path, {"spec.md": "", "m.py": "X = 1\n"})
    with pytest.raises(UsageError, match=r"spec\.md is empty"):
        api.run(repo=tmp_path, agent_cmd="true", requirements={"spec": str(tmp_path / "spec.md")})
    assert not list(home.glob("runs/*"))


def test_each_sentence_goes_to_the_target_and_function_that_it_is_about(tmp_path, monkeypatch):
    files = {
        "cart.py": "class Cart:\n    def add(self): ...\n    def total(self):\n        return 0\n",
        "post.py": "def add(): ...\ndef postage(weight):\n    return weight\n",
        "config.yaml": "scate: 1\nmutation: {limit: 0}\n",
        "docs/spec.md": """
            `Cart.add` refuses a second voucher. It says why.

            Heavy parcels pay by weight, says `postage()`.

            # total
            An empty one costs nothing.

            # Other
            The weight is in grams.
            """,
    }
    monkeypatch.chdir(write(tmp_path, files))
    report = invoke_json("measure", "--python", sys.executable, "--spec", "docs/spec.md")
    found = {
        target["path"]: [each["requirement"] for each in target["requirements"]]
        for target in report["targets"]
    }
    assert {path: [(e["line"], e["function"]) for e in own] for path, own in found.items()} == {
        "cart.py": [(1, "Cart.add"), (1, "Cart.add"), (6, "Cart.total")],
        "post.py": [(3, "postage"), (9, None)],
    }
    assert found["cart.py"][0]["path"] == "docs/spec.md"
    assert report["cost_usd"] == 0

    shared = {"spec": str(tmp_path / "docs/spec.md"), "shared_with": ["cart.py", "gone.py::f"]}
    alone = api.measure("post.py", repo=tmp_path, python=sys.executable, requirements=shared)
    assert [each.requirement.line for each in alone.targets[0].requirements] == [3, 9]
