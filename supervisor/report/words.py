"""scate's terms in plain words, for every kind of report."""


def dollars(amount: float) -> str:
    """With cents, and with more digits only where those would show nothing."""
    size = abs(amount)
    digits = 4 if 0.00005 <= size < 0.005 else 2
    return f"{'-' if amount <= -0.00005 else ''}${size:,.{digits}f}"
