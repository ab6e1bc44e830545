"""Ask an agent for bugs with a plain prompt, one module at a time.

python benchmarks/real_bugs/plain.py OUT --agent-cmd CMD [PACKAGE...]
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

from subjects import Subject, load_subjects, write_pytest_command

PROMPT = """\
Find bugs in {module}. For each, write a pytest test that asserts the right behaviour, and mark it
`@pytest.mark.xfail(strict=True, reason="what is wrong")`. Put the tests in {file}.
Do not change the source. Run tests with: {pytest}
"""


def hunt(subject: Subject, folder: Path, agent: str) -> None:
    root, seconds = subject.check_out(folder / "plain"), 0.0
    pytest = write_pytest_command(subject.fetch(subject.buggy).python, root)
    for module in subject.modules:
        name = module.removesuffix(".py").replace("/", "_")
        prompt = PROMPT.format(module=module, file=f"found/test_{name}.py", pytest=pytest)
        began = time.monotonic()
        subprocess.run(agent, shell=True, cwd=root, input=prompt, text=True, check=True)
        seconds += time.monotonic() - began
    (folder / "plain.json").write_text(json.dumps({"seconds": seconds}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("packages", nargs="*")
    parser.add_argument("--agent-cmd", required=True)
    given = parser.parse_intermixed_args()
    for each in load_subjects(given.packages):
        hunt(each, given.out.absolute() / each.name, given.agent_cmd)
