"""What the spotlight judge asks, and of whom."""

from collections.abc import Sequence
from typing import Protocol

# The requirements come first, so that every test shares them as a prefix.
OPENING = "These are the requirements of a Python function:\n"
CLOSING = """

This is a test:
```python
{test}
```
Do the requirements entail the test? Answer Yes or No."""

Changes = dict[tuple[int, int], float]
"""In nats, by the indexes of a requirement and a test. Below 0, "Yes" became more likely."""


class Scorer(Protocol):
    def changes(
        self, requirements: Sequence[str], wanted: Sequence[int], tests: Sequence[str]
    ) -> Changes:
        """Spotlight each wanted requirement in turn. A test that does not fit is left out."""


def question(requirements: Sequence[str], test: str) -> tuple[str, list[range]]:
    """The text, and the characters that each requirement takes in it."""
    text, places = OPENING, []
    for each in requirements:
        sentence = " ".join(each.split())
        text += f"\n- {sentence}"
        places.append(range(len(text) - len(sentence), len(text)))
    return text + CLOSING.format(test=test.strip()), places
