"""Which cells are started, against a pool that answers at once."""

from contextlib import closing

import pytest

from scate.supervisor.drivers.compare.cells import MOST_ATTEMPTS, run_cells
from scate.supervisor.drivers.compare.prepare import PreparedComparison
from scate.supervisor.drivers.compare.request import read_request
from scate.supervisor.drivers.remote.snapshot import Snapshot
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.model.remote import RemoteProgress, RemoteResult, RunRows
from scate.supervisor.store.comparisons import ComparisonLedger
from scate.supervisor.store.store import Store
from support.compared import plan_of


class AnsweringPool:
    size = 1

    def __init__(self, answer):
        self.answer, self.unread = answer, []

    def submit(self, task):
        call = {"cost_usd": 0.25, "cost_source": "estimated"}
        rows = RunRows(({"label": "t0.py"},), replies=(*task.rows.replies, call))
        self.unread += [RemoteProgress(task.id, {"event": "turn", "level": "info"}, rows), task]

    def poll(self, timeout):
        first = self.unread.pop(0)
        return first if isinstance(first, RemoteProgress) else self.answer(first)


@pytest.fixture
def ledger(home):
    with closing(Store(home)) as store:
        yield ComparisonLedger(store, plan_of(policies=("once",)))


def run(ledger, answer):
    request = read_request([], repo=ledger.plan.repo, agent_cmd=["true"], name=["a"])
    prepared = PreparedComparison(ledger.plan, Snapshot(b"", "", "", "", (), "", ""))
    run_cells(request, prepared, ledger, AnsweringPool(answer), lambda event: None, lambda: False)
    return [(each.state, each.spent_usd) for each in ledger.list_attempts()]


def test_a_cell_that_keeps_losing_its_worker_is_given_up(ledger):
    attempts = run(ledger, lambda task: RemoteResult(task.id, "It died.", lost=True))
    assert attempts == [("lost", 0.25)] * MOST_ATTEMPTS


def test_a_cell_that_failed_is_tried_again_only_by_running_the_command_again(ledger):
    def refuse(task):
        return RemoteResult(task.id, failure="Bad key.")

    assert run(ledger, refuse) == [("failed", 0.25)]
    assert run(ledger, refuse) == [("failed", 0.25)] * 2


def test_a_cell_goes_on_from_its_last_rows_unless_its_run_failed(ledger):
    endings, sent = iter(["lost", "lost", "refused", "failed", "failed"]), []

    def answer(task):
        sent.append(len(task.rows.replies))
        rows = task.rows if (ending := next(endings)) == "failed" else RunRows()
        return RemoteResult(task.id, "No.", lost=ending == "lost", rows=rows)

    for _ in range(4):
        run(ledger, answer)
    assert sent == [0, 1, 2, 3, 0]


def test_spending_is_on_record_though_no_result_comes(ledger):
    def vanish(task):
        raise ScateError("The scheduler has gone.")

    with pytest.raises(ScateError, match="has gone"):
        run(ledger, vanish)
    assert [(a.state, a.spent_usd, a.mid_turn) for a in ledger.list_attempts()] == [
        ("interrupted", 0.25, True)
    ]


def test_each_cell_has_its_own_seed_and_knows_who_shares_the_spec(ledger):
    sent = []

    def note(task):
        sent.append((task.targets, task.settings.seed, task.settings.requirements.shared_with))
        return RemoteResult(task.id, failure="Noted.")

    run(ComparisonLedger(ledger.store, plan_of(targets=2, seeds=2, policies=("once",))), note)
    both = ("t0.py", "t1.py")
    assert sent == [((target,), seed, both) for seed in (0, 1) for target in both]


def test_one_comparison_does_not_run_twice_at_once(ledger):
    with pytest.raises(ScateError, match="running already"):
        run(ledger, lambda task: run(ledger, None))
    assert len(ledger.list_attempts()) == 1


def test_agents_are_labelled_without_their_arguments(tmp_path):
    commands = ["python3 bin/lazy.py --key sk-dummy-0123", "python3 bin/lazy.py"]
    agents = ["openai@org/small", "pynguin"]
    request = read_request([], repo=tmp_path, agent=agents, agent_cmd=commands)
    assert list(request.agents) == ["openai@org/small", "pynguin", "cmd1:lazy.py", "cmd2:lazy.py"]
    assert request.agents["openai@org/small"].model == "org/small"
    assert request.settings.mutation.evaluation_share > 0


def test_mending_a_key_does_not_begin_a_new_comparison(tmp_path):
    def digest(key, budget):
        agents = {"command": {"env": {"KEY": key}}}
        return read_request([], repo=tmp_path, agent_cmd=["x"], agents=agents, budget=budget).digest

    assert digest("old", 1) == digest("new", 1) != digest("new", 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": ["rule", "rule"]}, "rule is given twice"),
        ({"policy": ["rule", "bandti"]}, "Did you mean 'bandit'"),
        ({"agent": ["pynguin", "pinguin"]}, "Did you mean 'pynguin'"),
        ({"name": ["a", "b"]}, "Each --name labels one --agent-cmd"),
        ({"budget": "lots"}, "--budget"),
    ],
)
def test_a_wrong_request_is_explained(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        read_request([], repo=tmp_path, agent_cmd=["true"], **options)
