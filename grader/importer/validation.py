"""Compiles a draft in the sandbox, and rewrites or leaves out each test that its reference does not pass."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from grader.importer.discovery import HomeworkTest
from grader.importer.drafting import Draft, Drafter
from grader.importer.handout import format_reference_statement
from grader.importer.rendering import RenderedTest, render_test
from grader.importer.writing import format_problem, write_files
from grader.models.answer_key import list_case_weights
from grader.problems.compiler import compile_answer_key
from grader.problems.files import ProblemFiles
from grader.problems.loader import LoadedProblem
from grader.problems.suites.errors import ReferenceTestError
from grader.problems.suites.imports import iter_imports
from grader.sandbox.protocol import Sandbox
from grader.utils.errors import ProblemError
from grader.utils.text import truncate_text

_FAST_CPU_SECONDS, _SLOW_CPU_SECONDS = 0.4, 10  # A reference within the first gets the default limit, five times it.
_UNDEFINED_NAME = re.compile(r"(?:NameError: name '|has no variable named `)(\w+)")


class DraftValidator:
    def __init__(self, drafter: Drafter, sandbox: Sandbox) -> None:
        self._drafter, self._homework, self._sandbox = drafter, drafter.homework, sandbox
        self._first_reasons: dict[HomeworkTest, str] = {}
        self.failure_count = 0
        self._undefined_name_reasons: dict[str, str] = {}  # By name, or by "*" for the names of a star import.
        for statement in drafter.missing_imports:
            reason = f"ModuleNotFoundError: No module named {next(iter_imports(statement.node)).partition('.')[0]!r}"
            self._undefined_name_reasons |= dict.fromkeys(statement.bound_names or "*", reason)

    def validate_draft(self, draft: Draft) -> bool:
        """Assembles `draft` with the tests that its reference passes. Returns whether there are any."""
        for test in [test for test in draft.tests if test.is_script]:  # A script's error has no node id.
            trial = Draft(draft.name, draft.exercise, draft.context, draft.checkpoint, [test])
            reason = self._compile(trial).get("", "")
            draws = re.search(r"\b(random|default_rng|rand\w*)[.(]", str(trial.keys["reference"]))
            if test.kind == "example" and draws and "seed" not in trial.keys["cases"][0]["script"]:
                reason = "The solution draws random numbers, and no seed is set."
            if reason:
                self._drop_test(draft, test, reason)
            elif trial.is_slow:
                draft.is_slow = draft.has_failed = True
        while draft.tests or draft.copied_files:
            if not (failures := self._compile(draft)):
                if not draft.is_slow and not self._first_reasons.keys().isdisjoint(draft.tests):  # One was rewritten.
                    draft.is_slow = bool(self._run_compiler(draft, _FAST_CPU_SECONDS))
                return True
            retried_tests: set[HomeworkTest] = set()
            for node_id, reason in failures.items():
                self._handle_failure(draft, node_id, reason, retried_tests)
        return False

    def _compile(self, draft: Draft) -> dict[str, str]:
        """Returns why the reference fails, by node id, by path for a whole file, or by "" for the whole problem."""
        self._drafter.assemble_draft(draft)
        failures = self._run_compiler(draft, _SLOW_CPU_SECONDS if draft.has_failed else _FAST_CPU_SECONDS)
        if failures and not draft.has_failed:
            draft.has_failed = True
            fast_failures, failures = failures, self._run_compiler(draft, _SLOW_CPU_SECONDS)
            draft.is_slow = failures.keys() != fast_failures.keys()
        if not failures:
            return {}
        for statement in draft.reference_statements:  # As in a notebook, the code after a failing statement still runs.
            lines = format_reference_statement(statement).split("\n")
            if any(failures.get("", "").startswith(f"`{line.strip()}` does not run. ") for line in lines):
                self._drafter.candidates.remove(statement)
                reason = self._get_root_cause(failures[""].partition(" does not run. ")[2].removesuffix("."))
                self._undefined_name_reasons |= dict.fromkeys(statement.bound_names, reason)
                notice = f"A statement was left out of the reference: {reason}"
                self._homework.notices[notice].append(statement.location)
                return self._compile(draft)
        if not draft.includes_all_effects:
            statements, draft.includes_all_effects = draft.reference_statements, True
            self._drafter.assemble_draft(draft)
            return self._compile(draft) if draft.reference_statements != statements else failures
        return failures

    def _run_compiler(self, draft: Draft, cpu_seconds: float) -> dict[str, str]:
        with TemporaryDirectory() as directory:
            path = Path(directory, "bank", "draft.yaml")
            problem_file = format_problem(draft.keys | {"limits": {"cpu_seconds": cpu_seconds}})
            write_files(path.parent, draft.files | {path.name: problem_file})
            try:
                answer_key = compile_answer_key(LoadedProblem(ProblemFiles.read(path)), self._sandbox, 0)
            except ProblemError as error:
                failures = dict(error.failures) if isinstance(error, ReferenceTestError) else {}
                return failures or {"": re.sub(rf'^{re.escape(str(path))}\S* (\S+( \(".*?"\))?: )?', "", str(error))}
        draft.weights = [*list_case_weights(answer_key, hidden=hidden) for hidden in (False, True)]
        return {}

    def _handle_failure(self, draft: Draft, node_id: str, reason: str, retried_tests: set[HomeworkTest]) -> None:
        path, _, name = node_id.partition("::")
        function_name = re.split(r"::|\[", name)[0]
        candidates = [*group for group_path, group in draft.rendered.items() if path in (group_path, "")]
        matches = [rendered for rendered in candidates if function_name in (rendered.function_name, "")]
        if name and not any(rendered.test.kind == "code" for rendered in matches):
            draft.deselected.append(node_id)
            self._report_failure(f"{Path(path).name}::{name}", reason)
            return
        for file in [file for file in draft.copied_files if path in (self._drafter.get_copy_path(file), "")]:
            del draft.copied_files[file]
            self._report_failure(str(file), reason)
        for rendered in matches:
            if (test := rendered.test) in draft.tests and test not in retried_tests:
                retried_tests.add(test)
                first_reason = self._first_reasons.setdefault(test, reason)
                if not name or "out of time" in reason or not self._prepare_retry(rendered, reason):
                    self._drop_test(draft, test, first_reason)

    def _prepare_retry(self, rendered: RenderedTest, reason: str) -> bool:
        """Switches the failed test to the next way of reproducing its environment. Returns False if none is left."""
        test = rendered.test
        if "np." in reason and "run_doctest" in rendered.text and not test.uses_numpy_1_repr:
            test.uses_numpy_1_repr = True
            return True
        if test.has_thorough_setup:
            return False
        test.has_thorough_setup = True
        return rendered.text not in (each.text for each in render_test(self._homework, test))

    def _drop_test(self, draft: Draft, test: HomeworkTest, reason: str) -> None:
        draft.tests.remove(test)
        self._report_failure(test.location + (f" (points: {test.points:g})" if test.points else ""), reason)

    def _report_failure(self, label: str, reason: str) -> None:
        self.failure_count += 1
        reason = re.split(r"\n\s*\+ +where", self._get_root_cause(reason))[0]  # Without pytest's `where` lines.
        summary = truncate_text(" ".join(reason.split()), 300)
        self._homework.notices[f"Left out, because your solution does not pass it: {summary}"].append(label)

    def _get_root_cause(self, reason: str) -> str:
        """Returns `reason` or, if it is an undefined name, the error of the statement that would have defined it."""
        if not (match := _UNDEFINED_NAME.search(reason)):
            return reason
        return self._undefined_name_reasons.get(match[1] if match[1] in self._homework.bound_names else "*", reason)
