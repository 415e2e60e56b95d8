"""Input that exceeds a documented limit is rejected with that limit, using bounded memory and CPU time."""

import pytest

from tests.sandbox.kernels import linux_only
from tests.support import CORRECT_GAE, RUNNING_MEAN, make_zip, run_cli, write_file

pytestmark = linux_only

SPARSE_GIGABYTE = None  # Makes `write_content` create a sparse file of 1 GB.
GENERATED_CASES_TEMPLATE = "  - generate: {{count: {}, args: {{xs: {{shape: [{}], choice: [1]}}}}}}\n"
RESOURCE_LIMITS_CODE = """\
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
"""


def write_content(path, content):
    with write_file(path, content or b"").open("ab") as file:
        if content is SPARSE_GIGABYTE:
            file.truncate(2**30)
    return path


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("gae.py", SPARSE_GIGABYTE, "limit of 1 MB"),
        ("gae.ipynb", SPARSE_GIGABYTE, "limit of 32 MB"),
        ("work.zip", SPARSE_GIGABYTE, "limit of 64 MB"),
        ("work.zip", b"PK\1\2" * 10**6, "more than 50,000 entries"),
        ("work.zip", make_zip({f"{number}.py": "" for number in range(1100)}), "limit of 1,000 files"),
    ],
    ids=["file", "notebook", "zip", "entries", "files"],
)
def test_oversized_submission_is_rejected_without_affecting_others(tmp_path, name, content, expected_message):
    write_file(tmp_path / "ada" / "gae.py", CORRECT_GAE)
    write_content(tmp_path / "bob" / name, content)
    output = " ".join(run_cli("grade", tmp_path, setup_code=RESOURCE_LIMITS_CODE).stdout.split())
    assert expected_message in output
    assert "✓ ada" in output


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (SPARSE_GIGABYTE, "limit of 8 MB"),
        (RUNNING_MEAN + GENERATED_CASES_TEMPLATE.format(10_000, 1), "more than 10,000 cases"),
        (RUNNING_MEAN + GENERATED_CASES_TEMPLATE.format(1, "99999, 99999"), "more than 2,000,000 elements"),
        (RUNNING_MEAN + GENERATED_CASES_TEMPLATE.format(9000, 2_000_000), "more than 10,000,000 elements"),
        (RUNNING_MEAN.replace("return np.cumsum(xs) /", "return np.zeros(10**7) #"), "an oversized ndarray"),
    ],
    ids=["file", "cases", "argument", "all cases", "result"],
)
def test_oversized_problem_is_rejected(spawned_zygotes, tmp_path, content, expected_message):
    """The author's code runs in the sandbox, and only a spawned zygote inherits the resource limits."""
    write_content(tmp_path / "p.yaml", content)
    process = run_cli("show", "p", "--problems", tmp_path, setup_code=RESOURCE_LIMITS_CODE)
    assert (process.returncode, expected_message in process.stderr) == (2, True), process.stderr
