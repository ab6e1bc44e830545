import csv
import io
import re
from dataclasses import replace

import pytest
from rich.console import Console

from scate.supervisor.drivers.compare.assemble import assemble_comparison
from scate.supervisor.drivers.compare.files import average_curve, render_comparison, render_csv
from scate.supervisor.drivers.compare.summary import MEASURES, percent, select_cells
from scate.supervisor.drivers.compare.terminal import show_comparison
from scate.supervisor.model.comparison import Cell
from scate.supervisor.store.comparisons import CellAttempt, CellState
from support.compared import attempts_at, figures, plan_of, score

HOSTILE = '=cmd|"/c x"!A1\n</td><script>alert(1)</script>\x1b[2J[bold]'


def report_of(plan, outcome):
    return assemble_comparison(plan, attempts_at(plan, outcome))


def better_but_dearer(cell):
    bonus = int(cell.target[1])
    return score(70 + bonus, 2.0) if cell.policy == "bandit" else score(50, 0.5)


def on_a_terminal(report, width=200):
    out = Console(file=io.StringIO(), width=width, markup=False)
    show_comparison(out, report)
    return out.file.getvalue()


def test_with_enough_targets_each_measure_names_its_winner():
    report = report_of(plan_of(targets=8), better_but_dearer)
    verdicts = {each.measure: each.verdict for each in report.differences}
    assert verdicts == {"branches": "first", "evaluation_mutants": "first", "cost_usd": "second"}
    branches = report.differences[0]
    assert branches.difference == pytest.approx(0.235)
    assert 0.2 < branches.interval[0] < 0.235 < branches.interval[1] < 0.27
    assert branches.corrected_p == 3 * branches.p == 3 * 2 / 2**8
    assert "With a, once beats bandit on cost (by $1.50 a target)." in report.findings


def test_many_seeds_on_few_targets_are_too_little_data():
    report = report_of(plan_of(targets=3, seeds=20), better_but_dearer)
    assert {(each.verdict, each.interval) for each in report.differences} == {
        ("too_little_data", None)
    }
    assert (
        "3 targets had paired results, and testing 3 differences takes at least 7"
        in report.findings[0]
    )


def test_the_existing_tests_have_one_row_which_leaves_training_out():
    starts = {"x.py": 0, "t0.py": 20, "t1.py": 30}
    plan = plan_of(targets=2, training=("x.py",), agents=("a", "b"))
    report = report_of(plan, lambda cell: replace(score(60), before=figures(starts[cell.target])))
    for text in (on_a_terminal(report), re.sub("<.*?>", " ", render_comparison(report))):
        assert len(re.findall(r"existing tests\s+25.0%\s+25.0%\s", text)) == 1


def test_a_target_with_nothing_to_count_is_not_passed_off_as_evidence():
    empty = replace(score(60), after=replace(figures(60), branches=(0, 0)))
    report = report_of(plan_of(targets=2), lambda c: empty if c.target == "t1.py" else score(60))
    assert [note for note in report.notes if "leave out" in note] == [
        "The means of branch coverage leave out 1 target of 2, with nothing to count: t1.py."
    ]
    assert "1 to 2 targets had paired results, depending on" in report.findings[0]


def list_legends(report):
    legends = re.findall(r'(?s)<figure class="chart">(.*?)</ul>', render_comparison(report))
    return [re.findall("</svg>(.*?)</li>", each) for each in legends]


@pytest.mark.parametrize(
    ("agents", "policies", "heading", "names"),
    [
        ("ab", "p", "Results, with p", ["a", "b"]),
        ("a", "pq", "Results, with a", ["p", "q"]),
        ("ab", "pq", "Results", ["a, p", "a, q", "b, p", "b, q"]),
    ],
)
def test_all_contestants_share_one_table_and_each_chart(agents, policies, heading, names):
    report = report_of(plan_of(agents=(*agents,), policies=(*policies,)), lambda cell: score(60))
    text = on_a_terminal(report)
    assert (text.splitlines()[1], text.count("Branches")) == (heading, 1)
    assert re.findall(r"(?m)^(.*?) +1/1 ", text) == names
    assert list_legends(report) == [names] * 2


def test_agents_stay_together_when_one_chart_has_too_few_colours():
    report = report_of(plan_of(agents=(*"abc",), policies=(*"pqr",)), lambda cell: score(60))
    assert list_legends(report) == [[f"{a}, {p}" for a in "abc"] for p in "pqr"] * 2


def test_a_share_reads_the_same_in_every_table_and_only_all_is_100():
    most = replace(score(60), after=replace(figures(60), branches=(31, 32)))
    page = render_comparison(report_of(plan_of(policies=("once",)), lambda cell: most))
    assert re.findall(r">(9[\d.]+%)</td>", page) == ["96.9%"] * 2
    assert [percent(each) for each in (0.9999, 1, None)] == ["99.9%", "100.0%", "-"]


def test_a_draw_is_not_called_equality():
    report = report_of(plan_of(targets=8), lambda cell: score(50))
    assert {each.verdict for each in report.differences} == {"no_clear_difference"}
    assert "does not show them to be equal" in report.findings[0]


def test_only_one_thing_differs_between_two_sides():
    report = report_of(plan_of(agents=("a", "b")), lambda cell: score(50))
    assert {(each.within, each.first, each.second) for each in report.differences} == {
        *[(agent, "bandit", "once") for agent in "ab"],
        *[(policy, "a", "b") for policy in ("bandit", "once")],
    }


def test_a_failed_cell_is_paid_for_but_not_scored():
    broken = Cell("a", "once", "t0.py", 0)
    report = report_of(plan_of(targets=2), lambda c: "Bad key." if c == broken else score(60))
    once = report.standings[1]
    assert (once.scored, once.failed, once.branches, once.gain_per_dollar) == (1, 1, 0.6, 60)
    assert {each.pairs for each in report.differences} == {1}
    assert report.cost_usd == 3.5
    row = list(csv.DictReader(io.StringIO(render_csv(report))))[1]
    assert (row["state"], row["branches_after"], row["spent_usd"]) == ("failed", "", "0.5")
    assert "Failed: a, once on t0.py\n  Bad key." in on_a_terminal(report)


def test_a_lost_attempt_counts_in_the_total_but_not_in_the_cells_cost():
    plan = plan_of(policies=("once",))
    lost = CellAttempt(9, next(plan.cells()), CellState.LOST, 0.25, True, "Its worker died.", None)
    report = assemble_comparison(plan, [lost, *attempts_at(plan, lambda cell: score(60))])
    assert (report.cost_usd, report.standings[0].cost_usd) == (1.25, 1.0)
    assert "1 attempt ended early and took $0.25. 1 of them ended during" in report.notes[-1]


def test_requirements_that_nobody_judged_are_not_scored_as_zero():
    judged = replace(score(60), judged=2, after=replace(score(60).after, requirements=(1, 5)))
    report = report_of(plan_of(), lambda cell: judged if cell.policy == "bandit" else score(60))
    assert [each.requirements for each in report.standings] == [0.2, None]
    assert "requirements" not in {each.measure for each in report.differences}


def test_only_learners_are_trained_and_training_is_not_scored():
    plan = plan_of(training=("x.py", "y.py"))
    report = report_of(plan, lambda cell: score(10 if cell.training else 60))
    assert [(c.policy, c.target, (t := plan.teacher(c)) and t.target) for c in plan.cells()] == [
        ("bandit", "x.py", None),
        ("bandit", "y.py", "x.py"),
        ("bandit", "t0.py", "y.py"),
        ("once", "t0.py", None),
    ]
    assert (report.standings[0].branches, report.worst_case_usd) == (0.6, 8.0)


def test_cells_fail_with_their_training():
    outcomes = {("bandit", "x.py"): "Bad key.", ("once", "t0.py"): score(60)}
    report = report_of(
        plan_of(training=("x.py", "y.py")), lambda c: outcomes.get((c.policy, c.target))
    )
    assert [each.state for each in report.cells] == ["failed", "failed", "failed", "done"]
    assert report.complete


def test_on_the_curve_a_cell_that_has_stopped_stays_where_it_ended():
    scores = {"t0.py": score(40, 1.0), "t1.py": score(80, 3.0, curve=[(2.0, 60)])}
    cells = select_cells(report_of(plan_of(2), lambda cell: scores[cell.target]).cells, "a", "once")
    assert average_curve(cells, MEASURES["branches"]) == [
        (0, 0),
        (1.5, 0.5),
        (2.0, pytest.approx(0.6)),
    ]


def test_hostile_text_stays_text_in_every_form():
    plan = plan_of(agents=(HOSTILE, " @x", "\N{FULLWIDTH EQUALS SIGN}1"))
    report = report_of(plan, lambda cell: HOSTILE if cell.policy == "once" else score(60))
    rows = list(csv.DictReader(io.StringIO(render_csv(report))))
    assert {row["agent"][0] for row in rows} == {rows[1]["failure"][0]} == {"'"}
    assert "\x1b" not in on_a_terminal(report)
    assert "<script>alert" not in render_comparison(report)


def test_no_figure_is_cut_on_a_narrow_terminal():
    plan = plan_of(
        targets=9, agents=("claude@claude-haiku-4-5",), policies=("bandit", "fixed:add_mutants")
    )
    text = on_a_terminal(report_of(plan, better_but_dearer), width=80)
    assert "…" not in text
    assert re.search(r"bandit +9/9 +74.0% +74.0% +3.0 +1.0 +1.0 +\$2.00 +37", text)
    cheap = report_of(plan, lambda cell: "No." if cell.policy == "bandit" else score(60, 0.000064))
    assert re.search(r"\$0.000064 +937,500", on_a_terminal(cheap, width=80))


def test_the_page_has_curves_and_arms_and_needs_no_network():
    page = render_comparison(report_of(plan_of(targets=8), better_but_dearer))
    assert page.count('class="chart"') == 2  # no requirement was judged
    assert page.count("continue 100%") == 2
    assert "bandit is better" in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)


def test_a_comparison_with_no_finished_cell_still_reports():
    report = assemble_comparison(plan_of(), [])
    assert not report.complete
    assert "Too little data" in on_a_terminal(report)
    assert "2 cells of 2 did not finish" in render_comparison(report)
