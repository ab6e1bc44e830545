from datetime import date

import pytest
from lending.loans import Item, Loan, Refused, late_fee, lend, lost_fee, renew

NOVEL = Item("Middlemarch", price=1200)
PICTURE_BOOK = Item("The Tale of Peter Rabbit", price=700, for_children=True)
DUE = date(2025, 3, 24)


def test_a_loan_lasts_three_weeks():
    assert lend(NOVEL, date(2025, 3, 3)) == Loan(NOVEL, DUE, renewals=0)


def test_nothing_falls_due_on_a_sunday():
    assert lend(NOVEL, date(2025, 3, 2)).due == DUE


def test_renewing_adds_three_weeks():
    assert renew(Loan(NOVEL, DUE, renewals=1), DUE) == Loan(NOVEL, date(2025, 4, 14), renewals=2)


def test_an_overdue_loan_is_not_renewed():
    with pytest.raises(Refused, match="overdue"):
        renew(Loan(NOVEL, DUE), date(2025, 3, 25))


def test_a_third_renewal_is_refused():
    with pytest.raises(Refused, match="again"):
        renew(Loan(NOVEL, DUE, renewals=2), DUE)


def test_two_days_late_is_free():
    assert late_fee(Loan(NOVEL, DUE), date(2025, 3, 26)) == 0


def test_each_late_day_is_charged():
    assert late_fee(Loan(NOVEL, DUE), date(2025, 3, 27)) == 90


def test_children_pay_half():
    assert late_fee(Loan(PICTURE_BOOK, DUE), date(2025, 4, 3)) == 150


def test_a_lost_item_costs_its_price_and_handling():
    assert lost_fee(Loan(NOVEL, DUE)) == 1700


def test_children_pay_no_handling():
    assert lost_fee(Loan(PICTURE_BOOK, DUE)) == 700
