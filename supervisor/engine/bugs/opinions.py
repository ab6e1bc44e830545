"""Asking for second opinions and trial fixes, and reading the answers."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic_core import PydanticUseDefault

from scate.supervisor.arms.change import describe_change
from scate.supervisor.arms.instruction import render_question
from scate.supervisor.model.bugs import (
    TOP_MARK,
    VERDICTS,
    BugVerdict,
    Claim,
    Intent,
    KnownBug,
    Opinion,
    Replacement,
    describe_failure,
)
from scate.supervisor.model.job import Job
from scate.supervisor.model.questions import find_json_objects
from scate.supervisor.model.quoting import block, clip, code, some
from scate.supervisor.python.excerpt import excerpt_test, write_excerpt
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.source import decode
from scate.supervisor.workspace.quotations import find_quotation
from scate.supervisor.workspace.workspace import Workspace

OPENING = "Review claims of bugs"
"""How the question begins, by which the store finds what such questions cost."""
MOST_KNOWN = 30
CHANGE_SIZE = 30_000
LIKELY_UNDONE = 50
"""A side effect that its author would more likely keep than undo is only `unclear`."""


def _or_default(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """A part that cannot be read counts as low or absent, and does not cost the verdict."""
    try:
        return validate([value] if isinstance(value, dict) else value)
    except ValidationError:
        raise PydanticUseDefault from None


Mark = Annotated[int, Field(ge=0, le=TOP_MARK), WrapValidator(_or_default)]
Chance = Annotated[float, Field(ge=0, le=100), WrapValidator(_or_default)]
Text = Annotated[str, BeforeValidator(lambda value: clip(str(value or "").strip(), 600))]
Code = Annotated[str, Field(max_length=20_000), WrapValidator(_or_default)]
Lowered = BeforeValidator(lambda word: str(word).lower())
Replacements = Annotated[tuple[Replacement, ...], WrapValidator(_or_default)]


class FixAnswer(BaseModel):
    claim: int
    fix: Replacements = ()


class MarkedAnswer(FixAnswer):
    input: Mark = 1
    basis: Mark = 1
    harm: Mark = 1
    accepted: Chance = 25
    why: Text = ""
    expected: Text = ""
    quotation: Text = ""
    same_as: Text = ""
    fresh: bool = False


class ReviewAnswer(MarkedAnswer):
    verdict: Annotated[Literal["confirmed", "doubted", "refuted"], Lowered]


class ChangeAnswer(MarkedAnswer):
    accepted: Chance = LIKELY_UNDONE
    verdict: Annotated[Literal["unintended", "unclear", "intended", "harmless"], Lowered]
    test: Code = ""


A = TypeVar("A", bound=FixAnswer)


def write_review(
    observer: Observer,
    job: Job,
    claims: Sequence[Claim],
    known: Sequence[KnownBug],
    *,
    is_step: bool,
) -> str:
    listed = {each.id: code(each.reason, 200) for each in known if each.is_near}
    values = {
        "target": code(job.target.label, 300),
        "claims": [_describe_claim(job, claim) for claim in claims],
        "known": dict(list(listed.items())[:MOST_KNOWN]),
        "is_step": is_step,
    }
    if claims[0].is_change and (change := observer.survey.change):
        values["change"] = describe_change(change, job.target.path, CHANGE_SIZE)
        return render_question("review_changes.j2", values, observer.settings.templates)
    return render_question("review_bugs.j2", values, observer.settings.templates)


def write_mending(observer: Observer, job: Job, claims: Sequence[Claim]) -> str:
    def describe(claim: Claim) -> dict[str, object]:
        fix = claim.fix
        broken = fix and f"it breaks {some([code(test, 160) for test in fix.breaks], 5)}"
        edits = [
            {"path": code(e.path), "old": block(e.old, "python"), "new": block(e.new, "python")}
            for e in (fix.edits if fix else ())
        ]
        problem = (code(fix.problem, 400) if fix.problem else broken) if fix else ""
        return _describe_claim(job, claim) | {"edits": edits, "problem": problem}

    values = {"target": code(job.target.label, 300), "claims": [*map(describe, claims)]}
    return render_question("mend_fixes.j2", values, observer.settings.templates)


def read_answers(kind: type[A], reply: str) -> dict[int, A]:
    """Read each well-formed answer, by its claim's number."""
    answers = {}
    for entry in _list_entries(reply):
        try:
            answer = kind.model_validate(entry)
        except ValidationError:
            continue
        answers[answer.claim] = answer
    return answers


def read_review(claims: Sequence[Claim], reply: str) -> Mapping[int, ReviewAnswer | ChangeAnswer]:
    if claims[0].is_change:
        return read_answers(ChangeAnswer, reply)
    return read_answers(ReviewAnswer, reply)


def make_opinion(
    workspace: Workspace, answer: ReviewAnswer | ChangeAnswer, *, is_step: bool
) -> Opinion:
    """A quotation that is not in the project is dropped, and so is the top mark that it bought."""
    place = find_quotation(workspace, answer.quotation)
    is_misquoted = answer.quotation and not place
    if isinstance(answer, ChangeAnswer):
        is_bearable = answer.verdict == "unintended" and answer.accepted < LIKELY_UNDONE
        verdict = VERDICTS[Intent.UNCLEAR if is_bearable else Intent(answer.verdict)]
        new_test = answer.test
    else:
        verdict, new_test = BugVerdict(answer.verdict), ""
    return Opinion(
        verdict,
        answer.input,
        min(answer.basis, TOP_MARK // 2) if is_misquoted else answer.basis,
        answer.harm,
        answer.accepted / 100,
        answer.why,
        answer.expected,
        answer.quotation if place else "",
        place,
        is_finders=is_step and not answer.fresh,
        is_harmless=answer.verdict == "harmless",
        new_test=new_test if answer.verdict == "intended" else "",
    )


def list_edits(answer: FixAnswer) -> tuple[Replacement, ...]:
    return tuple(Replacement(os.path.normpath(e.path), e.old, e.new) for e in answer.fix)


def _list_entries(reply: str) -> Iterator[Any]:
    for found in find_json_objects(reply):
        entries = found["claims"] if isinstance(found.get("claims"), list) else [found]
        shared = {"fresh": found.get("fresh") is True}
        yield from (shared | entry for entry in entries if isinstance(entry, dict))


def _describe_claim(job: Job, claim: Claim) -> dict[str, object]:
    """Show the test and its failure, and nothing of the finder's argument."""
    path, _, name = claim.test.partition("::")
    excerpt = excerpt_test(decode(job.own.files.get(path)), name)
    source = write_excerpt(excerpt).replace(name.split("::")[-1], "test_it") if excerpt else ""
    failures = (describe_failure(each) for each in job.own.bugs.values() if claim.has_case(each))
    failure = "\n".join(list(dict.fromkeys(failures))[:3])
    return {"test": block(source, "python", 3000), "failure": block(failure, size=700)}
