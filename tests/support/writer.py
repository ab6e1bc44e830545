"""An agent, loaded by dotted path, that tests all of the shop in each turn for a cent."""

import time

from scate.adapters.base import Outcome, Reply
from support.projects import write
from support.shop import AVERAGE, IMPORTS, MEMBER, NEGATIVE, NEW


class Writer:
    can_ask = True
    efforts = ("low", "medium", "high")

    def __init__(self, options, workplace):
        self.root = workplace.root

    def check(self):
        return "1"

    def send(self, request):
        write(self.root, {NEW: IMPORTS + MEMBER + NEGATIVE + AVERAGE})
        return Reply(Outcome.DONE, cost_usd=0.01)

    def ask(self, request):
        return Reply(Outcome.DONE, "I don't know.", cost_usd=0.001)

    def close(self):
        pass


class Idler(Writer):
    """It writes nothing, so there is nothing to check or deliver, which is most of a run's time."""

    def send(self, request):
        return Reply(Outcome.DONE, cost_usd=0.01)


class OtherIdler(Idler):
    pass


class Waiter(Idler):
    """Its turn lasts until it is stopped, so that a campaign is still there to be steered."""

    def send(self, request):
        time.sleep(120)
        return super().send(request)
