"""A scripted agent that also reviews claims of bugs, and a shop with bugs to claim."""

import json
import re

from scate.adapters.base import Outcome, Reply
from scate.supervisor import api
from support.engine import Scripted, script
from support.shop import CART

AGENT = f"{__name__}:Reviewing"
AVERAGE_FIX = [{"path": CART, "old": "/ len(prices)", "new": "/ len(prices) if prices else 0"}]
MEMBER_FIX = [{"path": CART, "old": "total -= 5", "new": "total = max(total - 5, 0)"}]


def claim(name, assertion, reason=None):
    mark = f"@pytest.mark.xfail(strict=True, reason={reason or name!r})"
    return f"\n\n{mark}\ndef test_{name}():\n    assert {assertion}\n"


def opinion(verdict="confirmed", fix=(), accepted=90, **more):
    marks = {"input": 4, "basis": 4, "harm": 4, "accepted": accepted}
    return {"verdict": verdict, "fix": list(fix), "why": "As it reads.", **marks, **more}


def answer(question, opinions):
    """`opinions` maps a part of a claim to what is said of it. The last that fits counts."""
    tests = re.split(r"## Claim \d+", question.partition("\n## Known")[0])[1:]
    entries = [
        {"claim": number, **said}
        for number, test in enumerate(tests, 1)
        for part, said in opinions.items()
        if part in test
    ]
    return f"Here you are:\n```json\n{json.dumps({'claims': entries})}\n```"


class Reviewing(Scripted):
    def ask(self, request):
        self._note("ask", request)
        first, second = json.loads((self.folder / "opinions.json").read_text())
        assert not list(self.root.glob("tests/test_new*")), "the reviewer sees the argument"
        said = answer(request.text, first if request.text.startswith("Review") else second)
        return Reply(Outcome.DONE, said, cost_usd=0.01)


def prepare_hunt(root, *turns, opinions=None, mended=None):
    """Return the settings of an agent that writes these files in its turns, and its folder."""
    folder = root.parent / f"agent-{len(list(root.parent.glob('agent-*')))}"
    folder.mkdir()
    (folder / "opinions.json").write_text(json.dumps([opinions or {}, mended or {}]))
    given = script(folder, *({"files": files, "cost_usd": 0.05} for files in turns))
    given |= {"agent": AGENT, "agents": {AGENT: {"options": {"folder": str(folder)}}}}
    return given | {"policy": "fixed:hunt_bugs", "max_turns": len(turns)}, folder


def hunt(root, *turns, opinions=None, mended=None, **settings):
    given, folder = prepare_hunt(root, *turns, opinions=opinions, mended=mended)
    return api.run(CART, repo=root, **given | settings), folder
