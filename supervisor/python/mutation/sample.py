"""Which of a target's mutants are tried, and who may know of each."""

from dataclasses import dataclass, replace
from hashlib import sha256

from scate.supervisor.model.mutants import Mutant, Share
from scate.supervisor.model.target import Target
from scate.supervisor.python.mutation.generate import Sieve, candidates
from scate.supervisor.python.source import Source


@dataclass(frozen=True)
class Sample:
    mutants: tuple[Mutant, ...]
    total: int
    """How many mutants the target has, sampled or not."""


def sample_of(
    target: Target, *, seed: int, limit: int, hidden_share: float, evaluation_share: float = 0.0
) -> Sample:
    """Both shares are of the whole. Each draw depends only on the seed and the mutant's id."""
    source = Source(target.text, target.tree)
    everything = list(filter(Sieve(source).passes, candidates(target, source)))
    chosen = sorted(everything, key=lambda mutant: _draw("sample", seed, mutant))[:limit]
    mutants = (
        replace(mutant, share=_share(_draw("share", seed, mutant), hidden_share, evaluation_share))
        for mutant in sorted(chosen, key=lambda mutant: (mutant.line, mutant.id))
    )
    return Sample(tuple(mutants), len(everything))


def mutants_of(
    target: Target, *, seed: int, limit: int, hidden_share: float, evaluation_share: float = 0.0
) -> tuple[Mutant, ...]:
    return sample_of(
        target, seed=seed, limit=limit, hidden_share=hidden_share, evaluation_share=evaluation_share
    ).mutants


def _share(draw: float, hidden: float, evaluation: float) -> Share:
    if draw < evaluation:
        return Share.EVALUATION
    return Share.HIDDEN if draw < evaluation + hidden else Share.SHOWN


def _draw(purpose: str, seed: int, mutant: Mutant) -> float:
    return int.from_bytes(sha256(f"{purpose} {seed} {mutant.id}".encode()).digest()[:6]) / 2**48
