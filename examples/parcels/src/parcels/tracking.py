"""Tracking numbers such as `PX000012349GB`: a prefix, a serial, a check digit and a country."""

PREFIX = "PX"
WEIGHTS = (8, 6, 4, 2, 3, 5, 9, 7)


def check_digit(serial: int) -> int:
    """11 minus the weighted sum of the eight digits modulo 11, where 10 gives 0 and 11 gives 5."""
    if not 0 <= serial < 10**8:
        raise ValueError("a serial has at most eight digits")
    total = sum(int(digit) * weight for digit, weight in zip(f"{serial:08}", WEIGHTS, strict=True))
    check = 11 - total % 11
    if check == 10:
        return 0
    if check == 11:
        return 5
    return check


def make_number(serial: int, country: str = "GB") -> str:
    """The country is any two letters, and is written in capitals."""
    if len(country) != 2 or not country.isalpha():
        raise ValueError("a country is two letters")
    return f"{PREFIX}{serial:08}{check_digit(serial)}{country.upper()}"


def find_mistake(typed: str) -> str | None:
    """Say what is wrong with a number, or None if nothing is. Spaces and case do not matter."""
    number = typed.replace(" ", "").upper()
    if len(number) != 13:
        return "too short" if len(number) < 13 else "too long"
    if not number.startswith(PREFIX):
        return "not one of our numbers"
    if not number[2:11].isdecimal():
        return "expected nine digits"
    if check_digit(int(number[2:10])) != int(number[10]):
        return "a digit is mistyped"
    return None
