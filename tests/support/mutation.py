"""Judging the mutants of a tiny project's `lib.py`."""

from scate.supervisor.model.results import CaseStatus
from scate.supervisor.python.mutation.generate import draw_sample
from scate.supervisor.python.mutation.tester import MutationTester
from support.projects import target_in, whole_suite, workspace_of, write


class Lab:
    def __init__(self, folder, files, workers=1, **settings):
        self.workspace = workspace_of(write(folder / "project", files), **settings)
        self.root = self.workspace.copy.root
        self.cache = folder / "verdicts"
        self.target = target_in(self.workspace, "lib.py")
        self.tester = MutationTester(self.workspace.launcher, self.cache, workers)
        self.mutants = draw_sample(self.target, seed=0, limit=1000, hidden_share=0).mutants
        self.measure()

    def measure(self):
        run = whole_suite(self.workspace, "lib.py")
        self.coverage = run.coverage["lib.py"]
        self.tests = {
            id: each for id, each in run.results.items() if each.status is CaseStatus.PASSED
        }
        assert self.tests, run

    def judge(self, *afters):
        """Judgements by the mutated line, for the mutants named by it, or else for all."""
        chosen = [each for each in self.mutants if not afters or each.after.strip() in afters]
        assert {each.after.strip() for each in chosen} >= set(afters)
        self.tried = 0
        judgements = self.tester.judge(self.target, chosen, self.coverage, self.tests, self._count)
        return {each.mutant.after.strip(): each for each in judgements}

    def verdicts(self, *afters):
        """For each mutated line, the name of its killer, or else its fate."""
        return {
            after: each.killer.partition("::")[2]
            if each.fate == "killed" and each.killer
            else each.fate
            for after, each in self.judge(*afters).items()
        }

    def expect(self, verdicts):
        assert self.verdicts(*verdicts) == verdicts

    def _count(self, done, total):
        assert 0 < done <= total
        self.tried = done
