"""Spotlighting: raising a span's share of attention, in every layer and head of a model."""

import copy
import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers
from transformers.masking_utils import eager_mask

ATTENTION = "scate_spotlight"
BATCH_TOKENS = 4096
HEAD_ROWS = 1024
LEAST_SHARE = 1e-30  # keeps the bias finite for a token that cannot see the span

Tokens = Sequence[int]


@dataclass(frozen=True)
class Spotlight:
    span: range
    """Positions of tokens."""
    share: float
    """ψ*. At 0 nothing is steered."""


OFF = Spotlight(range(0), 0.0)


@dataclass(frozen=True)
class Beam:
    """A spotlight for one forward pass, which transformers hands down to each layer."""

    lit: torch.Tensor
    """For each position up to the pass's last, whether it is in the span."""
    share: float
    layers: set[int] = field(default_factory=set)
    """The layers that it has reached."""

    @classmethod
    def of(cls, spotlight: Spotlight, length: int, device: torch.device) -> "Beam":
        positions = torch.arange(length, device=device)
        lit = (positions >= spotlight.span.start) & (positions < spotlight.span.stop)
        return cls(lit, spotlight.share)


def steer(logits: torch.Tensor, lit: torch.Tensor, share: float) -> torch.Tensor:
    """Add ln(ψ*/ψ) to the span's logits, in each row where its share ψ is below ψ*.

    A row is one head's view from one token, so no token's result depends on a later token.
    """
    now = (logits.softmax(-1) * lit).sum(-1, keepdim=True)
    bias = (share / now.clamp(min=LEAST_SHARE)).log().clamp(min=0)
    return logits + bias * lit


def attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    scaling: float | None = None,
    softcap: float | None = None,
    s_aux: torch.Tensor | None = None,
    beam: Beam | None = None,
    **_: object,
) -> tuple[torch.Tensor, torch.Tensor]:
    """An attention function as transformers calls them. Shapes are (batch, head, token, width)."""
    if s_aux is not None:
        raise ValueError("it has attention sinks")
    sharing = query.shape[1] // key.shape[1]
    key, value = (each.repeat_interleave(sharing, dim=1) for each in (key, value))
    logits = query.float() @ key.float().mT * (scaling or query.shape[-1] ** -0.5)
    if softcap:
        logits = (logits / softcap).tanh() * softcap
    if attention_mask is not None:
        logits = logits + attention_mask
    if beam:
        beam.layers.add(id(module))
        if beam.share:
            # A layer with a sliding window has kept only the latest keys.
            logits = steer(logits, beam.lit[-key.shape[2] :], beam.share)
    weights = logits.softmax(-1).to(value.dtype)
    return (weights @ value).transpose(1, 2).contiguous(), weights


def make_steerable(model: Any) -> None:
    transformers.AttentionInterface.register(ATTENTION, attend)
    transformers.AttentionMaskInterface.register(ATTENTION, eager_mask)
    model.set_attn_implementation(ATTENTION)
    if model.dtype != torch.float32:
        model.get_output_embeddings().register_forward_hook(_logits_in_float32)


def _logits_in_float32(head: Any, inputs: tuple[torch.Tensor], _: object) -> torch.Tensor:
    """Work out the logits again: bfloat16 rounds 20 to the nearest 0.125, drowning the change."""
    parts = [inputs[0].float() @ each.float().T for each in head.weight.split(HEAD_ROWS)]
    return torch.cat(parts, -1) + (0 if head.bias is None else head.bias)


def _cache_name(model: Any) -> str:
    """Name the model's argument for its cache, which transformers renamed during version 5."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


def surprisals(
    model: Any, prompts: Sequence[Tokens], answer: int, spotlight: Spotlight
) -> list[float]:
    """-ln p(answer) after each prompt. What they all begin with is read once.

    Steering changes the keys and values of every token from the span on, so one reading of that
    prefix serves one spotlight only.
    """
    shared = _shared_length(prompts)
    found: dict[int, float] = {}
    with torch.inference_mode():
        prefix = _read_prefix(model, prompts[0][:shared], spotlight)
        for batch in _batches(prompts):
            rests = [prompts[each][shared:] for each in batch]
            logits = _read_rests(model, copy.deepcopy(prefix), shared, rests, spotlight)
            values = -logits.float().log_softmax(-1)[:, answer]
            found.update(zip(batch, values.tolist(), strict=True))
    return [found[each] for each in range(len(prompts))]


def _shared_length(prompts: Sequence[Tokens]) -> int:
    """Count the tokens that all the prompts begin with, leaving each at least one of its own."""
    most = min(map(len, prompts)) - 1
    return next((at for at in range(most) if len({each[at] for each in prompts}) > 1), most)


def _batches(prompts: Sequence[Tokens]) -> Iterator[list[int]]:
    """Indexes of prompts, those of like length together, so that little is padding."""
    batch: list[int] = []
    for each in sorted(range(len(prompts)), key=lambda each: len(prompts[each])):
        if batch and (len(batch) + 1) * len(prompts[each]) > BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(each)
    yield batch


def _read_prefix(model: Any, prefix: Tokens, spotlight: Spotlight) -> Any:
    if not prefix:
        return None
    tokens = torch.tensor([prefix], device=model.device)
    beam = Beam.of(spotlight, len(prefix), model.device)
    return model(tokens, use_cache=True, logits_to_keep=1, beam=beam)[_cache_name(model)]


def _read_rests(
    model: Any, cache: Any, shared: int, rests: Sequence[Tokens], spotlight: Spotlight
) -> torch.Tensor:
    """The logits after each. Padding needs no mask, since it follows all that is read."""
    width = max(map(len, rests))
    padded = [[*each, *[0] * (width - len(each))] for each in rests]
    ends = sorted({len(each) - 1 for each in rests})
    if cache is not None:
        cache.batch_repeat_interleave(len(rests))
    logits = model(
        torch.tensor(padded, device=model.device),
        use_cache=True,
        logits_to_keep=torch.tensor(ends, device=model.device),
        beam=Beam.of(spotlight, shared + width, model.device),
        **{_cache_name(model): cache},
    ).logits
    return logits[range(len(rests)), [ends.index(len(each) - 1) for each in rests]]
