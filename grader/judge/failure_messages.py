"""Explains a call that returned no value, because of an exception, a crash or an exceeded limit."""

import re
import sys
from itertools import groupby

from grader.judge.cases import TestCase
from grader.judge.locations import resolve_location
from grader.models.answer_key import AnswerKey, Script
from grader.models.results import CaseDetail, format_location
from grader.models.source import Source
from grader.sandbox import frames
from grader.sandbox.execution_result import ExecutionResult

_HINTS_BY_EXCEPTION = {
    "RecursionError": "Python allows about 1,000 nested calls. Check the base case, or use a loop.",
    "SystemExit": "Remove the call that exits: the function must return its result.",
    "PermissionError": "Solutions cannot write files, read their own, or use the network or other processes.",
    "NotImplementedError": "Replace that line with your solution.",
}
# `tempfile`, SQLite and `torch.save` report a denied write with these messages instead of a PermissionError.
_DENIED_WRITE_PATTERN = re.compile(
    r"No usable temporary directory|unable to open database file|File .* cannot be opened"
)


def explain_failure(
    execution: ExecutionResult,
    answer_key: AnswerKey,
    source: Source,
    case: TestCase | None = None,
    *,
    script: Script | None = None,
    is_test: bool = False,
) -> CaseDetail:
    """Returns the message and the traceback for `execution`, which ran `case`, or else a test or the loading.

    `script` is the learner's own input, which ran in place of a case. The line numbers of a case's script include the
    lines that assign its arguments, which the report shows above it.
    """
    is_loading = not (case or script or is_test)
    detail: CaseDetail = {"message": _describe_failure(execution, answer_key, is_loading=is_loading)}
    script = case.script if case else script
    starts_in_script = bool(execution.frames) and execution.frames[0].file_index == frames.SCRIPT_FILE
    setup_line_count = 0
    if case and script and starts_in_script:
        excerpt = case.get_script_excerpt(execution.frames[0].line)
        detail |= excerpt
        setup_line_count = _count_setup_lines(case, excerpt)
    return detail | _build_traceback(execution, answer_key, source, script, setup_line_count)


def _count_setup_lines(case: TestCase, excerpt: CaseDetail) -> int:
    """Returns how many lines a report shows above the script in `excerpt`."""
    if "call" in excerpt:
        return excerpt["call"].count("\n") - excerpt["script"].count("\n")
    return len(case.data["args"])  # The report abridges each argument to one line.


def _build_traceback(
    execution: ExecutionResult, answer_key: AnswerKey, source: Source, script: Script | None, setup_line_count: int
) -> CaseDetail:
    """Returns a detail with `traceback` and `places`, or an empty one if no frame is in a known file."""
    traceback_lines = []
    locations = []
    # A comprehension can have a frame of its own on its caller's line, so only the first frame on a line is kept.
    for (file_index, line), line_frames in groupby(execution.frames, key=lambda frame: (frame.file_index, frame.line)):
        resolved = resolve_location(answer_key, source, script, file_index, line)
        if not resolved:
            continue
        if file_index == frames.SCRIPT_FILE:
            resolved.location["line"] += setup_line_count
        function_name = next(line_frames).function
        scope = "" if function_name == "<module>" else f", in {function_name}"
        traceback_lines.append(f"{format_location(resolved.location)}{scope}: {resolved.code}")
        locations.append(resolved.location)
    return {"traceback": traceback_lines, "places": locations} if locations else {}


def _describe_failure(execution: ExecutionResult, answer_key: AnswerKey, is_loading: bool) -> str:
    config = answer_key["rules"]
    phase = " while the file was loading" if is_loading else ""
    if execution.exception == frames.ENDLESS_LOOP:
        return execution.message
    if execution.status == "timeout":
        if execution.frames:
            hint = "This loop was still running. Does it ever end?"
        else:
            hint = "Is there a loop that never ends?"
        return f"Ran out of time{phase}: the limit is {config['cpu_seconds']:g} s. {hint}"
    if execution.exception == frames.SHOWS_TOO_MUCH:
        return "With your code the script shows far more values than it should. Is there a loop that never ends?"
    if execution.status == "memory":
        limit = f"the limit is {config['memory_mb']:,} MB" if config["memory_mb"] else "the browser would give no more"
        return f"Ran out of memory{phase}: {limit}."
    if execution.status == "skipped":
        return "Not run, after earlier cases ran out of time or memory."
    if execution.status == "crashed":
        return f"Your code {execution.message}{phase}."
    return _describe_exception(execution, answer_key)


def _describe_exception(execution: ExecutionResult, answer_key: AnswerKey) -> str:
    exception, message = execution.exception, execution.message
    signatures = answer_key["lesson"]["signatures"]
    if exception == frames.NO_FUNCTION:
        for name in re.findall(r"`(\w+)`", message):
            if name in signatures and name not in answer_key["card"].get("variables", ()):
                return f"{message} It must be `{signatures[name]}:`."
        return message
    if exception == frames.NO_VALUE:
        return message
    if exception == frames.BAD_SIGNATURE and answer_key["card"]["function"] in signatures:
        signature = signatures[answer_key["card"]["function"]]
        return f"Your function cannot be called with the arguments: {message}. It must be `{signature}:`."
    if exception == frames.FORBIDDEN:
        return f"This problem must be solved without `{message}`, and your answer uses it."
    summary = f"{exception}: {message}" if message else exception
    hint = _get_exception_hint(exception, message)
    return f"{summary.rstrip('.')}. {hint}" if hint else summary


def _get_exception_hint(exception: str, message: str) -> str:
    """Returns advice for a common exception, or an empty string."""
    if match := re.fullmatch(r"name '(\w+)' is not defined", message):
        undefined_name = match[1]
        if undefined_name == "np":
            return "Add `import numpy as np` at the top of the file."
        if undefined_name in sys.stdlib_module_names or undefined_name == "numpy":
            return f"If you mean the module, add `import {undefined_name}` at the top of the file."
    if message == "can't start new thread":
        return "Solutions run in a single thread."
    if _DENIED_WRITE_PATTERN.search(message):
        return "Solutions cannot write files. Keep the data in memory, as with `io.StringIO`."
    return _HINTS_BY_EXCEPTION.get(exception, "")
