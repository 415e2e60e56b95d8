import pytest

from grader.reports.rows import GradedResults, compute_class_statistics, iter_learner_rows
from tests.support import CORRECT_GAE


def test_cases_with_same_name_are_counted_separately(grader):
    result = grader.grade_source(CORRECT_GAE, "gae")
    result["cases"][0]["name"] = result["cases"][-1]["name"]
    pass_counts = compute_class_statistics([result]).problems["gae"].case_pass_counts
    assert list(pass_counts.values()) == [1] * len(result["cases"])


@pytest.mark.parametrize("first_use", [lambda results: [*iter_learner_rows(results)], compute_class_statistics])
def test_statistics_are_cached_after_first_read(grader, first_use):
    result, reads = grader.grade_source(CORRECT_GAE, "gae"), []

    class RecordingResults(GradedResults):
        def read_rows(self):
            reads.append(result)
            return iter_learner_rows([result])

    results = RecordingResults()
    first_value = first_use(results)
    assert (compute_class_statistics(results).passed_count, len(reads)) == (1, 1)
    assert first_use is not compute_class_statistics or first_value is compute_class_statistics(results)
