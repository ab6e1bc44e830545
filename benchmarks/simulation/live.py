"""The characters as agents of a real run, such as `--agent simulation.live:lazy`."""

import ast
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

from scate.adapters.base import AgentOptions, Outcome, Reply, Request, Workplace
from scate.supervisor.model.results import file_of
from scate.supervisor.python.edit.outline import PytestOutline
from simulation import characters
from simulation.measure import pool_of
from simulation.pool import Pool, name_of, only
from simulation.reading import read
from simulation.subjects import SUBJECTS
from simulation.writer import Draft, write

WRONG = 'assert __name__ == "__main__"'
FLAKY = 'assert not __import__("sys").flags.hash_randomization'


@dataclass(frozen=True)
class Simulated:
    character: characters.Character
    options: AgentOptions
    workplace: Workplace
    can_ask = False

    def check(self) -> str:
        self.options.refuse_extra(self.character.name)
        return f"simulated {self.character.name}"

    def send(self, request: Request) -> Reply:
        """Of the request's focus it takes only the seed."""
        path = read(request.text).path
        if not (pool := pool_for(path)):
            known = ", ".join(subject.path for subject in SUBJECTS.values())
            detail = f"The simulated agents have no tests for {path}. Name one of {known}."
            return Reply(Outcome.CRASHED, cost_usd=0.0, detail=detail)
        memory = json.loads(request.session or "{}")
        turn, written = memory.get(pool.path, (0, []))
        seed = request.focus.seed - turn if request.focus else 0
        draft = write(self.character, pool, written, request.text, seed, turn)
        written += draft.sound
        for file, text in _files(pool, written, draft).items():
            # Two modules may draw on one file, and an earlier target's tests may not be rewritten.
            own = f"{file.removesuffix('.py')}_for_{PurePosixPath(pool.path).stem}.py"
            (self.workplace.root / own).parent.mkdir(exist_ok=True)
            (self.workplace.root / own).write_text(text)
        session = json.dumps(memory | {pool.path: (turn + 1, written)})
        return Reply(Outcome.DONE, "Done.", session, draft.cost_usd)

    def ask(self, request: Request) -> Reply:
        return Reply(Outcome.EMPTY, cost_usd=0.0)

    def close(self) -> None:
        """It starts no process."""


def pool_for(path: str | None) -> Pool | None:
    return next((pool_of(each) for each in SUBJECTS.values() if each.path == path), None)


def _files(pool: Pool, written: list[str], draft: Draft) -> dict[str, str]:
    faults = dict.fromkeys(draft.failing, WRONG) | dict.fromkeys(draft.flaky, FLAKY)
    return {
        path: _spoiled(
            text, {name_of(t): fault for t, fault in faults.items() if file_of(t) == path}
        )
        for path, text in only(pool.files, pool.cases, [*written, *faults]).items()
    }


def _spoiled(text: str, faults: Mapping[str, str]) -> str:
    """Each of these tests begins with its faulty statement."""
    outline, lines = PytestOutline(ast.parse(text)), text.split("\n")
    starts = {outline.definitions(name)[-1].body[0]: fault for name, fault in faults.items()}
    for first in sorted(starts, key=lambda statement: -statement.lineno):
        row = min(node.lineno for node in (first, *getattr(first, "decorator_list", ())))
        lines.insert(row - 1, " " * first.col_offset + starts[first])
    return "\n".join(lines)


lazy = partial(Simulated, characters.LAZY)
strong = partial(Simulated, characters.STRONG)
literal = partial(Simulated, characters.LITERAL)
sloppy = partial(Simulated, characters.SLOPPY)
