"""A target's requirements: its share of the spec files, and its docstrings."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from scate.supervisor.model.requirements import Requirement
from scate.supervisor.model.target import Target, TargetSpec
from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.requirements.docstrings import drop_repeats, read_docstrings
from scate.supervisor.python.requirements.spec import read_spec
from scate.supervisor.python.source import decode

# In backticks, called, or spelt as no English word is.
_CODE = re.compile(r"`([^`]+)`|\b([\w.]+)\(|\b(\w+[_.]\w[\w.]+|[A-Z]?[a-z]+[A-Z]\w*)")
_DEFINED = re.compile(r"(?m)^[ \t]*(?:async +)?(?:def|class) +(\w+)")


def gather_requirements(
    observer: Observer, spec: TargetSpec, targets: Sequence[TargetSpec]
) -> tuple[Requirement, ...]:
    """Gather a target's requirements. Each sentence of a spec goes to one of `targets`."""
    settings, target = observer.workspace.settings.requirements, observer.target(spec)
    found = list(_read_specs(observer, spec, targets)) if settings.spec else []
    found = drop_repeats([*found, *(read_docstrings(target) if settings.docstrings else ())])
    if target.is_change:
        found = _keep_touched(found, target)
    if target.excluded:
        definitions = Outline(target.tree, target.text).definitions
        aside = {each.name for each in definitions if each.span[0] in target.excluded}
        found = [each for each in found if each.function not in aside]
    if len(found) > settings.limit:
        left_out = {"target": spec.label, "past_requirements.limit": len(found) - settings.limit}
        observer.log.warning("leaving out requirements", **left_out)
    return tuple(found[: settings.limit])


def _keep_touched(requirements: Sequence[Requirement], target: Target) -> list[Requirement]:
    """Keep those of the edited functions, and what a spec says of no function in particular."""
    definitions = Outline(target.tree, target.text).definitions
    edited = {each.name for each in definitions if not each.is_class and target.touches(each.span)}
    is_new = target.change and not target.change.old_path
    return [
        each
        for each in requirements
        if is_new or each.function in edited or (not each.function and each.path != target.path)
    ]


@dataclass(frozen=True)
class _Vocabulary:
    defined: frozenset[str]
    words: frozenset[str]

    def fit(self, clues: Sequence[Sequence[str]], words: frozenset[str]) -> tuple[int, ...]:
        named = (len(self.defined.intersection(names)) for names in clues)
        return *named, len(self.words & words)


def _read_specs(
    observer: Observer, spec: TargetSpec, targets: Sequence[TargetSpec]
) -> Iterator[Requirement]:
    settings = observer.workspace.settings.requirements
    labels = (each.partition("::") for each in settings.shared_with)
    others = [TargetSpec(path, name or None) for path, _, name in labels]
    vocabularies = {e.label: _read_vocabulary(observer, e) for e in (*others, *targets, spec)}
    target, project = observer.target(spec), observer.workspace.project
    outline = Outline(target.tree, target.text)
    known = frozenset().union(*(each.defined for each in vocabularies.values()))
    for file in map(Path, settings.spec):
        is_inside = file.resolve().is_relative_to(project.checkout.top)
        path = os.path.relpath(file.resolve(), project.root) if is_inside else str(file.absolute())
        for each, clues in _find_clues(read_spec(file), known):
            words = _list_words(f"{each.heading} {each.text}")
            fits = {other: own.fit(clues, words) for other, own in vocabularies.items()}
            if max(fits, key=fits.__getitem__) == spec.label:
                yield replace(each, path=path, function=_find_subject(clues, outline, target))


def _find_clues(
    requirements: Sequence[Requirement], known: frozenset[str]
) -> Iterator[tuple[Requirement, list[list[str]]]]:
    """The names in it, those in its heading, and those last mentioned under that heading."""
    heading, earlier = "", list[str]()
    for each in requirements:
        spans = " ".join("".join(groups) for groups in _CODE.findall(each.text))
        own = [name for name in re.findall(r"\w+", spans) if name in known]
        earlier = own or (earlier if each.heading == heading else [])
        heading = each.heading
        yield each, [own, re.findall(r"\w+", heading), earlier]


def _find_subject(clues: Sequence[Sequence[str]], outline: Outline, target: Target) -> str | None:
    within = [each for each in outline.definitions if each.node.lineno in target.span]
    for names in clues:
        # Of `Cart.add`, the method is meant, and that of `Cart` if several classes have one.
        ranked = [
            (each.is_class, not {*each.name.split(".")} <= {*names}, names.index(each.node.name), n)
            for n, each in enumerate(within)
            if each.node.name in names and all(outer.is_class for outer in each.outwards())
        ]
        if ranked:
            return within[min(ranked)[-1]].name
    return target.name


def _read_vocabulary(observer: Observer, spec: TargetSpec) -> _Vocabulary:
    """Collect a target's names and words, without parsing: each target asks for every other's."""
    text = decode(observer.workspace.copy.read(spec.path))
    span = observer.span(spec) if text else range(0)
    text = "\n".join(text.split("\n")[max(span.start - 1, 0) : span.stop - 1])
    defined = frozenset([*_DEFINED.findall(text), Path(spec.path).stem])
    return _Vocabulary(defined, _list_words(text))


def _list_words(text: str) -> frozenset[str]:
    return frozenset(word.lower().rstrip("s") for word in re.findall(r"[A-Za-z][a-z]{3,}", text))
