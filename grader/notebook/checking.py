"""Grades a caller's variables, records the progress, and displays the report."""

import marshal
import threading
from contextlib import closing
from typing import Any, cast

from grader.grading.problem_grader import ProblemGrader
from grader.models.answer_key import AnswerKey, list_case_weights
from grader.models.results import redact_fix
from grader.notebook.live.libraries import import_packages
from grader.notebook.live.object_graph import Namespace
from grader.notebook.live.sandbox import LiveSandbox
from grader.notebook.live.solution import LiveSolution
from grader.notebook.report import Report, display_fix
from grader.practice.progress import record_passed_problems
from grader.problems.published import redact_answer_key
from grader.utils.errors import GraderError
lazy from grader.notebook.fix_search import find_live_fix

_CHECK_LOCK = threading.RLock()  # A check redirects the process's streams, and seeds its random generators.
_problem_graders: dict[str, ProblemGrader] = {}


def check_variables(
    answer_key: AnswerKey, variables: Namespace, caller_globals: Namespace, *, fix: bool, reveal: bool
) -> Report:
    """`variables` are the names in the caller's scope. `fix` and `reveal` are as for `grader.check`."""
    if answer_key["card"].get("is_package"):
        raise GraderError(f"The solution to `{answer_key['card']['id']}` is a package. Use `grader check` on it.")
    problem_grader = _get_problem_grader(_remove_hidden_cases(answer_key))
    # Before the interpreter's state is saved, as a sandbox imports them before it loads a solution.
    import_packages(answer_key["card"]["packages"])
    with _CHECK_LOCK:
        solution = LiveSolution(answer_key, variables, caller_globals)
        source = solution.reconstruction.source
        with closing(LiveSandbox(solution, problem_grader.build_program(source))) as sandbox:
            result = problem_grader.grade_solution(source, sandbox, submission="", learner="")
    result = marshal.loads(marshal.dumps(cast(Any, result)))  # A deep copy: it shares objects with the cached cases.
    record_passed_problems([result])
    report = Report(result)
    report.display()
    should_search = fix and not report.passed and problem_grader.should_search_for_fix(result)
    if should_search and (found_fix := find_live_fix(problem_grader, solution.reconstruction, result)):
        result["fix"] = visible_fix = found_fix if reveal else redact_fix(found_fix)
        display_fix(visible_fix)
    return report


def _remove_hidden_cases(answer_key: AnswerKey) -> AnswerKey:
    if not any(list_case_weights(answer_key, hidden=False)):
        raise GraderError(f"Only hidden cases score `{answer_key['card']['id']}`. Use `grader check` on a file.")
    return redact_answer_key(answer_key)


def _get_problem_grader(answer_key: AnswerKey) -> ProblemGrader:
    """Reuse the prepared cases of the previous check, unless the problem has changed since."""
    problem_id = answer_key["card"]["id"]
    if problem_id not in _problem_graders or _problem_graders[problem_id].answer_key != answer_key:
        _problem_graders[problem_id] = ProblemGrader(answer_key)
    return _problem_graders[problem_id]
