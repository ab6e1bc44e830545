"""An agent, loaded by dotted path, that gives the replies it is told to and notes each request."""

import json
from pathlib import Path

from scate.adapters.base import Outcome, Reply, Tokens
from support.projects import write


class StandIn:
    can_ask = False

    def __init__(self, options, workplace):
        self.root, self.folder = workplace.root, Path(options.extra["folder"])
        self.replies = json.loads((self.folder / "replies.json").read_text())

    def check(self):
        return "1"

    def send(self, request):
        with (self.folder / "requests.jsonl").open("a") as log:
            noted = {"text": request.text, "session": request.session, "left": request.budget_usd}
            print(json.dumps(noted), file=log)
        reply = {"outcome": "done", "session": "first", **self.replies.pop(0)}
        write(self.root, reply.pop("files", {}))
        tokens = {model: Tokens(**used) for model, used in reply.pop("tokens", {}).items()}
        return Reply(**reply | {"outcome": Outcome(reply["outcome"]), "tokens": tokens})

    def close(self):
        pass
