"""A scripted agent that answers the `violation` judge, and its answers for examples/lending."""

import json
import shlex
import shutil
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from scate.supervisor.python.requirements.question import OPENING

LENDING = Path(__file__).parents[2] / "examples/lending"
PROGRAM = """
import json, os, pathlib, re, sys

folder, prompt = pathlib.Path(sys.argv[1]), sys.stdin.read()
script = json.loads((folder / "script.json").read_text())
if prompt.startswith(script["opening"]):
    (folder / f"question-{os.getpid()}").write_text(prompt)
    for name, sentence in re.findall(r"(?m)^- (r\\w{7}), on (.*)", prompt):
        said = (text for words, text in script["answers"].items() if words in sentence)
        print(f"## {name}", next(said, "?"), sep="\\n")
elif not prompt.startswith("Review claims"):
    number = len(list(folder.glob("prompt-*")))
    (folder / f"prompt-{number:03}").write_text(prompt)
    told = "".join(file.read_text() for file in folder.glob("prompt-*"))
    for turn in script["turns"][number : number + 1]:
        for name, text in turn.items():
            listed = lambda words: re.search(rf"- (r\\w+): .*{words[1]}", told)[1]
            pathlib.Path(name).write_text(re.sub("<(.*?)>(?=:)", listed, text))
"""


@dataclass(frozen=True)
class AnsweringAgent:
    folder: Path

    @property
    def settings(self):
        command = [sys.executable, "-I", str(self.folder / "agent.py"), str(self.folder)]
        options = {"command": {"options": {"answers_questions": True}}}
        return {"agent_cmd": shlex.join(command), "agents": options}

    @property
    def questions(self):
        return [file.read_text() for file in self.folder.glob("question-*")]

    @property
    def prompts(self):
        return [file.read_text() for file in sorted(self.folder.glob("prompt-*"))]


def answering(folder, answers, *turns):
    """`answers` go by words of the requirement. In a turn's files, `<words>:` gets its id."""
    folder.mkdir(parents=True, exist_ok=True)
    turns = [{path: textwrap.dedent(text) for path, text in turn.items()} for turn in turns]
    script = {"opening": OPENING, "answers": answers, "turns": turns}
    (folder / "script.json").write_text(json.dumps(script))
    (folder / "agent.py").write_text(PROGRAM)
    return AnsweringAgent(folder)


def answer(function, imports, breach, *elsewhere):
    """Each test is one statement."""
    tests = {"breach": breach} | {f"elsewhere_{n}": each for n, each in enumerate(elsewhere, 1)}
    body = "".join(f"\n\ndef test_{name}():\n    {each}\n" for name, each in tests.items())
    variant = f"```python\n{textwrap.dedent(function).strip()}\n```\n" if function else ""
    return f"Here you are.\n{variant}And the tests:\n```python\n{imports}\n{body}```\n"


def lending_in(folder):
    return shutil.copytree(LENDING, folder / "lending")


_IMPORTS = """\
from datetime import date
from lending.loans import *
def fee(day, month=1, **item):
    return late_fee(Loan(Item("x", 100, **item), date(2025, 1, 1)), date(2025, month, day))
"""
LENDING_ANSWERS = {
    "never more than": answer("", _IMPORTS, "assert fee(1, month=6) == 100"),
    "at most two days": answer(
        """
        def late_fee(loan, returned):
            rate = DAILY_FEE // 2 if loan.item.for_children else DAILY_FEE
            return max(0, (returned - loan.due).days) * rate
        """,
        _IMPORTS,
        "assert fee(2) == 0",
        "assert fee(4) == 90",
    ),
    "on a Sunday": answer(
        "def _open_day(day):\n    return day",
        _IMPORTS,
        "assert lend(Item('x', 1), date(2025, 3, 2)).due == date(2025, 3, 24)",
        "assert lend(Item('x', 1), date(2025, 3, 3)).due == date(2025, 3, 24)",
    ),
    "counted from its due date": answer(
        """
        def renew(loan, today):
            if today > loan.due:
                raise Refused(f"{loan.item.title} is overdue")
            if loan.renewals >= MOST_RENEWALS:
                raise Refused(f"{loan.item.title} cannot be renewed again")
            return replace(loan, due=today + LOAN_PERIOD, renewals=loan.renewals + 1)
        """,
        _IMPORTS,
        "assert renew(Loan(Item('x', 1), date(2025, 1, 5)), date(2025, 1, 1)).due.day == 26",
        "assert renew(Loan(Item('x', 1), date(2025, 1, 5)), date(2025, 1, 5)).due.day == 26",
    ),
}
LENDING_TESTS = '''
    from datetime import date

    import pytest

    from lending.loans import Item, Loan, late_fee, lost_fee, renew

    LOAN = Loan(Item("Emma", 100), date(2025, 1, 10))


    def test_early_renewal():
        """<counted from>: renewing early loses no days. Not <is overdue>: though."""
        assert renew(LOAN, date(2025, 1, 2)).due == date(2025, 1, 31)


    def test_lost():
        """<handling fee of>: the price and 500."""
        assert lost_fee(LOAN) == 600


    def test_lost_again():
        """<half the rate>: but it never runs that code."""
        assert lost_fee(LOAN) > 0


    {mark}
    def test_cap():
        """<never more than>: months late."""
        assert late_fee(LOAN, date(2025, 6, 1)) == 100
'''
