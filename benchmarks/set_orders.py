"""How often the gates' five hash seeds all give one order to a set of two strings that a test pins.

    python benchmarks/set_orders.py

Each draft pins several such sets, of random words. The orders are asked of real interpreters.
"""

import ast
import random
import string
import subprocess
import sys

from scate.supervisor.python.portability.seeds import choose_hash_seeds

PINS = 1200


def list_firsts(pairs: list[list[str]], seed: int) -> list[str]:
    argv = [sys.executable, "-S", "-c", f"print(*(list(set(pair))[0] for pair in {pairs}))"]
    return subprocess.check_output(argv, env={"PYTHONHASHSEED": str(seed)}, text=True).split()


def count_missed(pairs: list[list[str]], seeds: list[int]) -> int:
    orders = zip(*(list_firsts(pairs, seed) for seed in (0, *seeds)), strict=True)
    return sum(len(set(each)) == 1 for each in orders)


def main() -> None:
    def draw_word() -> str:
        return "".join(random.choices(string.ascii_lowercase, k=random.randint(4, 12)))

    for size in (20, 100, 400):
        chosen = blind = 0
        for _ in range(PINS // size):
            pairs = [[draw_word(), draw_word()] for _ in range(size)]
            tree = ast.parse("\n".join(f"assert unique({pair}) == {pair}" for pair in pairs))
            chosen += count_missed(
                pairs, choose_hash_seeds(ast.walk(tree), sys.version_info[:2], 4)
            )
            blind += count_missed(pairs, random.sample(range(1, 2**32), 4))
        print(f"{size} in a draft: {chosen} of {PINS} missed, and {blind} with blind seeds")


if __name__ == "__main__":
    main()
