from decimal import Decimal

from scate.supervisor.model.observation import Figures
from scate.supervisor.report.thresholds import find_shortfalls


def test_a_perfect_score_on_some_targets_does_not_pass_for_all():
    perfect, least = Figures(*[(5, 5)] * 7), {"mutants": Decimal(80), "lines": Decimal(80)}
    assert list(find_shortfalls(perfect, least)) == []
    assert list(find_shortfalls(perfect, least, not_begun=49)) == [
        "mutants were not measured in 49 targets that got no turn"
    ]
