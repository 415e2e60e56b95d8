import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest

from grader import Grader, GraderError
from tests.sandbox.kernels import linux_only
from tests.support import CORRECT_GAE, INCORRECT_GAE


def test_result_records_seed_hashes_and_versions():
    with Grader(seed=7) as seeded, Grader() as unseeded:
        result, unseeded_result = seeded.grade_source(INCORRECT_GAE, "GAE"), unseeded.grade_source(INCORRECT_GAE, "gae")
        assert result == seeded.grade_source(INCORRECT_GAE, "gae")
    assert (result["seed"], unseeded_result["seed"]) == (7, 0)
    assert result["cases"] != unseeded_result["cases"]
    assert (len(result["source_sha256"]), result["problem_sha256"]) == (64, unseeded_result["problem_sha256"])
    assert result["versions"].keys() == {"grader", "python", "numpy"}


def test_modifying_a_result_does_not_affect_later_results(grader):
    first = grader.grade_source(INCORRECT_GAE, "gae")
    first["cases"][1]["got"].clear()
    assert grader.grade_source(INCORRECT_GAE, "gae")["cases"][1]["got"] == [2, 2]


def test_unknown_problem_raises_with_a_suggestion(grader):
    with pytest.raises(GraderError, match="Did you mean `gae`"):
        grader.grade_source("", "gea")


def test_grader_is_thread_safe(grader):
    with ThreadPoolExecutor(4) as pool:
        passed_flags = pool.map(
            lambda source: grader.grade_source(source, "gae")["passed"], [CORRECT_GAE, INCORRECT_GAE] * 3
        )
    assert list(passed_flags) == [True, False] * 3


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_process_starts_its_own_sandbox(grader):
    def grade_in_child():
        assert grader.grade_source(CORRECT_GAE, "gae")["passed"]
        grader.close()

    assert grader.grade_source(CORRECT_GAE, "gae")["passed"]
    child = multiprocessing.get_context("fork").Process(target=grade_in_child)
    child.start()
    child.join()
    assert child.exitcode == 0
    assert grader.grade_source(CORRECT_GAE, "gae")["passed"]
