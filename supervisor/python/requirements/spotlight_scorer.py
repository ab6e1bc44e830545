"""How much a spotlight on each requirement changes a model's surprisal at "Yes"."""

import re
from collections.abc import Sequence
from typing import Any

from scate.supervisor.python.requirements.spotlight_question import Changes, question
from scate.supervisor.python.requirements.steering import OFF, Spotlight, surprisals
from scate.supervisor.python.requirements.steering_load import load_model
from scate.supervisor.settings.spotlight import SpotlightSettings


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
        self, requirements: Sequence[str], wanted: Sequence[int], tests: Sequence[str]
    ) -> Changes:
        encoded = {at: self.encode(requirements, test) for at, test in enumerate(tests)}
        fitting = {at: each for at, each in encoded.items() if len(each[0]) <= self._limit}
        if not fitting:
            return {}
        prompts = [tokens for tokens, _ in fitting.values()]
        _, spans = next(iter(fitting.values()))
        plain = surprisals(self._model, prompts, self._yes, OFF)
        found = {}
        for each in wanted:
            lit = surprisals(self._model, prompts, self._yes, Spotlight(spans[each], self._share))
            for test, before, after in zip(fitting, plain, lit, strict=True):
                found[each, test] = after - before
        return found

    def encode(self, requirements: Sequence[str], test: str) -> tuple[list[int], list[range]]:
        """The prompt's tokens, and the positions of each requirement's among them."""
        text, places = question([*map(self._as_text, requirements)], self._as_text(test))
        prompt = self._framed(text)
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

    def _framed(self, text: str) -> str:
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
        """A project's text must not spell one of the tokens that end a message."""
        for token in self._control:
            text = text.replace(token, f"{token[0]} {token[1:]}")
        return re.sub("[\ud800-\udfff]", "?", text)


def _tokens_of(offsets: Sequence[Any], start: int, stop: int) -> range:
    inside = [at for at, (first, last) in enumerate(offsets) if first < stop and last > start]
    return range(inside[0], inside[-1] + 1) if inside else range(0)
