"""A published copy has nothing that only hidden tests use. In these files, all such text contains `secret`."""

import json
from base64 import b64decode

import pytest

from grader import Grader
from grader.problems.published import redact_answer_key
from grader.utils.errors import GraderError, ProblemError
from tests.suites.support import REFERENCE, get_statuses, write_bank
from tests.support import run_cli

FILES = {
    "tests/conftest.py": """
        import pytest

        SECRET_SCALE = 77001

        @pytest.fixture
        def rewards():
            return [1, 1]

        @pytest.fixture
        def secret_rewards(rewards):
            return [SECRET_SCALE * reward for reward in rewards]

        @pytest.fixture
        def total():
            return "secret, though a visible test has a parameter with this name"

        @pytest.fixture
        def secret_of_another_problem():
            return 77002
    """,
    "tests/helpers.py": """
        from pathlib import Path

        DATA = Path(__file__).parent / "data"
        SECRET_TABLE = {}
        for index in range(2):
            SECRET_TABLE[index] = 77003

        def read_rewards(number):
            return [int(word) for word in (DATA / f"rewards{number}.txt").read_text().split()]

        def secret_total(rewards):
            return sum(rewards)
    """,
    "tests/secret_oracle.py": "def last(rewards):\n    return rewards[-1]\n",
    "tests/data/rewards1.txt": "1 2",
    "tests/data/gamma.txt": "1",
    "extra/gamma.txt": "secret",
    "tests/data/rewards2.txt": "77004 5",
    "tests/test_returns.py": """
        import unittest

        import pytest
        import helpers, secret_oracle
        from helpers import (
            SECRET_TABLE,
            read_rewards,
        )
        from returns import discount

        hidden = pytest.mark.hidden
        expected = ["secret"]; GAMMA = int((helpers.DATA / "gamma.txt").read_text())

        # The secret case checks that é is harmless.
        @pytest.mark.hidden
        def test_secret(secret_rewards):
            assert discount(secret_rewards, GAMMA)[0] == helpers.secret_total(secret_rewards)
            assert discount([SECRET_TABLE[0]], 0)[-1] == secret_oracle.last([77003])
            assert expected

        def test_fixture(rewards):
            expected = [2, 1]
            assert discount(rewards, GAMMA) == expected

        @pytest.mark.parametrize("rewards, total", [
            ([1], 1),
            pytest.param(
                [77005], 77005, marks=[hidden, pytest.mark.weight(2)]
            ),  # secret
            ([1, 2], 3),
        ])
        def test_rows(rewards, total):
            assert discount(rewards, 1)[0] == total

        @pytest.mark.parametrize("number", [1, pytest.param(2, marks=hidden)], ids=["small", "secret"])
        def test_file(number):
            assert discount(read_rewards(number), 0) == read_rewards(number)

        class TestMixed(unittest.TestCase):
            secret_gamma = 0

            def setUp(self):
                self.rewards = [4]
                self.secret_rewards = [77006]

            @hidden
            def test_secret_method(self):
                self.assertEqual(discount(self.secret_rewards, self.secret_gamma), [77006])

            def test_method(self):
                self.assertEqual(discount(self.rewards, 1), [4])

        class Base:
            def test_length(self):
                assert len(discount(self.rewards, 1)) == len(self.rewards)

        class TestShort(Base):
            rewards = [1]

        @pytest.mark.hidden
        class TestSecretLong(Base):
            rewards = [77007] * 9

        if __name__ == "__main__":
            test_secret([77008])
    """,
    "tests/test_secret_module.py": """
        import pytest
        from returns import discount
        pytestmark = pytest.mark.hidden

        def test_marked_module():
            assert discount([77009], 1) == [77009]
    """,
    "extra/test_secret_entry.py": "from returns import discount\ndef test_entry(): assert discount([77010], 1)\n",
}
VISIBLE_NAMES = [
    "test_fixture",
    "test_rows[rewards0-1]",
    "test_rows[rewards2-3]",
    "test_file[small]",
    "TestMixed::test_method",
    "TestShort::test_length",
]


@pytest.fixture(scope="module")
def bank(tmp_path_factory, isolated_home):
    return write_bank(tmp_path_factory.mktemp("separation"), FILES, tests=["tests", {"path": "extra", "hidden": True}])


@pytest.fixture(scope="module")
def published(bank):
    process = run_cli("publish", "--problems", bank, "--out", bank.parent / "published")
    assert process.returncode == 0, process.stderr
    return bank.parent / "published"


@pytest.fixture(scope="module")
def visible_files(published):
    files = json.loads((published / "returns.key.json").read_text())["shown_tests"]["files"]
    return {path: b64decode(content).decode() for path, content in files.items()}


def test_published_copy_has_nothing_that_only_hidden_tests_use(published, visible_files):
    assert visible_files.keys() == {
        "tests/conftest.py",
        "tests/helpers.py",
        "tests/test_returns.py",
        "tests/data/gamma.txt",
        "tests/data/rewards1.txt",
    }
    answer_key = json.loads((published / "returns.key.json").read_text())
    assert "hidden_tests" not in answer_key
    for text in (*visible_files.values(), repr(answer_key["shown_tests"]["tests"]), repr(answer_key["lesson"])):
        assert "secret" not in text.lower()
        assert "770" not in text


def test_visible_source_keeps_its_line_numbers(bank, visible_files):
    original_lines = (bank / "tests/test_returns.py").read_text(encoding="utf-8").split("\n")
    visible_lines = visible_files["tests/test_returns.py"].split("\n")
    assert len(visible_lines) == len(original_lines)
    assertions = [(index, line) for index, line in enumerate(visible_lines) if "assert" in line]
    assert len(assertions) == 5
    assert all(original_lines[index] == line for index, line in assertions)


def test_published_copy_runs_only_the_visible_tests(bank, published):
    with Grader(published) as grader:
        practice_result = grader.grade_source(REFERENCE, "returns")
    with Grader(bank) as grader:
        result = grader.grade_source(REFERENCE, "returns")
    assert get_statuses(practice_result) == dict.fromkeys(VISIBLE_NAMES, "passed")
    assert practice_result["practice"]
    assert list(get_statuses(result)) == VISIBLE_NAMES + [f"hidden {number}" for number in range(1, 8)]
    assert result["passed"]
    assert "practice" not in result


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (
            "ROWS = [pytest.param(n, marks=pytest.mark.hidden if n > 1 else ()) for n in (1, 2)]\n"
            "@pytest.mark.parametrize('n', ROWS)\ndef test_rows(n): assert discount([n], 1) == [n]\n",
            "test_returns.py::test_rows[2] would remain in the published source",
        ),
        (
            "@pytest.mark.hidden\ndef test_secret(): assert discount([7], 1) == [7]\ndef test_all(): test_secret()\n",
            "test_returns.py::test_secret would remain in the published source",
        ),
    ],
    ids=["computed mark", "called by a visible test"],
)
def test_inseparable_hidden_tests_make_the_problem_invalid(tmp_path, code, cause):
    files = {"test_returns.py": f"import pytest\nfrom returns import discount\n{code}"}
    with Grader(write_bank(tmp_path, files, tests=["test_returns.py"])) as grader, pytest.raises(ProblemError) as error:
        grader.get_answer_key("returns")
    assert f"cannot be separated from the visible ones: {cause}" in str(error.value)


def test_visible_tests_that_import_the_reference_are_not_published(tmp_path):
    test = "import oracle, returns\ndef test_same(): assert returns.discount([1], 1) == oracle.discount([1], 1)\n"
    bank = write_bank(tmp_path, {"oracle.py": REFERENCE, "test_returns.py": test}, tests=["test_returns.py"])
    with Grader(bank) as grader, pytest.raises(GraderError, match=r"oracle\.py, which has code of the reference"):
        redact_answer_key(grader.get_answer_key("returns"))
