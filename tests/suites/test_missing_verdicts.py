"""A test that fails for lack of a withheld file, or of a refused attribute, gives no verdict."""

import pytest

from grader import Grader, GraderError, check
from tests.suites.support import REFERENCE, write_bank
from tests.support import run_cli, write_file

# The reference returns a list, and never makes these tests read the files for other types.
DATA_TESTS = """
    from pathlib import Path
    from returns import discount
    DATA = Path(__file__).parent / "data"

    def test_forms():
        returns = discount([1, 2], 1)
        name = type(returns).__name__
        if name == "tuple":
            assert str(returns) == (DATA / f"{name}.out").read_text()
        elif name == "set":
            assert not (DATA / f"{name}.rejected").exists()
        elif name == "bytes":
            assert len(list(DATA.iterdir())) > 2
        else:
            assert any(str(returns) == path.read_text() for path in sorted(DATA.glob("listed/*")))
"""
DATA = {"tuple.out": "(3, 2)", "set.rejected": "", "listed/1": "[3, 2]", "listed/2": "[3.0, 2.0]", "secret/a": "31337"}
OBJECT_TESTS = """
    import pytest
    from xml.etree.ElementTree import fromstring
    from returns import discount

    def test_visible():
        assert discount(fromstring("<a><b/></a>"), 0) == 1

    @pytest.mark.hidden
    def test_hidden():
        assert discount(fromstring("<a><b/></a>"), 1) == 1
"""


@pytest.fixture(scope="module")
def bank(tmp_path_factory, isolated_home):
    directory = tmp_path_factory.mktemp("withheld")
    files = {"tests/test_data.py": DATA_TESTS} | {f"tests/data/{path}": text for path, text in DATA.items()}
    write_bank(directory, files, tests=["tests/test_data.py"])
    keys = {"module": "returns", "reference": "def discount(node, gamma): return len(node.findall('b'))"}
    return write_bank(directory, {"test_objects.py": OBJECT_TESTS}, "objects", tests=["test_objects.py"], **keys)


@pytest.fixture(scope="module")
def grader(bank):
    with Grader(bank) as instance:
        yield instance


@pytest.mark.parametrize(
    ("result", "path"),
    [("(3, 2)", "tuple.out"), ("{3}", "set.rejected"), ("b''", ""), ("[3.0, 2.0]", "listed/2")],
)
def test_solution_that_makes_a_test_need_a_withheld_file(grader, result, path):
    with pytest.raises(GraderError, match=f"test_forms needs `tests/data/{path}`"):
        grader.grade_source(f"def discount(rewards, gamma): return {result}", "returns")


def test_other_solutions_get_a_verdict(grader):
    assert grader.grade_source(REFERENCE.replace("    return ", "    print()\n    return "), "returns")["passed"]
    assert grader.grade_source("def discount(rewards, gamma): 1 / 0", "returns", fix=False)["score"] == 0


def test_published_copy_names_only_listed_files_and_still_refuses(bank, tmp_path):
    assert run_cli("publish", "--problems", bank, "--out", tmp_path / "copy").returncode == 0
    published = (tmp_path / "copy/returns.key.json").read_text()
    assert ("listed/2" in published, "secret" in published, "tuple.out" in published) == (True, False, False)
    write_file(tmp_path / "returns.py", "def discount(rewards, gamma): return 3, 2")
    process = run_cli("check", "returns.py", "--problem", "returns", "--problems", "copy", cwd=tmp_path)
    assert (process.returncode, "tuple.out" in process.stderr) == (2, True)

    def discount(rewards, gamma):
        return 3, 2

    with pytest.raises(GraderError, match=r"tuple\.out"):
        check("returns", problems=tmp_path / "copy")


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("len(list(node.iter('b')))", "`Element.iter` of an object from test_visible"),
        ("len(list(node.iter('b'))) if gamma else 1", "uses an attribute of a library's object from a hidden test"),
    ],
)
def test_solution_that_uses_another_method_than_the_reference(grader, expression, cause):
    with pytest.raises(GraderError, match=cause):
        grader.grade_source(f"def discount(node, gamma): return {expression}", "objects")


@pytest.mark.parametrize(("expression", "score"), [("node.missing()", 0), ("int(hasattr(node, 'iter') or 1)", 1)])
def test_missing_attribute_and_harmless_refusal_give_a_verdict(grader, expression, score):
    result = grader.grade_source(f"def discount(node, gamma): return {expression}", "objects", fix=False)
    assert result["score"] == score
