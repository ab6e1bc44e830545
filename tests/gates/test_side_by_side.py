"""A draft's repeats overlap only where they cannot meet."""

import pytest

from scate.supervisor.gates import trial
from support.gates import SOUND, beside_a_sound_test, context_for, judge
from support.shop import NEW, shop

WRITING = (
    "import pathlib\ndef test_it(): f = pathlib.Path({!r}).expanduser(); f.touch(); f.unlink()"
)


@pytest.mark.parametrize(
    ("written", "overlaps"), [("~/.state", True), pytest.param("db", False, marks=pytest.mark.slow)]
)
def test_repeats_overlap_unless_the_suite_writes_in_the_project(
    tmp_path, monkeypatch, written, overlaps
):
    root = shop(tmp_path, {"tests/test_state.py": WRITING.format(written)})
    context, batches = context_for(root, mutation={"workers": 4}), []
    if not context.workspace.sandbox.isolates:
        pytest.skip("needs bubblewrap")
    run = trial.run_side_by_side
    monkeypatch.setattr(
        trial, "run_side_by_side", lambda *a: batches.append(run(*a)) or batches[-1]
    )
    offence = "import os\ndef test_rc(): assert os.system('cd; echo > .rc; sleep 0.5') == 0"

    work, rejected = judge(context, beside_a_sound_test(offence))

    assert (set(work.tests), set(rejected)) == ({SOUND}, {f"{NEW}::test_rc"})
    assert [len(each) for each in batches] == [4, 4] * overlaps
