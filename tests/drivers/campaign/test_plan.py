"""The survey, as `--dry-run` shows it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scate.supervisor.drivers.campaign.preview import preview
from scate.supervisor.drivers.campaign.spec import make_spec
from scate.supervisor.errors import UsageError
from scate.supervisor.model.coverage import FileCoverage
from support.campaign import module, project, rows
from support.projects import git, write

LINES = st.integers(1, 20)
CLASSES = "".join(
    f"class {name}:\n    def size(self, n):\n        return {size} if n else 0\n\n\n"
    for name, size in (("Box", 1), ("Crate", 2))
)


def planned(root, budget=5, **own):
    flags = {"agent_cmd": "touch asked", "budget": budget, "campaign": own}
    return preview(*make_spec([], str(root), None, False, flags), None)


def labels(plan):
    return [
        f"{each.path[9:]}::{each.name}" if each.name else each.path[9:] for each in plan.targets
    ]


def test_the_plan_ranks_by_what_is_left_and_by_churn_and_records_nothing(tmp_path, home):
    root = project(tmp_path, small=1, quiet=5, busy=5, large=20, vendored=30)
    write(root, {"src/shop/busy.py": module(5) + "# changed\n"})
    git(root, "commit", "-qam", "Change")
    plan = planned(root, budget=0.2, exclude=["vendored.py"])
    assert labels(plan) == ["large.py", "busy.py", "quiet.py", "small.py"]
    assert [each.within_budget for each in plan.targets[::3]] == [True, False]
    assert (plan.estimated_cost_usd, plan.targets[1].commits) == (0.2, 1)
    assert rows(home, "SELECT id FROM runs UNION SELECT id FROM campaigns") == []
    assert not list(home.glob("runs/*"))


def test_since_keeps_the_changed_files_and_classes(tmp_path):
    root = project(tmp_path, {"src/shop/long.py": CLASSES}, same=1, edited=1)
    write(root, {"src/shop/long.py": CLASSES.replace("2 if", "3 if")})
    git(root, "commit", "-qam", "Change")
    write(root, {"src/shop/edited.py": module(2), "src/shop/new.py": CLASSES})
    assert sorted(labels(planned(root, since="HEAD~", split_lines=8))) == [
        *("edited.py", "long.py::Crate", "new.py::Box", "new.py::Crate")
    ]


@pytest.mark.parametrize(
    ("own", "message"),
    [({"since": "--nowhere"}, "has no commit --nowhere"), ({"include": "lib/*"}, "such as src/")],
)
def test_a_scope_that_names_nothing_is_refused(tmp_path, own, message):
    with pytest.raises(UsageError, match=message):
        planned(project(tmp_path, a=1), **own)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.sets(LINES), st.sets(st.tuples(LINES, st.integers(-9, 20))), st.data(), st.sets(LINES))
def test_a_part_of_a_module_has_the_coverage_of_its_own_lines(lines, branches, data, span):
    mask = data.draw(st.integers(0, 2 ** (len(lines) + len(branches)) - 1))
    whole = FileCoverage(tuple(sorted(lines)), tuple(sorted(branches)), {"test": mask})
    part = whole.within(span)
    assert part.covered_lines == {line for line in whole.covered_lines if line in span}
    assert part.covered_branches == {each for each in whole.covered_branches if each[0] in span}
