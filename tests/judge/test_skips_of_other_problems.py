"""A file that answers several problems may import a package that only one of them permits."""

import pytest

from grader import Grader
from tests.support import make_problem_text, write_file

CODE = """\
# %%
import gym
def first(): return {first_value}
# %%
import yaml
version = yaml.__version__
def second(): return 1
"""


@pytest.fixture(scope="module")
def bank_grader(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bank") / "problems"
    for name, packages in (("first", ["numpy"]), ("second", ["numpy", "yaml"])):
        keys = {"starter": f"def {name}(): ...", "reference": f"def {name}(): return 1", "cases": [{"args": {}}]}
        write_file(directory / f"{name}.yaml", make_problem_text(function=name, imports=packages, **keys))
    with Grader(directory) as grader:
        yield grader


@pytest.mark.parametrize(("first_value", "expected_cells"), [("1", [1]), ("2", [1]), ("version and 1", [1, 2, 2])])
def test_import_for_another_problem_is_listed_only_after_an_error(bank_grader, tmp_path, first_value, expected_cells):
    path = write_file(tmp_path / "homework.py", CODE.format(first_value=first_value))
    result, _ = bank_grader.grade_file(path, ["first", "second"], fix=False)
    assert [skip["cell"] for skip in result["skipped"]] == expected_cells
    assert len(result["cell_errors"]) == len(expected_cells)
