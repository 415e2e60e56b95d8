"""A pytest plugin that reports each case of a solution as a test: `pytest -p grader.pytest_plugin --grade gae.py`.

The plugin has no entry point, so pytest loads it only when it is named with `-p`.
"""

import os
from collections.abc import Generator, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from grader.grading.bank_grader import BankGrader, require_file
from grader.models.results import Result
from grader.models.unmatched import is_auxiliary
from grader.reports.items import ReportItem, build_report_items
from grader.utils.errors import GraderError
from grader.utils.text import escape_to_one_line


def pytest_addoption(parser: pytest.Parser) -> None:
    add_option = parser.getgroup("grader").addoption
    add_option(
        "--grade", metavar="FILE", action="append", default=[], help="a solution or notebook to grade (repeatable)"
    )
    add_option("--grade-problem", metavar="ID", action="append", default=[], help="which problem (repeatable)")
    add_option("--grade-problems", metavar="DIR", help="a directory of problems, or a published copy")
    add_option("--grade-sandbox", choices=("auto", "linux", "wasm"), default="auto")


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Disable `conftest.py` files if only solutions are tested, since such a file is probably a learner's code."""
    options = early_config.known_args_namespace
    if options.grade and not options.file_or_dir:
        options.noconftest = True


def pytest_configure(config: pytest.Config) -> None:
    """Register the collection plugin, and add the `--grade` files to the paths that pytest collects."""
    if not config.option.grade:
        return
    invocation_directory = config.invocation_params.dir
    files = [_make_absolute(invocation_directory / name) for name in config.option.grade]
    try:
        for file in files:
            require_file(file)
        grader = BankGrader(config.option.grade_problems, sandbox=config.option.grade_sandbox)
        problem_ids = [grader.bank.resolve_id(name) for name in config.option.grade_problem]
    except GraderError as error:
        raise pytest.UsageError(f"grader: {error}") from None
    config.add_cleanup(grader.close)
    config.pluginmanager.register(SolutionCollectionPlugin(grader, files, problem_ids))
    explicit_arguments = config.args if config.args_source is pytest.Config.ArgsSource.ARGS else []
    selected_paths = {
        _make_absolute(invocation_directory / argument.partition("::")[0]) for argument in explicit_arguments
    }
    config.args = [*explicit_arguments, *(str(file) for file in files if file not in selected_paths)]


def _make_absolute(path: Path) -> Path:
    """Make `path` absolute as pytest does: without resolving symbolic links, which grader must see to reject."""
    return Path(os.path.abspath(path))


class SolutionCollectionPlugin:
    """Collects `files` as solutions to grade, and prevents pytest from importing them."""

    def __init__(self, grader: BankGrader, files: Sequence[Path], problem_ids: Sequence[str]) -> None:
        self.grader = grader
        self.files = files
        self.problem_ids = problem_ids

    @cached_property
    def results(self) -> list[Result]:
        """The results of all files. They are graded in one call, so that no solution can import another."""
        return self.grader.grade_files(dict.fromkeys(self.files), self.problem_ids, whole_project=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collect_directory(self, path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        """Collect a solution's ancestor as a plain directory, since pytest would import a package's `__init__.py`."""
        contains_solution = any(path in file.parents for file in self.files)
        return pytest.Dir.from_parent(parent, path=path) if contains_solution else None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
        """Replace all other collectors of a solution file, since pytest's built-in ones would import it."""
        other_collectors = yield
        if file_path not in self.files:
            return other_collectors
        return [SolutionFileCollector.from_parent(parent, path=file_path, plugin=self)]


class SolutionFileCollector(pytest.File):
    """Yields a test for each report item of one solution file."""

    def __init__(self, *, plugin: SolutionCollectionPlugin, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.plugin = plugin

    def collect(self) -> Iterator[pytest.Item]:
        try:
            results = self.plugin.results
        except GraderError as error:
            raise self.CollectError(f"grader could not grade: {error}") from None
        submission = escape_to_one_line(str(self.path))
        for result in results:
            if result["submission"] != submission or is_auxiliary(result):
                continue
            for report_item in build_report_items(result):
                name = f"{result['problem']}[{report_item.name}]" if result["problem"] else report_item.name
                yield GradedTestItem.from_parent(self, name=name, report_item=report_item)


class GradedTestItem(pytest.Item):
    """A test that replays the status of a `ReportItem`. It runs no code."""

    def __init__(self, *, report_item: ReportItem, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.report_item = report_item
        if report_item.status == "skipped":
            self.add_marker(pytest.mark.skip(reason=report_item.message))

    def runtest(self) -> None:
        if self.report_item.status != "passed":
            pytest.fail(self.report_item.details.rstrip(), pytrace=False)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        failure: Any = super().repr_failure(excinfo, style)
        if excinfo.errisinstance(pytest.fail.Exception):
            failure.reprcrash.message = self.report_item.message  # Displayed in the short test summary.
        return failure

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
