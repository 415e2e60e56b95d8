"""Directs the repair search of a graded solution: selects its cases, sets its time budget, and confirms its fixes."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from grader.grading.problem_grader import GradingSession, ProblemGrader
from grader.judge.cases import TestCase
from grader.judge.requirements import find_complexity_violation
from grader.models.elementwise import MIN_NUMPY_ELEMENTS
from grader.models.results import Fix, Result
from grader.models.source import Source, replace_file_text
from grader.mutation.edits import RepairEdit, TextEdit, apply_text_edits
from grader.repair.localization import build_fix
from grader.repair.search import NO_CLASS, ClassContext, RepairSearch
from grader.sandbox.candidate_session import CandidateSession
from grader.sandbox.protocol import Program, Sandbox
from grader.sandbox.time_budget import TimeBudget
from grader.utils.text import escape_to_one_line
lazy from grader.feedback.unfinished_code import list_unwritten_functions
lazy from grader.grading.suite_grader import SuiteGrader
lazy from grader.repair.known_fixes import compute_fix_signature
lazy from grader.repair.module_ranking import rank_modules
lazy from grader.repair.subproblems import find_case_scopes

_REPAIR_BUDGET_SECONDS = 3.5
_CANDIDATE_CPU_SECONDS = 0.5


class FixFinder:
    """Searches for a fix of `source`, which `grader` gave `result`. No process of the search gets a hidden input."""

    def __init__(self, grader: ProblemGrader, source: Source, sandbox: Sandbox, result: Result) -> None:
        self._grader = grader
        self._source = source
        self._sandbox = sandbox
        self._result = result
        self._time_budget = TimeBudget(sandbox, _REPAIR_BUDGET_SECONDS)
        program = grader.build_program(source)
        self._candidate_program = program._replace(cpu_seconds=min(program.cpu_seconds, _CANDIDATE_CPU_SECONDS))

    def find_fix(self, context: ClassContext = NO_CLASS) -> Fix | None:
        """Return a fix with the patched source, and with its signature if `context` is given.

        `context` applies only to a single file, and not to a package.
        """
        if not self._grader.should_search_for_fix(self._result):
            return None
        if self._grader.suite_grader and self._grader.is_package:
            return self._find_package_fix(self._grader.suite_grader)
        edits = self.find_edits(context)
        if not edits:
            return None
        blocked_cases = self._find_blocked_cases(self._grader.visible_cases)
        fix = build_fix(self._source, edits, sorted({*names for names in blocked_cases.values()}))
        if context is not NO_CLASS:
            fix["signature"] = compute_fix_signature(self._source.text, edits)
        return fix

    def find_edits(self, context: ClassContext) -> list[RepairEdit]:
        """Return the edits of a fix of a single file, or an empty list."""
        grader, result = self._grader, self._result
        all_cases = [*grader.visible_cases, *grader.small_cases, *grader.derived_cases]
        case_results = zip(grader.visible_cases, result["cases"], strict=False)
        failed_requests = {case.request for case, case_result in case_results if case_result["status"] != "passed"}
        written_cases = None
        if blocked_cases := self._find_blocked_cases(all_cases):
            written_cases = [case for case in all_cases if case not in blocked_cases]
            if grader.suite_grader or not any(case.request in failed_requests for case in written_cases):
                return []
        cases = list({case.request: case for case in written_cases or all_cases}.values())
        if result["counterexample"]:  # A small input shows the bug, so only the confirmation runs the large ones.
            cases = [case for case in cases if case.input_size < MIN_NUMPY_ELEMENTS]
        program = self._candidate_program
        if grader.suite_grader:
            program, recorded_cases = grader.suite_grader.prepare_search(program, self._time_budget, result)
            cases += recorded_cases
            failed_requests.clear()  # Only pytest confirms a fix, so the search cannot be split by function.
        if not cases:
            return []

        def confirm_edits(subproblem_cases: Sequence[TestCase] | None, edits: Sequence[TextEdit]) -> bool:
            patched_source = _patch_source(self._source, edits)
            if selected_cases := subproblem_cases or written_cases:
                return self._passes_selected_cases(patched_source, selected_cases)
            return self._passes_unhidden_checks(patched_source)

        failed_cases = {case for case in cases if case.request in failed_requests}
        return self._run_search(program, cases, confirm_edits, context, failed_cases)

    def _find_package_fix(self, suite_grader: SuiteGrader) -> Fix | None:
        """Search the likely modules in turn. Each but the last may use half of what remains of the time budget."""
        package, time_budget = self._source, self._time_budget
        files = [package._replace(local_modules=()), *package.local_modules]
        program, cases = suite_grader.prepare_search(self._candidate_program, time_budget, self._result)

        def confirm_edits(file_index: int, _: Sequence[TestCase] | None, edits: Sequence[TextEdit]) -> bool:
            patched_package = replace_file_text(package, file_index, apply_text_edits(files[file_index].text, edits))
            return suite_grader.passes_visible_tests(patched_package, self._sandbox)

        starter_files = self._grader.answer_key["lesson"]["starter_files"]
        file_indices = rank_modules(files, starter_files, self._result) if cases else []
        for file_index in file_indices:
            deferred_seconds = 0.0 if file_index == file_indices[-1] else max(0, time_budget.remaining_seconds / 2)
            time_budget.remaining_seconds -= deferred_seconds
            module = files[file_index]._replace(local_modules=(*files[:file_index], *files[file_index + 1 :]))
            if edits := self._run_search(program._replace(source=module), cases, partial(confirm_edits, file_index)):
                return build_fix(module, edits, filename=escape_to_one_line(module.path))
            time_budget.remaining_seconds += deferred_seconds
        return None

    def _run_search(
        self,
        program: Program,
        cases: Sequence[TestCase],
        confirm_edits: Callable[[Sequence[TestCase] | None, Sequence[TextEdit]], bool],
        context: ClassContext = NO_CLASS,
        failed_cases: Collection[TestCase] = (),
    ) -> list[RepairEdit]:
        candidate_session = CandidateSession(self._time_budget, program, [case.request for case in cases])
        with self._open_session(self._source, candidate_session) as session:
            search = RepairSearch(candidate_session, cases, session.evaluate_results, confirm_edits, context)
            return search.find_fix(failed_cases)

    def _open_session(self, source: Source, candidate_session: CandidateSession | None = None) -> GradingSession:
        return GradingSession(self._grader, self._time_budget, self._grader.build_program(source), candidate_session)

    def _find_blocked_cases(self, cases: Sequence[TestCase]) -> dict[TestCase, frozenset[str]]:
        """Return those of `cases` that reach an unwritten function, each with the names of those functions."""
        answer_key = self._grader.answer_key
        unwritten_names = frozenset(list_unwritten_functions(answer_key, self._source))
        if not unwritten_names:
            return {}
        scopes = find_case_scopes(self._source.text, answer_key["card"]["defines"], cases)
        return {case: names for case, scope in zip(cases, scopes, strict=True) if (names := scope & unwritten_names)}

    def _passes_selected_cases(self, source: Source, cases: Sequence[TestCase]) -> bool:
        with self._open_session(source) as session:
            return all(case.is_correct and not case.violations for case in session.run_cases(cases))

    def _passes_unhidden_checks(self, source: Source) -> bool:
        """Return whether `source` passes everything that is not hidden, in new processes."""
        grader = self._grader
        has_cases = grader.visible_cases or grader.small_cases or grader.answer_key["probes"]
        if has_cases and not self._passes_visible_cases(source):
            return False
        return not grader.suite_grader or grader.suite_grader.passes_visible_tests(source, self._sandbox)

    def _passes_visible_cases(self, source: Source) -> bool:
        """Also run the small, the derived and the complexity cases."""
        grader = self._grader
        with self._open_session(source) as session:
            visible = session.run_cases(grader.visible_cases)
            unscored = session.run_cases([*grader.small_cases, *grader.derived_cases])
            if not all(case.is_correct for case in (*visible, *unscored)):
                return False
            if any(case.violations for case in visible):
                return False
            complexity_results = grader.run_complexity_cases(session.solution_session)
            return not find_complexity_violation(grader.answer_key["probes"], complexity_results)


def _patch_source(source: Source, edits: Sequence[TextEdit]) -> Source:
    """Apply `edits`, and move the start of each notebook cell by the lines that were added or removed above it."""
    cell_starts = []
    for cell_line, cell_number in source.cell_starts:
        added_line_count = 0
        for start, end, replacement in edits:
            edit_line = source.text.count("\n", 0, start) + 1
            if edit_line < cell_line:
                added_line_count += replacement.count("\n") - source.text.count("\n", start, end)
        cell_starts.append((cell_line + added_line_count, cell_number))
    return source._replace(text=apply_text_edits(source.text, edits), cell_starts=tuple(cell_starts))
