"""A shipment's way from its label to its delivery or return."""

from enum import Enum

MAX_ATTEMPTS = 2


class Status(Enum):
    LABELLED = "labelled"
    IN_TRANSIT = "in transit"
    OUT_FOR_DELIVERY = "out for delivery"
    DELIVERED = "delivered"
    RETURNED = "returned"
    CANCELLED = "cancelled"


class ShipmentError(Exception):
    """The step is not allowed in the shipment's present status."""


class Shipment:
    """One parcel on its way. A step that is refused changes nothing."""

    def __init__(self, postage: int, needs_signature: bool = False) -> None:
        if postage < 0:
            raise ValueError("postage cannot be negative")
        self.postage = postage
        self.needs_signature = needs_signature
        self.status = Status.LABELLED
        self.depots: list[str] = []
        self.attempts = 0

    def scan(self, depot: str) -> None:
        """Record arrival at a depot. A second scan in a row at the same depot is ignored."""
        if self.status not in (Status.LABELLED, Status.IN_TRANSIT):
            raise ShipmentError(f"cannot scan a shipment that is {self.status.value}")
        if not self.depots or self.depots[-1] != depot:
            self.depots.append(depot)
        self.status = Status.IN_TRANSIT

    def dispatch(self) -> None:
        """Load a shipment that is in transit onto a van."""
        if self.status is not Status.IN_TRANSIT:
            raise ShipmentError(f"cannot dispatch a shipment that is {self.status.value}")
        self.status = Status.OUT_FOR_DELIVERY

    def deliver(self, signed: bool) -> bool:
        """Try to hand it over. After two failed attempts it goes back to the sender."""
        if self.status is not Status.OUT_FOR_DELIVERY:
            raise ShipmentError(f"cannot deliver a shipment that is {self.status.value}")
        self.attempts += 1
        if signed or not self.needs_signature:
            self.status = Status.DELIVERED
            return True
        if self.attempts >= MAX_ATTEMPTS:
            self.status = Status.RETURNED
        else:
            self.status = Status.IN_TRANSIT
        return False

    def cancel(self) -> int:
        """Return the refund: all postage before the first scan, half until the first attempt."""
        if self.status is Status.LABELLED:
            refund = self.postage
        elif self.status is Status.IN_TRANSIT and self.attempts == 0:
            refund = self.postage // 2
        else:
            raise ShipmentError("too late to cancel")
        self.status = Status.CANCELLED
        return refund

    def describe(self) -> str:
        """The line that the recipient sees on the tracking page."""
        if self.status is not Status.IN_TRANSIT:
            return self.status.value.capitalize()
        if self.attempts:
            return f"We missed you. Held at {self.depots[-1]}"
        return f"Last seen at {self.depots[-1]}"
