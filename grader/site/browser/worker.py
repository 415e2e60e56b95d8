"""Handles the requests that worker.js receives: grade a solution, run custom input, or search for a fix."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from grader.grading.fix_finder import FixFinder
from grader.grading.problem_grader import ProblemGrader
from grader.models.answer_key_json import parse_answer_key
from grader.models.source import Source
from grader.reports.layout import build_result_blocks
from grader.reports.listing import build_fix_blocks
from grader.site.browser.custom_input import has_demo_code, run_custom_input
from grader.site.browser.in_process import InProcessSandbox
from grader.site.browser.listeners import GradingProgressListener, NullListener
from grader.site.browser.messages import JsonObject, PostMessage, serialize_blocks
from grader.submissions.reading import parse_source_text
from grader.utils.errors import PlatformLimitError

_SEARCH_TIMEOUT_SECONDS = 30  # A safety limit only: the search has its own step budget.


def handle_request(request_json: str, post_json: Callable[[str], object]) -> str:
    """Runs the task that `request_json` names, and returns the response as JSON.

    `post_json` receives progress messages during the task, because a call that never returns gives no response.
    """

    def post_message(message: JsonObject) -> None:
        post_json(json.dumps(message))

    request = json.loads(request_json)
    problem_grader = _load_problem_grader(request["answer_key"])
    source = parse_source_text(request["code"])
    try:
        match request["task"]:
            case "grade":
                response = _grade_solution(problem_grader, source, request["skipped_statements"], post_message)
            case "custom_input":
                blocks = run_custom_input(problem_grader, source, request["script"], post_message)
                response = {"blocks": serialize_blocks(blocks)}
            case "search":
                response = _search_for_fix(problem_grader, source, request["result_json"], post_message)
    except PlatformLimitError as error:
        response = {"error": str(error)}
    return json.dumps(response)


def _grade_solution(
    problem_grader: ProblemGrader, source: Source, skipped_statements: list[list[Any]], post_message: PostMessage
) -> JsonObject:
    """Grades `source` and returns the verdict with its report.

    `skipped_statements` is empty on the first attempt. On a retry it comes from the last "load_step" message of the
    worker that the page terminated.
    """
    program = problem_grader.build_program(source)._replace(skipped_statements=tuple(map(tuple, skipped_statements)))
    sandbox = InProcessSandbox(GradingProgressListener(problem_grader, program, post_message))
    evaluation = problem_grader.evaluate_solution(source, sandbox, program.skipped_statements)
    filename = f"{problem_grader.answer_key['card']['id']}.py"
    result = problem_grader.build_result(source, evaluation, sandbox, submission=filename, learner="")
    return {
        "passed": result["passed"],
        "loaded": "message" not in result,
        "statuses": [case["status"] for case in result["cases"]],
        "blocks": serialize_blocks(build_result_blocks(result, "collapsible")[1:]),  # The page renders its own verdict.
        "has_demo_code": not program.skipped_statements and has_demo_code(source),
        # The page passes this back in a "search" request. It is a string because JavaScript rounds large integers.
        "result_json": json.dumps(result) if problem_grader.should_search_for_fix(result) else "",
    }


def _search_for_fix(
    problem_grader: ProblemGrader, source: Source, result_json: str, post_message: PostMessage
) -> JsonObject:
    """Runs the repair search on `source`, whose failing result is `result_json`."""
    post_message({"kind": "call_started", "timeout_seconds": _SEARCH_TIMEOUT_SECONDS})
    fix = FixFinder(problem_grader, source, InProcessSandbox(NullListener()), json.loads(result_json)).find_fix()
    if not fix:
        return {"blocks": [], "suspect_lines": []}
    return {"blocks": serialize_blocks(build_fix_blocks(fix)), "suspect_lines": fix["marked"]}


@lru_cache(maxsize=1)
def _load_problem_grader(answer_key_json: str) -> ProblemGrader:
    answer_key = parse_answer_key(answer_key_json)
    # Only the browser limits memory here, so no message may quote the problem's limit.
    answer_key["rules"]["memory_mb"] = 0
    return ProblemGrader(answer_key)
