"""Describes the exception that failed a test, or the statement at which it was stopped."""

import doctest
import linecache
import re
import sys
import textwrap
import traceback
from itertools import islice
from types import CodeType
from typing import NamedTuple

from grader.sandbox.suite.memory_files import SUITE_ROOT, get_relative_path

MAX_MESSAGE_CHARACTERS = 2000
_MAX_STATEMENT_LINES = 12


class Failure(NamedTuple):
    message: str
    path: str = ""
    line: int = 0
    statement: str = ""


def unwrap_error(error: BaseException) -> BaseException:
    """Returns the exception of the test's own code that pytest or doctest wrapped in `error`, or else `error`."""
    if type(error).__name__ == "MultipleDoctestFailures":
        return unwrap_error(vars(error)["failures"][0])
    if type(error).__name__ in ("CollectError", "ConftestImportFailure") and error.__cause__:
        return unwrap_error(error.__cause__)
    return error


def describe_failure(error: BaseException) -> Failure:
    if isinstance(error, doctest.DocTestFailure | doctest.UnexpectedException):
        return _describe_doctest_failure(error)
    failure = Failure(_format_error(error))
    entry = error.__traceback__
    while entry:
        if located := _locate_instruction(failure.message, entry.tb_frame.f_code, entry.tb_lasti, entry.tb_lineno):
            failure = located
        entry = entry.tb_next
    return failure


def describe_running_statement() -> Failure:
    """Returns the location of the innermost statement of the suite, or doctest example, on the caller's stack."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        if failure := _locate_instruction("", frame.f_code, frame.f_lasti, line):
            return failure
        if frame.f_globals is vars(doctest) and frame.f_code.co_name == "__run":
            return _locate_example("", frame.f_locals["test"], frame.f_locals["example"])
    return Failure("")


def _locate_instruction(message: str, code: CodeType, offset: int, line: int) -> Failure | None:
    """Returns None unless `code` is the suite's. `offset` and `line` are those of the instruction."""
    path = get_relative_path(code.co_filename)
    if not path:
        return None
    _, end_line, _, _ = next(islice(code.co_positions(), offset // 2, None))
    lines = linecache.getlines(code.co_filename)[line - 1 : end_line or line]
    return Failure(message, path, line, textwrap.dedent("".join(lines[:_MAX_STATEMENT_LINES])).rstrip())


def _locate_example(message: str, test: doctest.DocTest, example: doctest.Example) -> Failure:
    line = (test.lineno or 0) + example.lineno + 1
    return Failure(message, get_relative_path(test.filename or "") or "", line, example.source.rstrip())


def _describe_doctest_failure(error: doctest.DocTestFailure | doctest.UnexpectedException) -> Failure:
    if isinstance(error, doctest.DocTestFailure):
        expected, actual = (textwrap.indent(text or "(nothing)\n", "    ") for text in (error.example.want, error.got))
        message = f"Expected:\n{expected}Got:\n{actual}".rstrip()[:MAX_MESSAGE_CHARACTERS]
    else:
        message = _format_error(error.exc_info[1])
    return _locate_example(message, error.test, error.example)


def _format_error(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        text = "".join(traceback.format_exception_only(error))
    else:
        try:
            text = str(error)
        except Exception:
            text = ""
        if not isinstance(error, AssertionError) or not text:
            text = f"{type(error).__name__}: {text}".removesuffix(": ")
    text = "\n".join([text.strip(), *map(str, getattr(error, "__notes__", ()))])[:MAX_MESSAGE_CHARACTERS]
    text = re.sub(r"\n *(Use -v to get more diff|\(use -v to get more diff\))", "", text)
    return text.replace(f"{SUITE_ROOT}/", "").replace(" (unknown location)", "")
