import json
import subprocess
import sys
from dataclasses import asdict
from statistics import fmean

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from scate.supervisor.errors import UsageError
from scate.supervisor.python.requirements import calibration as calibration_examples
from scate.supervisor.python.requirements.calibration import (
    ScoredPair,
    auc,
    best_tau,
    calibrate,
    read_examples,
)
from support.outside import RELEASE

CHANGES = st.lists(st.integers(-8, 4).map(lambda n: n / 4), min_size=1, max_size=8)
LINE = {"requirements": ["A.", "B."], "test": "assert f()", "covers": [0], "misses": [1]}
TWO_GROUPS = [LINE, {**LINE, "requirements": ["C.", "D."]}]


def scored(covering, other, group="f"):
    labelled = [(each, True) for each in covering] + [(each, False) for each in other]
    return [ScoredPair(group, 0, change, covers) for change, covers in labelled]


def file_of(tmp_path, lines):
    file = tmp_path / "labelled.jsonl"
    file.write_bytes(
        b"\n".join(x if isinstance(x, bytes) else json.dumps(x).encode() for x in lines)
    )
    return file


@settings(derandomize=True, deadline=None, max_examples=60)
@given(CHANGES, CHANGES)
def test_auc_is_the_chance_that_a_covering_pair_falls_further(covering, other):
    expected = fmean((a < b) + (a == b) / 2 for a in covering for b in other)
    assert auc(scored(covering, other)) == pytest.approx(expected)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(CHANGES, CHANGES)
def test_no_threshold_at_or_below_zero_beats_tau(covering, other):
    def merit(tau):
        return fmean(each < tau for each in covering) - fmean(each < tau for each in other)

    tau = best_tau(scored(covering, other))
    assert tau <= 0
    assert merit(tau) == pytest.approx(max(merit(-n / 8) for n in range(20)))


def test_tau_lies_midway_between_labels_that_are_apart():
    result = calibrate([each for group in "abc" for each in scored([-3, -2], [-1, 1], group)])
    assert (result.tau, result.auc, result.auc_interval) == (-1.5, 1, (1, 1))
    assert (result.found, result.mistaken) == (1, 0)


def test_the_result_has_the_json_keys_of_the_last_release():
    pinned = yaml.safe_load((RELEASE / "documented.yaml").read_text())["calibrate"]
    result = calibrate(scored([-9], [-7], "a") + scored([-3], [-1], "b"))
    assert set(pinned) <= asdict(result).keys()


def test_each_group_is_checked_with_a_tau_that_has_not_seen_it():
    result = calibrate(scored([-9], [-7], "a") + scored([-3], [-1], "b"))
    assert (result.found, result.mistaken) == (0.5, 0.5)


def test_the_interval_is_as_wide_as_whole_groups_disagree():
    pairs = scored([-1] * 50, [0] * 50, "a") + scored([0] * 50, [-1] * 50, "b")
    assert calibrate(pairs).auc_interval == (0, 1)


def test_groups_with_one_label_are_welcome():
    lone = [ScoredPair(str(n), 0, -2, True) for n in range(4)]
    assert calibrate([*scored([-2], [0], "a"), *lone, *scored([-2], [0], "b")]).found == 1


def test_examples_are_grouped_by_their_requirements(tmp_path):
    first = b"\xef\xbb\xbf" + json.dumps(LINE).encode() + b"\r"
    assert [len(each) for each in read_examples(file_of(tmp_path, [first, b"", *TWO_GROUPS]))] == [
        2,
        1,
    ]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (b"\x00\xff", "Invalid JSON"),
        (b"[" * 5000, "Invalid JSON"),
        ([1], "object"),
        ({**LINE, "test": " "}, "test: "),
        ({**LINE, "label": 1}, "label: "),
        ({**LINE, "covers": [True]}, "covers: "),
        ({**LINE, "covers": [-1]}, "numbered 0 to 1"),
        ({**LINE, "covers": [1]}, "labelled twice"),
        ({**LINE, "covers": [], "misses": []}, "neither"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named(line, problem, tmp_path):
    with pytest.raises(UsageError, match=f"line 2: .*{problem}.*Write each line as"):
        read_examples(file_of(tmp_path, [LINE, line]))


@pytest.mark.parametrize("lines", [[], [LINE, LINE], [{**x, "misses": []} for x in TWO_GROUPS]])
def test_too_few_examples_are_refused(lines, tmp_path):
    with pytest.raises(UsageError, match="at least 2 lists"):
        read_examples(file_of(tmp_path, lines))


def test_a_huge_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(calibration_examples, "MOST_BYTES", 50)
    with pytest.raises(UsageError, match="Give a sample"):
        read_examples(file_of(tmp_path, TWO_GROUPS))


def test_without_the_extra_scate_starts_and_says_what_to_install(tmp_path):
    program = (
        "import sys; sys.modules.update(torch=None, transformers=None)\n"
        "import scate.supervisor.api, scate.supervisor.python.requirements.spotlight\n"
        "from scate.supervisor.cli.app import app; app()"
    )
    command = [sys.executable, "-c", program, "calibrate", file_of(tmp_path, TWO_GROUPS)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert "needs torch and transformers. In a clone of scate, run: pip install" in done.stderr
