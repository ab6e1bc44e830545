"""Loading an open model, and scoring how a spotlight changes its surprisal at "Yes"."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psutil
import torch
import transformers

from scate.supervisor.errors import ScateError
from scate.supervisor.python.requirements.spotlight import Changes, write_prompt
from scate.supervisor.python.requirements.steering import (
    OFF,
    Beam,
    Spotlight,
    make_steerable,
    surprisals,
)
from scate.supervisor.settings.model import SpotlightSettings

PROBE = "The function returns the sum of the"
TOLERANCE = {torch.float32: 0.01, torch.bfloat16: 1.0}  # nats
CANNOT_LOAD = (
    "cannot be loaded: {}. Set spotlight.model to a causal language model's name on the Hugging "
    "Face hub, or to a folder with its safetensors weights and its tokenizer."
)
CANNOT_STEER = (
    "cannot be steered: {}. Set spotlight.model to one with plain softmax attention in every "
    "layer, such as a Llama, Qwen2.5 or Mistral model."
)


class ModelScorer:
    def __init__(self, settings: SpotlightSettings) -> None:
        self._model, self.tokenizer = load_model(settings)
        self._share = settings.share
        context = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        self._limit = min(settings.max_tokens, context or settings.max_tokens)
        yes = "Yes" if self.tokenizer.chat_template else " Yes"
        self._yes = self.tokenizer.encode(yes, add_special_tokens=False)[0]
        added = self.tokenizer.added_tokens_decoder.values()
        self._control = [each.content for each in added if each.special]

    def changes(
        self, requirements: Sequence[str], lit: Sequence[int], tests: Sequence[str]
    ) -> Changes:
        encoded = {at: self.encode(requirements, test) for at, test in enumerate(tests)}
        fitting = {at: each for at, each in encoded.items() if len(each[0]) <= self._limit}
        if not fitting:
            return {}
        prompts = [tokens for tokens, _ in fitting.values()]
        _, spans = next(iter(fitting.values()))
        plain = surprisals(self._model, prompts, self._yes, OFF)
        found = {}
        for each in lit:
            steered = surprisals(
                self._model, prompts, self._yes, Spotlight(spans[each], self._share)
            )
            for test, before, after in zip(fitting, plain, steered, strict=True):
                found[each, test] = after - before
        return found

    def encode(self, requirements: Sequence[str], test: str) -> tuple[list[int], list[range]]:
        """The prompt's tokens, and the positions of each requirement's among them."""
        text, places = write_prompt([*map(self._as_text, requirements)], self._as_text(test))
        prompt = self._frame(text)
        shift = prompt.index(text)
        encoding = self.tokenizer(
            prompt,
            add_special_tokens=not self.tokenizer.chat_template,
            return_offsets_mapping=True,
            verbose=False,
        )
        offsets = encoding["offset_mapping"]
        spans = [_tokens_of(offsets, each.start + shift, each.stop + shift) for each in places]
        return encoding["input_ids"], spans

    def _frame(self, text: str) -> str:
        if not self.tokenizer.chat_template:
            return f"{text}\nAnswer:"
        return str(
            self.tokenizer.apply_chat_template(
                [{"role": "user", "content": text}],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            )
        )

    def _as_text(self, text: str) -> str:
        """Break up whatever in a project's text spells one of the tokens that end a message."""
        for token in self._control:
            text = text.replace(token, f"{token[0]} {token[1:]}")
        return re.sub("[\ud800-\udfff]", "?", text)


def _tokens_of(offsets: Sequence[Any], start: int, stop: int) -> range:
    inside = [at for at, (first, last) in enumerate(offsets) if first < stop and last > start]
    return range(inside[0], inside[-1] + 1) if inside else range(0)


def load_model(settings: SpotlightSettings) -> tuple[Any, Any]:
    """Load a steerable model and its tokenizer. No code or pickle that comes with them is run."""
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    name = os.path.expanduser(settings.model)
    device = _choose_device(settings.device)
    dtype = getattr(torch, settings.dtype or ("float32" if device.type == "cpu" else "bfloat16"))
    with _explain_failure(name, CANNOT_LOAD):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if device.type == "cpu":
            _check_memory(name, config, dtype)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if not tokenizer.is_fast:
            raise ValueError("its tokenizer gives no offsets")
        model = _load_weights(name, dtype).to(device)
    with _explain_failure(name, CANNOT_STEER):
        _prove_steerable(model, tokenizer.encode(PROBE))
    return model, tokenizer


def _choose_device(name: str | None) -> torch.device:
    try:
        gpu = torch.accelerator.is_available() and torch.accelerator.current_accelerator()
        device = torch.device(name or gpu or "cpu")
        torch.zeros(1, device=device).item()
    except Exception as error:  # the kind depends on the device and on torch's build
        raise ScateError(
            f"torch cannot use the device {name or 'that it found'}: {_first_line(error)}. "
            "Set spotlight.device to cpu, or leave it out."
        ) from None
    return device


def _check_memory(name: str, config: Any, dtype: torch.dtype) -> None:
    """Refuse before gigabytes are downloaded."""
    with torch.device("meta"):
        outline = transformers.AutoModelForCausalLM.from_config(config, trust_remote_code=False)
    needed = outline.num_parameters() * dtype.itemsize
    free = psutil.virtual_memory().available
    if needed > free:
        halves = dtype == torch.float32 and needed / 2 < free
        halve = ", or spotlight.dtype to bfloat16" if halves else ""
        raise ScateError(
            f"The model {name} needs {needed / 1e9:.0f} GB of memory, and {free / 1e9:.0f} GB are "
            f"free. Set spotlight.model to a smaller one{halve}."
        )


def _load_weights(name: str, dtype: torch.dtype) -> Any:
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        name,
        dtype=dtype,
        attn_implementation="eager",
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    if report["missing_keys"]:  # transformers would fill them with random numbers
        raise ValueError(f"its weights lack {min(report['missing_keys'])}")
    return model


def _prove_steerable(model: Any, probe: list[int]) -> None:
    """Check that our attention reaches every layer, and unlit gives the model's own answer.

    It is the likeliest token after ordinary text: in bfloat16, rounding sways others by whole nats.
    """
    with torch.inference_mode():
        tokens = torch.tensor([probe], device=model.device)
        own, answer = model(tokens).logits[0, -1].float().log_softmax(-1).max(-1)
        make_steerable(model)
        beam = Beam.of(OFF, len(probe), model.device)
        model(tokens, beam=beam)
    layers = model.config.get_text_config().num_hidden_layers
    if len(beam.layers) < layers:
        raise ValueError(f"the spotlight reaches {len(beam.layers)} of its {layers} layers")
    ours, _ = surprisals(model, [probe, probe + probe], answer.item(), OFF)
    if not abs(ours + own.item()) < TOLERANCE[model.dtype]:
        raise ValueError("its attention does more than a softmax")


@contextmanager
def _explain_failure(name: str, message: str) -> Iterator[None]:
    try:
        yield
    except ScateError:
        raise
    except Exception as error:  # the hub, the file formats and each architecture raise their own
        raise ScateError(f"The model {name} {message.format(_first_line(error))}") from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300].rstrip(". ") or type(error).__name__
