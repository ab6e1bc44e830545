"""The members who wait for an item."""

from lending.loans import Refused

MOST_WAITING = 5


class HoldQueue:
    def __init__(self) -> None:
        self._waiting: list[str] = []

    def join(self, member: str) -> int:
        """Add a member at the back, and return their place, counted from 1.

        Raises:
            Refused: If the member is in the queue already. Also if five others are.
        """
        if member in self._waiting:
            raise Refused(f"{member} is waiting already")
        if len(self._waiting) >= MOST_WAITING:
            raise Refused("the queue is full")
        self._waiting.append(member)
        return len(self._waiting)

    def serve(self, barred: frozenset[str] = frozenset()) -> str | None:
        """Remove and return the first member who is not barred, or None if there is none.

        Barred members keep their places.
        """
        for member in self._waiting:
            if member not in barred:
                self._waiting.remove(member)
                return member
        return None
