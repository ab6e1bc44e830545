"""Mutants outside a target's sample, for a test to meet before it is dropped."""

from collections.abc import Container
from itertools import islice
from operator import attrgetter

from scate.supervisor.model.mutants import Mutant
from scate.supervisor.model.target import Target
from scate.supervisor.python.mutation.generate import Sieve, generate_mutants
from scate.supervisor.python.mutation.jobs import site_of
from scate.supervisor.python.source import Source


def draw_reserve(
    target: Target, sampled: Container[str], lines: Container[int], limit: int
) -> list[Mutant]:
    """Draw up to `limit` of the mutants on these lines that were not `sampled`."""
    source = Source(target.text, target.tree)
    candidates = list(generate_mutants(target, source))
    left = (each for each in candidates if each.id not in sampled and site_of(each).line in lines)
    # An id is a digest, so the first in this order are a fair sample of the rest.
    drawn = sorted(left, key=attrgetter("id"))
    return list(islice(filter(Sieve(source, candidates).passes, drawn), limit))
