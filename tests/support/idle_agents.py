"""Agents, loaded by dotted path, that write nothing, so that a run has nothing to check."""

import time

from scate.adapters.base import Outcome, Reply


class Idler:
    can_ask = True
    efforts = ("low", "medium", "high")

    def __init__(self, options, workplace):
        pass

    def check(self):
        return "1"

    def send(self, request):
        return Reply(Outcome.DONE, cost_usd=0.01)

    def ask(self, request):
        return Reply(Outcome.DONE, "I don't know.", cost_usd=0.001)

    def close(self):
        pass


class OtherIdler(Idler):
    pass


class Waiter(Idler):
    """Its turn lasts until it is stopped, so that a campaign is still there to be steered."""

    def send(self, request):
        time.sleep(120)
        return super().send(request)
