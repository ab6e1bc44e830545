"""The hash seeds turn round the small sets that a test may have pinned."""

import ast
import random
import subprocess
import sys

from scate.supervisor.python.portability.seeds import Hasher, choose_hash_seeds


def evaluate(expression, seed, python=sys.executable):
    argv = [python, "-S", "-c", f"print(ascii({expression}))"]
    return ast.literal_eval(
        subprocess.check_output(argv, env={"PYTHONHASHSEED": str(seed)}).decode()
    )


def test_hashes_are_those_of_the_interpreter():
    values = ["", "a", "8 bytes.", "é" * 23, "λx", "a😀", b"\0\xff", ("a", 1), (("a",), "b"), 7]
    seeds = [0, 1, 2**32 - 1]
    hasher = Hasher(seeds, sys.version_info[:2])
    real = [evaluate(f"list(map(hash, {values!a}))", seed) for seed in seeds]
    assert list(map(hasher.hash, values)) == [list(each) for each in zip(*real, strict=True)]


def test_each_of_many_pairs_is_seen_in_both_orders():
    """Blind seeds would miss one of these 40 pairs in 12 tries out of 13."""
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefgh", k=6)) for _ in range(80)]
    pairs = [[a, b] for a, b in zip(words[:30], words[30:60], strict=True)]
    pairs += [[(a, 1), (b, 2)] for a, b in zip(words[60:70], words[70:], strict=True)]
    text = "\n".join(f"assert unique({pair}) == {pair}" for pair in pairs)

    seeds = choose_hash_seeds(ast.walk(ast.parse(text)), sys.version_info[:2], 4)

    firsts = [evaluate(f"[list(set(pair))[0] for pair in {pairs}]", seed) for seed in (0, *seeds)]
    assert [len(set(each)) for each in zip(*firsts, strict=True)] == [2] * len(pairs)
