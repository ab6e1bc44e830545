"""Targets that wrote to the same files, with the result run by plain pytest."""

import multiprocessing
import os
import sys
import textwrap
from contextlib import redirect_stdout

import pytest

from scate.supervisor.drivers.campaign.merge import MergeBase, merge_jobs
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.job import Job
from scate.supervisor.model.observation import figures_of
from scate.supervisor.model.results import CaseResult, CaseStatus
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.model.work import Work
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.project import find_project
from support.projects import repository, write

OLD = """\
import math


class TestOld:
    def test_old(self):
        assert math.pi > 3
"""


def job(files, *tests):
    coverage, content = (
        FileCoverage((), ()),
        {p: textwrap.dedent(t).encode() for p, t in files.items()},
    )
    work = Work(content, {test: CaseResult(test, CaseStatus.PASSED) for test in tests})
    return Job(TargetSpec("any.py"), "", figures_of(coverage), coverage, (), own=work)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = repository(tmp_path_factory.mktemp("project"), {"tests/test_old.py": OLD, "any.py": ""})
    return find_project(root, [], Settings(python=sys.executable), root / "home")


def run_pytest(root):
    """Return what it says. A fork spares it its start."""

    def child():
        os.chdir(root)
        with open("said", "w") as said, redirect_stdout(said):
            pytest.main(["-qrp", "--capture=no"])

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    return (root / "said").read_text()


@pytest.fixture
def merge(project, tmp_path):
    """Also checks that pytest passes exactly the tests that the merged jobs claim."""

    def run(*jobs, lost=()):
        chained, losses = merge_jobs(
            MergeBase(project, {"tests/test_old.py": OLD.encode()}.get), jobs
        )
        assert losses.get("any.py", []) == list(lost)
        work = chained[-1].work
        said = run_pytest(write(tmp_path, {"tests/test_old.py": OLD, **work.files}))
        passed = {line[7:] for line in said.splitlines() if line.startswith("PASSED ")}
        assert passed == {"tests/test_old.py::TestOld::test_old", *work.tests}, said
        assert len(work.tests) == sum(len(each.own.tests) for each in jobs)
        return {path: content.decode() for path, content in work.files.items()}

    return run


def with_fixtures(name, value):
    conftest = f"""\
        import pytest

        LIMIT = {value}

        @pytest.fixture
        def empty():
            return []

        @pytest.fixture
        def client():
            return LIMIT

        @pytest.fixture(name="wrapped")
        def make_wrapped(client):
            return [client]
        """
    test = f"""\
        import pytest

        def double(client):
            return 2 * client

        @pytest.mark.usefixtures("client")
        def test_it(request, client, wrapped, empty):
            assert (double(client=client), wrapped, empty) == ({2 * value}, [{value}], [])
            assert request.getfixturevalue("client") == {value}

        @pytest.mark.parametrize("client", [0])
        def test_own(client):
            assert client == 0
        """
    file = f"tests/test_{name}.py"
    return job(
        {"tests/conftest.py": conftest, file: test}, f"{file}::test_it", f"{file}::test_own[0]"
    )


def test_fixtures_of_one_name_are_shared_if_they_are_the_same_and_else_renamed(merge):
    files = merge(with_fixtures("a", 1), with_fixtures("b", 2), with_fixtures("c", 3))
    assert files["tests/conftest.py"].count("def empty") == 1
    assert files["tests/conftest.py"].count("def client") == 3


def test_additions_to_an_existing_test_file_keep_their_own_names_and_imports(merge):
    def adding(module, value):
        added = f"""
    def value(self):
        return {value}

    def test_new(self):
        assert self.value() == {value}


from {module} import sqrt


class TestMore:
    def setup_method(self):
        self.root = sqrt(4)

    def test_{module}(self):
        assert type(self.root) is {value}


def test_same():
    assert sqrt.__module__ == "{module}"
"""
        names = ("TestOld::test_new", f"TestMore::test_{module}", "test_same")
        return job({"tests/test_old.py": OLD + added}, *(f"tests/test_old.py::{n}" for n in names))

    assert merge(adding("math", "float"), adding("cmath", "complex")).keys() == {
        "tests/test_old.py"
    }


def test_new_test_modules_helpers_and_data_of_one_name_stay_apart(merge):
    def writing(word, folder):
        test = f"""\
            import pathlib
            import helpers
            from helpers import word

            def test_it():
                text = pathlib.Path("tests/data.txt").read_text()
                assert text == word() == helpers.word() == "{word}"
            """
        files = {"tests/data.txt": word, "tests/helpers.py": f"def word():\n    return '{word}'\n"}
        return job({**files, f"{folder}/test_util.py": test}, f"{folder}/test_util.py::test_it")

    files = merge(writing("a", "tests"), writing("b", "tests"), writing("c", "tests/unit"))
    assert {"tests/test_util_2.py", "tests/unit/test_util_3.py", "tests/data_3.txt"} <= files.keys()


def test_a_fixture_that_would_reach_another_targets_tests_is_named_as_lost(merge):
    plain = "import pytest\n\n@pytest.fixture\ndef one():\n    return 1\n"
    sweeping = "import pytest\n\n@pytest.fixture(autouse=True)\ndef tidy():\n    yield\n"
    jobs = [job({"tests/conftest.py": text}) for text in (plain, sweeping)]
    assert "tidy" not in merge(*jobs, lost=["tests/conftest.py::tidy"])["tests/conftest.py"]


def test_a_dotted_import_survives_the_renaming_of_its_package(merge):
    first = "from os import path as xml\n\ndef test_a():\n    assert xml.sep\n"
    second = "import xml.dom\n\ndef test_b():\n    assert xml.dom.Node\n"
    file = "tests/test_old.py"
    jobs = [
        job({file: f"{OLD}\n{t}"}, f"{file}::test_{n}") for n, t in (("a", first), ("b", second))
    ]
    assert "xml_2.dom.Node" in merge(*jobs)[file]
