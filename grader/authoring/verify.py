"""`grader verify`: checks that a problem accepts its reference and rejects incorrect code."""

from graphlib import CycleError, TopologicalSorter
from typing import Literal, TypedDict

from grader.authoring.case_entries import add_case_entries
from grader.authoring.examples import lint_doctest_examples
from grader.authoring.lint import ProblemLinter
from grader.authoring.mutation_testing import MutationTester, generate_reference_mutants
from grader.grading.bank_grader import BankGrader
from grader.grading.problem_grader import ProblemGrader
from grader.markup.lint import lint_problem_markup
from grader.models.answer_key import list_case_weights
from grader.problems.author_code import AuthorCodeRunner
from grader.problems.bank import ProblemBank, cache_answer_key
from grader.problems.compiler import compile_reference
from grader.problems.loader import LoadedProblem
from grader.utils.errors import ProblemError, suggest_close_match
from grader.utils.packages import OPTIONAL_PACKAGE, explain_missing_package, find_missing_packages
from grader.utils.text import escape_unprintable


class VerificationReport(TypedDict):
    id: str
    status: Literal["sound", "weak", "invalid", "skipped"]  # A problem is skipped if it needs torch, which is missing.
    cases: int
    mistakes: int
    mutants: int
    findings: list[str]
    notes: list[str]  # They do not affect `status`.
    suggested_cases: list[str]  # Entries for `cases`, as YAML, that kill the mutants in `findings`.
    added_cases: list[str]


def verify_problem(grader: BankGrader, problem_id: str, *, add_cases: bool = False) -> VerificationReport:
    """With `add_cases`, it adds the suggested cases to the problem file, and reports on the new file."""
    report = _verify_file(grader, problem_id)
    if not (add_cases and report["suggested_cases"]):
        return report
    add_case_entries(grader.bank.load_problem(problem_id), report["suggested_cases"])
    return {**_verify_file(grader, problem_id), "added_cases": report["suggested_cases"]}


def _verify_file(grader: BankGrader, problem_id: str) -> VerificationReport:
    report: VerificationReport = {
        "id": problem_id,
        "status": "skipped",
        "cases": 0,
        "mistakes": 0,
        "mutants": 0,
        "findings": [],
        "notes": [],
        "suggested_cases": [],
        "added_cases": [],
    }
    try:
        problem = grader.bank.load_problem(problem_id)
        _validate_prerequisites(grader.bank, problem)
        # Any other missing package may be a typo, so it makes the problem invalid.
        if find_missing_packages(problem.metadata["packages"], grader.sandbox_name) == [OPTIONAL_PACKAGE]:
            report["findings"] = [explain_missing_package(OPTIONAL_PACKAGE, grader.sandbox_name)]
            return report
        findings = _collect_findings(grader, problem, report)
        report["status"] = "weak" if findings else "sound"
    except ProblemError as error:
        findings = [str(error)]
        report["status"] = "invalid"
    report["findings"] = list(map(escape_unprintable, findings))
    return report


def _collect_findings(grader: BankGrader, problem: LoadedProblem, report: VerificationReport) -> list[str]:
    """Compiles `problem` again and caches the result, runs every check on it, and fills in the rest of `report`."""
    with AuthorCodeRunner(problem, grader.get_sandbox()) as runner:
        reference = compile_reference(runner, grader.seed or 0)
        answer_key = reference.answer_key
        cache_answer_key(problem, answer_key, grader.sandbox_name)
        report["cases"] = sum(len(list_case_weights(answer_key, hidden=hidden)) for hidden in (False, True))
        report["mistakes"] = len(problem.spec.mistakes)
        problem_grader = ProblemGrader(answer_key)
        linter = ProblemLinter(runner, problem_grader)
        findings = [*linter.lint_generator_determinism(), *linter.lint_reference()]
        if not findings:  # The other checks assume reproducible cases and a reference that passes.
            mutants = generate_reference_mutants(reference)
            report["mutants"] = len(mutants)
            findings += linter.lint_set_order()
            findings += linter.lint_starter()
            findings += linter.lint_mistakes()
            findings += lint_doctest_examples(runner)
            findings += linter.lint_rounding()
            findings += linter.lint_constant_answers(has_mutants=bool(mutants))
            findings += linter.lint_flaky_checkers()
            findings += linter.lint_solution_operators()
            with MutationTester(reference, problem_grader) as mutation_tester:
                mutation_report = mutation_tester.run_mutants(mutants)
            findings += mutation_report.findings
            report["notes"] = list(map(escape_unprintable, mutation_report.notes))
            report["suggested_cases"] = mutation_report.case_entries
        findings += lint_problem_markup(grader.bank, answer_key)
    return findings


def _validate_prerequisites(bank: ProblemBank, problem: LoadedProblem) -> None:
    """Raises ProblemError if a prerequisite of `problem` is not in `bank`, or if it leads to a cycle."""
    for index, prerequisite_id in enumerate(problem.spec.prerequisites):
        if prerequisite_id not in bank.problem_ids:
            suggestion = suggest_close_match(prerequisite_id, bank.problem_ids)
            message = f"there is no problem `{prerequisite_id}`.{suggestion}"
            raise problem.create_error(("prerequisites", index), message)
    graph = {problem.id: problem.spec.prerequisites}
    pending_ids = list(problem.spec.prerequisites)
    while pending_ids:
        prerequisite_id = pending_ids.pop()
        if prerequisite_id not in graph and prerequisite_id in bank.problem_ids:
            graph[prerequisite_id] = bank.load_problem(prerequisite_id).spec.prerequisites
            pending_ids += graph[prerequisite_id]
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        raise problem.create_error(("prerequisites",), f"these form a cycle: {' → '.join(error.args[1])}.") from None
