"""Adds a problem's tests to its answer key, and proves that the reference passes each of them."""

import math
import posixpath
import textwrap
from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping, Sequence

from grader.feedback.suite_diagnosis import encode_test_output
from grader.judge.failure_messages import explain_failure
from grader.judge.suites import PreparedSuite, build_suite_program, build_test_suite, describe_test_failure
from grader.models.answer_key import AnswerKey, SuitePart, SuiteTest, list_case_weights
from grader.models.definitions import find_definitions
from grader.models.source import Source
from grader.models.suite import CollectedTest, hash_path
from grader.problems.loader import LoadedProblem
from grader.problems.schema import MAX_CASES
from grader.problems.suites.code_units import PLACEHOLDER_ID
from grader.problems.suites.errors import ReferenceFailure, ReferenceTestError
from grader.problems.suites.imports import iter_strings, parse_test_file
from grader.problems.suites.recorded_cases import compile_recorded_cases
from grader.problems.suites.separation import extract_visible_code, get_test_file
from grader.problems.suites.tested_names import find_tested_names
from grader.problems.yaml_document import KeyPath
from grader.sandbox.execution_result import ExecutionResult
from grader.sandbox.frames import FAILED_IMPORT_NOTE
from grader.sandbox.protocol import Sandbox
from grader.sandbox.suite.outcomes import ReferenceRun, TestOutcome
from grader.sandbox.suite.runner import collect_tests, record_reference
from grader.utils.errors import ProblemError, suggest_close_match
from grader.utils.text import escape_to_one_line, format_count, format_name_list, truncate_text

_MAX_QUOTED_FAILURES = 5
_MAX_REASON_LINES = 6
_MAX_NAMED_FILES = 4
_MAX_NAME_LENGTH = 120
_SEPARATION_ADVICE = "Move the hidden tests to a file of their own, listed with `hidden: true`."


class SuiteCompiler:
    def __init__(self, problem: LoadedProblem, sandbox: Sandbox, answer_key: AnswerKey) -> None:
        """`answer_key` is under construction, and has its cases and its mistakes already."""
        self._problem = problem
        self._sandbox = sandbox
        self._answer_key = answer_key
        targets = [path for path in problem.suite_files.targets if not self._is_deselected(path)]
        self._files = problem.suite_files._replace(targets=targets)
        self._failures: list[ReferenceFailure] = []

    def add_tests(self) -> None:
        """Sets `shown_tests` and `hidden_tests`. Raises ReferenceTestError if the reference does not pass them."""
        tests = self._collect_all_tests()
        selected = [test for test in tests if not self._is_deselected(test.node_id)]
        if visible_tests := [test for test in selected if not test.is_hidden]:
            part = self._create_visible_part(tests)
            run = self._record_visible_part(part, visible_tests, _find_visible_test_names(tests))
            if part["tests"]:
                self._add_recorded_cases(part, run)
                self._answer_key["shown_tests"] = part
        if hidden_tests := [test for test in selected if test.is_hidden]:
            part = self._create_part(self._files.contents, map(get_test_file, hidden_tests))
            self._record_part(part, hidden_tests)
            if part["tests"]:
                self._answer_key["hidden_tests"] = part
        if self._failures:
            count = format_count(len(self._failures), "test")
            raise self._create_failure_error(f"the reference does not pass {count}.", self._failures)
        self._validate_weights()
        self._record_mistakes()
        self._describe_tests()

    def _collect_all_tests(self) -> list[CollectedTest]:
        """Also returns the deselected tests, since a hidden one of those must not be published either."""
        run = self._collect_part(self._create_part(self._files.contents, self._files.targets))
        if run.collection_errors:
            failures = self._attribute_collection_errors(run)
            raise self._create_failure_error(f"pytest cannot collect {format_count(len(failures), 'file')}.", failures)
        if len(run.tests) > MAX_CASES:
            raise self._problem.create_error(("tests",), f"more than {MAX_CASES:,} tests.")
        node_ids = [*self._problem.suite_files.targets, *(test.node_id for test in run.tests)]
        for index, prefix in enumerate(self._problem.spec.deselect):
            path = prefix.partition("::")[0]
            is_in_deselected_file = path in self._problem.suite_files.targets and path not in self._files.targets
            if not (is_in_deselected_file or any(_is_within(node_id, prefix) for node_id in node_ids)):
                message = f"no test has the node id `{prefix}`.{suggest_close_match(prefix, node_ids)}"
                raise self._problem.create_error(("deselect", index), message)
        hidden_targets = self._files.hidden_targets
        return [test._replace(is_hidden=True) if get_test_file(test) in hidden_targets else test for test in run.tests]

    def _attribute_collection_errors(self, run: ReferenceRun) -> list[ReferenceFailure]:
        """An error that ends the whole collection names no file, so each target is then collected on its own."""
        if all(error.node_id not in ("", ".") for error in run.collection_errors):
            return list(map(self._create_failure, run.collection_errors))
        failures = []
        for target in self._files.targets:
            errors = self._collect_part(self._create_part(self._files.contents, [target])).collection_errors
            failures += [self._create_failure(error._replace(node_id=target)) for error in errors[:1]]
        return failures or list(map(self._create_failure, run.collection_errors))

    def _create_visible_part(self, tests: Sequence[CollectedTest]) -> SuitePart:
        """Returns the visible tests' code, with all the data files. Raises ProblemError if it has a hidden test."""
        contents = self._files.contents
        code = extract_visible_code(self._files, self._problem.module, tests)
        data_paths = [path for path in contents if not path.endswith(".py")]
        data = {path: contents[path] for path in data_paths if path not in self._problem.suite_files.targets}
        visible_tests = [test for test in tests if not test.is_hidden]
        part = self._create_part(code, map(get_test_file, visible_tests))
        part["files"] = data | code
        part["reference_copy"] = self._find_reference_copy(code)
        if part["files"] != contents or len(visible_tests) < len(tests):
            self._verify_separation(self._collect_part(part), visible_tests)
        return part

    def _verify_separation(self, run: ReferenceRun, visible_tests: Sequence[CollectedTest]) -> None:
        """Raises ProblemError unless `run`, which collected the visible part, found exactly `visible_tests`."""
        expected_ids = {test.node_id for test in visible_tests}
        collected = [
            test
            for test in run.tests
            if test.node_id in expected_ids or PLACEHOLDER_ID not in test.node_id.partition("[")[2]
        ]
        actual_ids = {test.node_id for test in collected}
        hidden_ids = [test.node_id for test in collected if test.is_hidden]
        if run.collection_errors:
            failure = self._create_failure(run.collection_errors[0])
            cause = f"without them, {failure.node_id} cannot be collected ({failure.reason.splitlines()[-1]})"
        elif hidden_ids:
            cause = f"{hidden_ids[0]} would remain in the published source"
        elif expected_ids != actual_ids:
            cause = f"without them, {min(expected_ids - actual_ids or actual_ids - expected_ids)} changes its id"
        else:
            return
        raise self._create_separation_error(cause)

    def _record_visible_part(
        self, part: SuitePart, tests: Sequence[CollectedTest], test_names: Container[str]
    ) -> ReferenceRun:
        """Records `tests`, and removes the data files that they do not use from `part`."""
        run = self._record_part(part, tests)
        files = _select_used_files(part, run.read_paths, test_names)
        if len(files) < len(part["files"]) and not self._failures:
            _withhold_files(part, part["files"].keys() - files.keys(), run.probed_paths)
            node_ids = _get_node_ids(part)
            self._record_part(part, [test for test in tests if test.node_id in node_ids])
            if skipped_ids := node_ids - _get_node_ids(part):
                raise self._create_separation_error(
                    f"without the data that it does not read, {min(skipped_ids)} is skipped"
                )
        if self._failures and part["files"] != self._files.contents:
            self._reject_failures_caused_by_separation(tests)
        return run

    def _add_recorded_cases(self, part: SuitePart, run: ReferenceRun) -> None:
        """Sets the `recorded_cases` of the visible `part`."""
        if self._problem.spec.fix and not self._failures:
            program = build_suite_program(self._answer_key, part, self._problem.reference_source)
            part["recorded_cases"] = compile_recorded_cases(self._sandbox, program, run.scripts)

    def _reject_failures_caused_by_separation(self, tests: Sequence[CollectedTest]) -> None:
        """Raises ProblemError if a visible test that the reference failed passes with the original files."""
        part = self._create_part(self._files.contents, map(get_test_file, tests))
        run = self._run_reference(part, [test.node_id for test in tests])
        passed_ids = {outcome.node_id for outcome in run.outcomes if outcome.status == "passed"}
        for failure in self._failures:
            if failure.node_id in passed_ids:
                reason = failure.reason.splitlines()[0]
                raise self._create_separation_error(f"without them, the reference fails {failure.node_id} ({reason})")

    def _record_part(self, part: SuitePart, tests: Sequence[CollectedTest]) -> ReferenceRun:
        """Sets the `tests` and the `recording` of `part`. A test that is skipped for the reference is left out."""
        while True:
            run = self._run_reference(part, [test.node_id for test in tests])
            failures = [outcome for outcome in run.outcomes if outcome.status not in ("passed", "skipped")]
            self._failures += map(self._create_failure, failures)
            skipped_ids = {outcome.node_id for outcome in run.outcomes if outcome.status == "skipped"}
            tests = [test for test in tests if test.node_id not in skipped_ids]
            if failures or not skipped_ids or not tests:
                part["tests"], part["recording"] = _build_suite_tests(tests), run.recording
                part["operator_tests"] = [
                    outcome.node_id for outcome in run.outcomes if outcome.uses_solution_operators
                ]
                return run

    def _record_mistakes(self) -> None:
        """Stores the output of each variant of each known mistake on the visible tests."""
        part = self._answer_key.get("shown_tests")
        if not (part and self._problem.spec.mistakes):
            return
        suite = PreparedSuite(self._answer_key, part)
        for index, mistake in enumerate(self._problem.spec.mistakes):
            part["behaviours"][mistake.id] = []
            for source in self._problem.iter_mistake_sources(index):
                load_result, evaluations = suite.evaluate_solution(source, self._sandbox)
                self._require_loaded(load_result, source, ("mistakes", index))
                part["behaviours"][mistake.id].append(list(map(encode_test_output, evaluations)))

    def _describe_tests(self) -> None:
        """Adds the tests to the requirements in the problem's statement."""
        targets = self._answer_key["shown_tests"]["targets"] if "shown_tests" in self._answer_key else []
        location = f" in {format_name_list([f'`{path}`' for path in targets], _MAX_NAMED_FILES)}" if targets else ""
        requirement = f"Pass the tests{location}, which import your code as `{self._problem.module}`."
        self._answer_key["lesson"]["requirements"].insert(0, requirement)

    def _create_part(self, files: Mapping[str, bytes], targets: Iterable[str]) -> SuitePart:
        names = find_tested_names(files, self._problem.starter_source, self._problem.reference_source)
        return {
            "files": dict(files),
            "targets": list(dict.fromkeys(targets)),
            "defines": names.defines,
            "variables": names.variables,
            "tests": [],
            "recording": b"",
            "behaviours": {},
            "operator_tests": [],
            "reference_copy": "",
        }

    def _collect_part(self, part: SuitePart) -> ReferenceRun:
        program = build_suite_program(self._answer_key, part, self._problem.reference_source)
        run = collect_tests(self._sandbox, program, build_test_suite(self._answer_key, part))
        self._require_imported(run)
        return run

    def _run_reference(self, part: SuitePart, node_ids: Sequence[str]) -> ReferenceRun:
        program = build_suite_program(self._answer_key, part, self._problem.reference_source)
        run = record_reference(self._sandbox, program, build_test_suite(self._answer_key, part), node_ids)
        self._require_imported(run)
        return run

    def _require_imported(self, run: ReferenceRun) -> None:
        """Raises ProblemError if the reference did not load, or if an error at its top level failed `run`."""
        reference = self._problem.reference_source
        self._require_loaded(run.load_result, reference, ("reference",))
        if run.collection_errors or any(outcome.status not in ("passed", "skipped") for outcome in run.outcomes):
            for file_index, line, reason in run.load_result.skipped_statements:
                if reason.endswith(FAILED_IMPORT_NOTE):
                    code = (reference, *reference.local_modules)[file_index].get_line_text(line)
                    reason = reason.removesuffix(FAILED_IMPORT_NOTE).rstrip()
                    raise self._problem.create_error(("reference",), f"`{code}` does not run. {reason}")

    def _require_loaded(self, load_result: ExecutionResult, source: Source, key_path: KeyPath) -> None:
        if load_result.status != "returned":
            failure = explain_failure(load_result, self._answer_key, source)
            message = " ".join([failure["message"], *failure.get("traceback", [])[-1:]])
            raise self._problem.create_error(key_path, f"this code does not load. {message}")

    def _validate_weights(self) -> None:
        weights = [*list_case_weights(self._answer_key, hidden=hidden) for hidden in (False, True)]
        if not ("shown_tests" in self._answer_key or "hidden_tests" in self._answer_key):
            raise self._problem.create_error(
                ("tests",), "there is no test here, other than skipped or deselected ones."
            )
        if not all(0 <= weight <= 1e9 for weight in weights):
            raise self._problem.create_error(("tests",), "the mark `weight` takes a number from 0 to 1e9.")
        if not math.fsum(weights):
            raise self._problem.create_error(("tests",), "every weight is 0, so there is nothing to score.")

    def _find_reference_copy(self, code: Mapping[str, bytes]) -> str:
        """Returns a file of `code` with a definition that the reference has and the starter lacks, or ""."""

        def list_definitions(*texts: str) -> set[tuple[str, str]]:
            definitions = [*find_definitions(text) for text in texts]
            return {(definition.name, definition.body) for definition in definitions if not definition.is_stub}

        reference = self._problem.reference_source
        secret_definitions = list_definitions(*(file.text for file in (reference, *reference.local_modules)))
        secret_definitions -= list_definitions(self._answer_key["lesson"]["starter"])
        for path, content in code.items():
            if not secret_definitions.isdisjoint(list_definitions(content.decode(errors="replace"))):
                return path
        return ""

    def _is_deselected(self, node_id: str) -> bool:
        return any(_is_within(node_id, prefix) for prefix in self._problem.spec.deselect)

    def _create_failure(self, outcome: TestOutcome) -> ReferenceFailure:
        detail = describe_test_failure(outcome, self._answer_key, self._problem.reference_source)
        return ReferenceFailure(outcome.node_id, detail.get("explanation") or detail["message"])

    def _create_failure_error(self, summary: str, failures: Sequence[ReferenceFailure]) -> ReferenceTestError:
        lines = [f"{summary} Correct the cause, or list the node ids under `deselect`."]
        for failure in failures[:_MAX_QUOTED_FAILURES]:
            reason = "\n".join(failure.reason.splitlines()[:_MAX_REASON_LINES])
            lines += [f"  {escape_to_one_line(failure.node_id)}", textwrap.indent(reason, "    ")]
        if len(failures) > _MAX_QUOTED_FAILURES:
            lines.append(f"  and {len(failures) - _MAX_QUOTED_FAILURES:,} more")
        if self._sandbox.name == "wasm":
            lines.append(
                "The cause may be a difference of WebAssembly. To rule that out, use --sandbox linux on Linux."
            )
        return ReferenceTestError(str(self._problem.create_error(("tests",), "\n".join(lines))), failures)

    def _create_separation_error(self, cause: str) -> ProblemError:
        message = f"the hidden tests cannot be separated from the visible ones: {cause}. {_SEPARATION_ADVICE}"
        return self._problem.create_error(("tests",), escape_to_one_line(message))


def _is_within(node_id: str, prefix: str) -> bool:
    """Whether `prefix` is `node_id`, or the directory, file, class or parametrized function that contains it."""
    prefix = prefix.removesuffix("/")
    return node_id == prefix or node_id.startswith((f"{prefix}/", f"{prefix}::", f"{prefix}["))


def _find_visible_test_names(tests: Sequence[CollectedTest]) -> set[str]:
    """Returns the last component of each visible test's node id, unless a hidden test has it too."""
    names = [(test.node_id.rpartition("::")[2], test.is_hidden) for test in tests]
    return {name for name, _ in names} - {name for name, is_hidden in names if is_hidden}


def _select_used_files(part: SuitePart, read_paths: Container[str], test_names: Container[str]) -> dict[str, bytes]:
    """Returns the code of `part`, and the data files that are in `read_paths` or that it names unambiguously.

    A file whose stem is in `test_names` is that test's snapshot, which it may read only for some solutions.
    """
    code_paths = {path for path in part["files"] if path.endswith(".py") or path in part["targets"]}
    strings = {*iter_strings(parse_test_file(path, part["files"][path])) for path in code_paths}
    name_counts = Counter(map(posixpath.basename, part["files"]))
    names = {name for name in map(posixpath.basename, strings) if name_counts[name] == 1}
    names |= {name for name, count in name_counts.items() if count == 1 and posixpath.splitext(name)[0] in test_names}
    return {
        path: content
        for path, content in part["files"].items()
        if path in code_paths or path in read_paths or posixpath.basename(path) in names
    }


def _withhold_files(part: SuitePart, paths: Collection[str], probed_paths: Container[str]) -> None:
    """Removes `paths` from `part`, and leaves enough of them to detect a test that needs one for some solution."""
    placeholder_paths, unlisted_paths = set[str](), set[str]()
    for path in paths:
        del part["files"][path]
        is_listed = any(directory in probed_paths for directory in _list_directories(path))
        (placeholder_paths if is_listed or path in probed_paths else unlisted_paths).add(path)
    listings = {*_list_directories(path) for path in unlisted_paths}
    listings_kept = {*_list_directories(path) for path in (*part["files"], *placeholder_paths)}
    directories = {listing.removesuffix("/") for listing in listings - listings_kept}
    unprobed_paths = (path for path in unlisted_paths | listings | directories if path not in probed_paths)
    part["placeholder_paths"] = sorted(placeholder_paths)
    part["withheld_digests"] = sorted(map(hash_path, unprobed_paths))


def _list_directories(path: str) -> list[str]:
    """Returns "", "a/" and "a/b/" for the `path` "a/b/c"."""
    return ["", *(path[: index + 1] for index, character in enumerate(path) if character == "/")]


def _get_node_ids(part: SuitePart) -> set[str]:
    return {test["node_id"] for test in part["tests"]}


def _build_suite_tests(tests: Sequence[CollectedTest]) -> list[SuiteTest]:
    """Names each test by its node id, without the file unless that makes two names equal."""
    names = [test.node_id.partition("::")[2] for test in tests]
    if len(set(names)) < len(names):
        names = [test.node_id for test in tests]
    return [
        {
            "node_id": test.node_id,
            "name": truncate_text(escape_to_one_line(name), _MAX_NAME_LENGTH),
            "weight": test.weight,
        }
        for test, name in zip(tests, names, strict=True)
    ]
