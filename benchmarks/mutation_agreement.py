"""Does every verdict agree with writing the mutant into a copy and running cold pytest?

    python benchmarks/mutation_agreement.py [cachetools] [schedule] [sqlparse]

It takes about half an hour of CPU time. Cold verdicts are kept beside the release, by the content
of the mutated file, so a second run checks a changed engine quickly.
"""

import os
import sys
from collections import Counter
from hashlib import sha256

from mutation_subjects import SUBJECTS, Bench, Subject, bench_for

from scate.adapters import process
from scate.supervisor.model.mutants import Fate
from scate.supervisor.python.mutation.tester import MutationTester

COLD_CPU_SECONDS = 10
COLD_PYTEST = f"""
import resource, sys, pytest
resource.setrlimit(resource.RLIMIT_CPU, ({COLD_CPU_SECONDS}, {COLD_CPU_SECONDS}))
sys.exit(pytest.main(sys.argv[1:]))
"""


def cold_verdict(subject: Subject, bench: Bench, text: str) -> str:
    kept = subject.release().root.parent / "cold" / sha256(text.encode()).hexdigest()
    if not kept.exists():
        file = bench.launcher.root / subject.path
        file.write_text(text)
        os.utime(file, (0, int(kept.name[:7], 16)))  # or a same-length edit reuses old bytecode
        args = (*bench.launcher.pytest_args, "-xq", "--tb=no", subject.tests)
        ended = process.run(bench.launcher.command("-c", COLD_PYTEST, *args), timeout=300)
        file.write_text(bench.target.text)
        kept.parent.mkdir(exist_ok=True)
        verdicts = {0: "survived", 1: "killed", 2: "killed", 4: "killed"}
        kept.write_text(verdicts.get(ended.status, "timed out"))
    return kept.read_text()


def disagreements(subject: Subject) -> int:
    with bench_for(subject) as bench:
        coverage, tests = bench.measure()
        tester = MutationTester(bench.launcher, bench.folder, os.cpu_count() or 1)
        judgements = tester.judge(bench.target, bench.mutants(), coverage, tests)
        assert cold_verdict(subject, bench, bench.target.text) == "survived"
        pairs: Counter[tuple[str, str]] = Counter()
        wrong = 0
        for each in judgements:
            cold = cold_verdict(subject, bench, each.mutant.applied_to(bench.target.text))
            pairs[each.fate.value, cold] += 1
            if each.fate is Fate.TIMED_OUT:
                continue  # limits differ, so these are only tallied
            if each.fate is Fate.ERROR or each.caught != (cold != "survived"):
                wrong += 1
                print(f"  {each.fate}, but cold {cold}: {each.mutant.line}: {each.mutant.after}")
    print(f"{subject.name}: {len(judgements)} mutants; timeouts aside, {wrong} disagree")
    for (ours, cold), count in pairs.most_common():
        print(f"  {count:4} {ours} here, {cold} cold", flush=True)
    return wrong


if __name__ == "__main__":
    sys.exit(sum(disagreements(SUBJECTS[name]) for name in sys.argv[1:] or SUBJECTS) > 0)
