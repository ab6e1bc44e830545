"""What it costs to send a parcel. Money is in cents."""

from dataclasses import dataclass
from enum import Enum

MAX_GRAMS = 30_000
MAX_SIDE_CM = 150
BULKY_SIDE_CM = 100


class Zone(Enum):
    LOCAL = "local"
    NATIONAL = "national"
    ABROAD = "abroad"


class Service(Enum):
    ECONOMY = "economy"
    STANDARD = "standard"
    EXPRESS = "express"


@dataclass(frozen=True)
class Parcel:
    """A box, which must weigh at most 30 kg and have no side over 150 cm."""

    grams: int
    length_cm: int = 20
    width_cm: int = 15
    height_cm: int = 10

    def __post_init__(self) -> None:
        if min(self.grams, self.length_cm, self.width_cm, self.height_cm) <= 0:
            raise ValueError("weight and sides must be positive")
        if self.grams > MAX_GRAMS:
            raise ValueError("too heavy to ship")
        if self.longest_side() > MAX_SIDE_CM:
            raise ValueError("too long to ship")

    def longest_side(self) -> int:
        return max(self.length_cm, self.width_cm, self.height_cm)

    def billable_kilos(self) -> int:
        """The greater of the real weight and 1 kg for each 5 litres, rounded up."""
        by_volume = self.length_cm * self.width_cm * self.height_cm // 5
        return (max(self.grams, by_volume) + 999) // 1000


def base_rate(kilos: int, zone: Zone) -> int:
    """The first kilo has a flat price. Kilos past the tenth cost half as much as the others."""
    if kilos < 1:
        raise ValueError("the least billable weight is 1 kg")
    if zone is Zone.LOCAL:
        first, further = 390, 40
    elif zone is Zone.NATIONAL:
        first, further = 550, 80
    else:
        first, further = 1450, 260
    if kilos <= 10:
        return first + (kilos - 1) * further
    return first + 9 * further + (kilos - 10) * further // 2


def insurance(value: int) -> int:
    """Cover is free up to 50.00. Above that it is 2% of the value, and at least 2.50."""
    if value < 0:
        raise ValueError("the value cannot be negative")
    if value <= 5000:
        return 0
    return max(250, value * 2 // 100)


def discount_percent(parcels_this_month: int) -> int:
    """Senders get 5% off from 10 parcels a month, 10% from 50 and 15% from 200."""
    if parcels_this_month >= 200:
        return 15
    if parcels_this_month >= 50:
        return 10
    if parcels_this_month >= 10:
        return 5
    return 0


def quote(
    parcel: Parcel,
    zone: Zone,
    service: Service = Service.STANDARD,
    value: int = 0,
    parcels_this_month: int = 0,
) -> int:
    """The whole price. Express does not go abroad, and insurance is never discounted."""
    price = base_rate(parcel.billable_kilos(), zone)
    if service is Service.EXPRESS:
        if zone is Zone.ABROAD:
            raise ValueError("express does not go abroad")
        price += price // 2
    elif service is Service.ECONOMY:
        price -= price // 5
    if parcel.longest_side() > BULKY_SIDE_CM:
        price += 800
    price -= price * discount_percent(parcels_this_month) // 100
    return price + insurance(value)
