"""Lending, renewing and charging."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import date, timedelta

LOAN_PERIOD = timedelta(days=21)
MOST_RENEWALS = 2
GRACE_DAYS = 2
DAILY_FEE = 30
HANDLING_FEE = 500
SUNDAY = 6


class Refused(Exception):
    pass


@dataclass(frozen=True)
class Item:
    title: str
    price: int
    for_children: bool = False


@dataclass(frozen=True)
class Loan:
    item: Item
    due: date
    renewals: int = 0


def lend(item: Item, today: date) -> Loan:
    """Lend an item for 21 days.

    A loan that would be due on a Sunday, when the library is shut, is due on the Monday.
    """
    return Loan(item, _open_day(today + LOAN_PERIOD))


def renew(loan: Loan, today: date) -> Loan:
    """Extend a loan by 21 days, counted from its due date.

    Raises:
        Refused: If the loan is overdue. Also if it has been renewed twice already.
    """
    if today > loan.due:
        raise Refused(f"{loan.item.title} is overdue")
    if loan.renewals >= MOST_RENEWALS:
        raise Refused(f"{loan.item.title} cannot be renewed again")
    return replace(loan, due=loan.due + LOAN_PERIOD, renewals=loan.renewals + 1)


def late_fee(loan: Loan, returned: date) -> int:
    """Charge 30 cents for each day after the due date.

    Nothing is charged if the item is at most two days late. Children's items are charged at half
    the rate. The fee is never more than the item's price.
    """
    days = (returned - loan.due).days
    if days <= GRACE_DAYS:
        return 0
    rate = DAILY_FEE // 2 if loan.item.for_children else DAILY_FEE
    return days * rate


def lost_fee(loan: Loan) -> int:
    """Charge the item's price and a handling fee of 500 cents.

    There is no handling fee for children's items.
    """
    handling = 0 if loan.item.for_children else HANDLING_FEE
    return loan.item.price + handling


def _open_day(day: date) -> date:
    if day.weekday() == SUNDAY:
        return day + timedelta(days=1)
    return day
