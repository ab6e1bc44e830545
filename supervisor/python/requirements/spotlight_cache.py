"""A scorer that remembers, and loads the model only when it must. This file imports no torch."""

from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.python.requirements.cache import Verdicts
from scate.supervisor.python.requirements.spotlight_question import Changes, Scorer, question
from scate.supervisor.settings.spotlight import SpotlightSettings

INSTALL = 'In a clone of scate, run: pip install ".[spotlight]"'


class CachedScorer:
    """Changes are kept, not verdicts, so a new τ costs nothing."""

    def __init__(self, settings: SpotlightSettings, verdicts: Verdicts) -> None:
        if missing := [each for each in ("torch", "transformers") if not find_spec(each)]:
            raise ScateError(f"The spotlight judge needs {' and '.join(missing)}. {INSTALL}")
        self._settings = settings
        self._verdicts = verdicts
        self._model = _identity(settings.model), settings.share, settings.device, settings.dtype

    def changes(
        self, requirements: Sequence[str], wanted: Sequence[int], tests: Sequence[str]
    ) -> Changes:
        keys = {
            (each, at): ("spotlight", *self._model, question(requirements, test)[0], each)
            for at, test in enumerate(tests)
            for each in wanted
        }
        known = {pair: self._verdicts.get(key) for pair, key in keys.items()}
        if lacking := [pair for pair, change in known.items() if change is None]:
            lit = sorted({each for each, _ in lacking})
            asked = sorted({at for _, at in lacking})
            found = _loaded(self._settings).changes(requirements, lit, [tests[at] for at in asked])
            for (each, at), change in found.items():
                known[each, asked[at]] = change
                self._verdicts.put(keys[each, asked[at]], change)
        return {pair: change for pair, change in known.items() if change is not None}


def _identity(model: str) -> str:
    """A folder's model is known by its files too, which may be trained again in place."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        files = [(each.name, each.stat()) for each in sorted(folder.iterdir()) if each.is_file()]
        return repr([folder.resolve(), *((n, s.st_size, s.st_mtime_ns) for n, s in files)])
    if model.startswith(("/", ".", "~")):
        raise UsageError(
            f"spotlight.model is {model}, and there is no such folder. "
            "Give a model's folder, or its name on the Hugging Face hub."
        )
    return model


@lru_cache(maxsize=1)  # a judge is made for each step, and a model takes long to load
def _loaded(settings: SpotlightSettings) -> Scorer:
    try:
        from scate.supervisor.python.requirements.spotlight_scorer import ModelScorer
    except (ImportError, OSError) as error:
        raise ScateError(f"torch or transformers does not import: {error}. {INSTALL}") from None
    return ModelScorer(settings)
