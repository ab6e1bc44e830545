"""The ids that tie tests to a docstring's requirements mean nothing to a maintainer.

So they are taken out of the delivered tests, and remembered in their stead. A spec's ids stay,
since whoever gives one wants to trace it.
"""

import re
from collections.abc import Sequence

from scate.supervisor.model.job import Job
from scate.supervisor.model.results import file_of, function_of
from scate.supervisor.python.edit.outline import PytestOutline
from scate.supervisor.python.requirements.judge import JudgeCache, recall_tags, tags_key
from scate.supervisor.python.source import Edit, decode, encode, parse
from scate.supervisor.settings.home import scate_home
from scate.supervisor.workspace.copy import Files

_TAGGED = re.compile(
    r"""r?["']+\s*(?P<tag>(?P<id>r[0-9a-f]{7}): +)(?P<word>[a-z]+(?= )|(?=\w|`))"""
)


def remove_tags(jobs: Sequence[Job], files: Files) -> dict[str, bytes]:
    files = dict(files)
    for job in jobs:
        own = {e.requirement.id for e in job.requirements if e.requirement.path == job.target.path}
        functions, tags = set(map(function_of, job.own.tests)), {}
        for path in files.keys() & map(file_of, functions) if own else ():
            if not (source := parse(decode(files[path]))):
                continue
            edits = []
            for name, test in PytestOutline(source.tree).tests().items():
                found = _TAGGED.match(source.text, source.start(test.body[0]))
                if found and found["id"] in own and f"{path}::{name}" in functions:
                    edits.append(Edit(found.start("tag"), found.end(), found["word"].capitalize()))
                    tags[f"{path}::{name}"] = found["id"]
            files[path] = encode(source.edit(edits), like=files[path])
        if tags:
            path = job.target.path
            JudgeCache(scate_home()).put(tags_key(path), recall_tags(path) | tags)
    return files
