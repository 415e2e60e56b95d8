"""The order in which the workers of pytest-xdist collect and run the test files."""

import pytest

# Each takes 10 CPU seconds or more, so one that started last would leave the other workers idle.
SLOW_FILES = (
    # The first two fill the caches of answer keys and wasm images. The next two need neither, so they do not repeat it.
    "tests/authoring/test_verify.py",
    "tests/sandbox/wasm/test_suites.py",
    "tests/test_ci.py",
    "tests/sandbox/guest/test_permitted_packages.py",
    "tests/site/test_problem_kinds.py",
    "tests/site/test_pages.py",
    "tests/course/test_interrupted_and_cluster_runs.py",
    "tests/site/test_running_solutions.py",
    "tests/sandbox/wasm/test_realms.py",
    "tests/sandbox/wasm/test_limitations.py",
    "tests/sandbox/wasm/test_backend.py",
    "tests/test_firefox.py",
    "tests/importer/test_verdicts.py",
    "tests/test_docs.py",
    "tests/authoring/test_gradescope.py",
    "tests/bank/test_alternative_solutions.py",
    "tests/review/test_chromium.py",
    "tests/sandbox/guest/test_statement_skipping.py",
    "tests/utils/test_downloads.py",
    "tests/test_api_grade_class.py",
    "tests/submissions/test_roster.py",
    "tests/sandbox/test_session.py",
    "tests/sandbox/linux/test_confinement.py",
    "tests/sandbox/suite/test_plain_pytest.py",
    "tests/reports/test_html.py",
)


class WorkerScheduling:
    """A pytest plugin for the worker that `worker_input` describes."""

    def __init__(self, worker_input):
        self._worker_index = int(worker_input["workerid"].removeprefix("gw"))
        self._worker_count = worker_input["workercount"]

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector):
        """Start each worker at a different entry of tests/, so that they do not all compile the same modules."""
        report = yield
        if collector.nodeid == "tests" and report.passed:
            start_index = len(report.result) * self._worker_index // self._worker_count
            report.result[:] = report.result[start_index:] + report.result[:start_index]
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items):
        """Sort the files into the same order in every worker, which is the order in which they are assigned."""
        ranks = {path: index for index, path in enumerate(SLOW_FILES)}
        items.sort(key=lambda item: (ranks.get(item.nodeid.partition("::")[0], len(ranks)), item.path))
