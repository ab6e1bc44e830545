"""Drafts for the shop, put through the gates."""

import subprocess
import textwrap

from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.paths import read_draft
from scate.supervisor.gates.verify import verify
from scate.supervisor.python.baseline import measure_baseline
from support.projects import workspace_of, write
from support.shop import CART, IMPORTS, MEMBER, NEW

SOUND = f"{NEW}::test_member"


def context_for(root, **settings):
    workspace = workspace_of(root, **settings)
    baseline = measure_baseline(workspace, [CART])
    return GateContext(workspace, baseline, {CART: (range(99),)}, "shop.cart")


def judge(context, files, shell=":"):
    """What stands, and the reasons for the rest."""
    copy = context.workspace.copy
    write(copy.root, files)
    subprocess.run(shell, shell=True, cwd=copy.root, check=True)
    draft, refused = read_draft(context, copy.root, copy.list_strays({}))
    verdict = verify(context, draft)
    return verdict.work, {each.what: each.reason for each in (*refused, *verdict.rejected)}


def beside_a_sound_test(text):
    return {NEW: IMPORTS + MEMBER + textwrap.dedent(text)}


def names(ids):
    return {each.removeprefix(f"{NEW}::") for each in ids}
