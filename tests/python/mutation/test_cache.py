import os

from scate.supervisor.python.mutation import cache
from scate.supervisor.python.mutation.cache import MutantCache
from support.mutation import Lab
from support.projects import write

FILES = {
    "lib.py": "from other import ONE\ndef add(a, b):\n    return a + b\n",
    "other.py": "ONE = 1",
    "test_lib.py": "import lib\ndef test_zero(): assert lib.add(lib.ONE, 0)\n",
}
AT_FIRST = {"return a - b": "survived", "return None": "test_zero"}


def test_only_what_a_change_could_affect_is_tried_again(tmp_path):
    lab = Lab(tmp_path, FILES)
    assert (lab.verdicts(), lab.tried) == (AT_FIRST, 2)
    assert (lab.verdicts(), lab.tried) == (AT_FIRST, 0)

    more = "import operator\ndef test_two(): assert lib.add(1, 2) == operator.add(1, 2)\n"
    write(lab.root, {"test_lib.py": FILES["test_lib.py"] + more})
    lab.measure()
    assert (lab.verdicts(), lab.tried) == (AT_FIRST | {"return a - b": "test_two"}, 1)

    write(lab.root, {"test_lib.py": FILES["test_lib.py"].replace("assert ", "")})
    lab.measure()
    assert set(lab.verdicts().values()) == {"survived"}


def test_a_copy_elsewhere_shares_verdicts_unless_its_source_differs(tmp_path):
    Lab(tmp_path, FILES).judge()
    twin = Lab(tmp_path, FILES)
    assert (twin.verdicts(), twin.tried) == (AT_FIRST, 0)
    write(twin.root, {"other.py": "ONE = 22"})
    assert (twin.verdicts(), twin.tried) == (AT_FIRST, 2)


def test_a_damaged_file_is_an_empty_cache(tmp_path):
    (tmp_path / "scope").write_text('{"tests": [')
    assert MutantCache(tmp_path / "scope", {"test": "key"}).list_untried("mutant") == {"test"}


def test_the_files_longest_unused_are_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_FILES", 2)
    for age, name in enumerate("abc"):
        MutantCache(tmp_path / name, {}).save()
        os.utime(tmp_path / name, (age, age))
    assert sorted(os.listdir(tmp_path)) == ["b", "c"]
