"""The result document: plain JSON data that is already redacted and printable, so reports only have to lay it out."""

from typing import Any, Literal, NotRequired, Required, TypedDict

RESULTS_VERSION = 1

SCRIPT_FILENAME = "<script>"

CaseStatus = Literal["passed", "wrong", "error", "timeout", "memory", "skipped"]

# Every state except "graded" is a reason why there was no code to grade.
ResultState = Literal["graded", "missing", "unmatched", "unreadable"]


class Finding(TypedDict):
    """A known mistake or a violated requirement."""

    id: str
    message: str


class DiffRow(TypedDict):
    """One array element, formatted for display."""

    index: str
    expected: str
    got: str
    wrong: bool


class Diff(TypedDict):
    """The array elements around the first mismatch, with enough digits to show it."""

    part: str  # The path to the array, such as "[1]". Empty if the array is the whole result.
    rows: list[DiffRow]
    before: int  # The number of elements that are omitted on each side of `rows`.
    after: int


class Plot(TypedDict):
    """A long vector, sampled at the indices `t`. An interval that contains a mismatch is sampled at one."""

    length: int
    t: list[int]
    expected: list[float | str]
    got: list[float | str]
    wrong: list[bool]


class SourceLocation(TypedDict):
    file: str  # Empty for the solution itself, and `SCRIPT_FILENAME` for the case's script.
    cell: int | None
    line: int  # In a notebook, counted within the cell.


class SkippedStatement(SourceLocation):
    """A top-level statement that was not run, or failed, while the solution was loaded."""

    reason: str


class FixLine(SourceLocation):
    """A line that a fix points to."""

    text: str  # Including its indentation.
    start: int  # `text[start:end]` is highlighted.
    end: int


class LineChange(SourceLocation):
    """Consecutive lines and their replacement. Either may be empty."""

    before: list[str]
    after: list[str]


class Fix(TypedDict):
    """Lines whose change makes every visible case pass. `patched` and `changes` are present only if it is revealed."""

    lines: list[int]  # In the source as it was graded, in which a notebook's cells are joined.
    message: str
    marked: list[FixLine]  # One for each of `lines`.
    patched: NotRequired[str]  # The whole changed source. It is the only part of a result that is not escaped.
    changes: NotRequired[list[LineChange]]
    signature: NotRequired[list[str]]  # Only in the journal, with `patched`. See `repair.known_fixes`.


class RecordedValue(TypedDict):
    """The value of one expression in a script."""

    expression: str
    value: Any
    value_text: NotRequired[str]  # See `CaseDetail.expected_text`.


class Assertion(TypedDict):
    """The statement of a test at which it failed."""

    file: str
    line: int
    code: str


class CaseDetail(TypedDict, total=False):
    """The input, the values and the explanation of a case."""

    message: str
    call: str  # Python code that reproduces the case, unless the arguments are abridged. For a test, one call in it.
    assertion: Assertion
    explanation: str  # pytest's, for a test.
    script: str  # The case's script, up to the failure.
    expression: str  # The expression in `script` that `expected` and `got` belong to.
    earlier: list[RecordedValue]  # The last few values before that one, which were correct.
    args: dict[str, Any]
    expected: Any
    got: Any
    expected_text: str  # In Python syntax. Present if the value contains a tuple, which JSON cannot represent.
    got_text: str
    checked: bool  # A checker evaluated the case, so `expected` is only one of the correct answers.
    output: str
    traceback: list[str]
    places: list[SourceLocation]  # One for each line of `traceback`.
    diff: Diff
    plot: Plot


class CaseResult(CaseDetail, total=False):
    name: Required[str]
    hidden: Required[bool]
    status: Required[CaseStatus]
    generated: bool
    weight: float  # Absent if it is 1.


class WeightGroup(TypedDict):
    """Counts of the cases that have the same weight."""

    weight: float
    cases: int
    right: int  # The cases with correct values, whether or not they violate a requirement.


class Deduction(TypedDict):
    """The fraction of the score that is lost for one violated requirement."""

    id: str | None  # The requirement's id, or None if only a hidden case violates it.
    share: float


class Scoring(TypedDict):
    """The terms from which a score was calculated."""

    weights: list[WeightGroup]
    deductions: list[Deduction]


class Result(TypedDict, total=False):
    """Everything that is reported about one solution to one problem."""

    submission: Required[str | None]
    learner: Required[str]
    problem: Required[str | None]
    state: Required[ResultState]
    passed: Required[bool]
    score: Required[float]
    sandbox: Required[str | None]
    diagnosis: Required[list[Finding]]  # The known mistakes that match.
    broken: Required[list[Finding]]  # The violated requirements.
    pattern: Required[str | None]
    counterexample: Required[CaseDetail | None]
    cases: Required[list[CaseResult]]
    fix: Fix | None  # Absent from results that the first release stored.
    matching_variables: list[str]  # Those of the solution that equal intermediate values of the reference.
    code: str  # The source, only for the instructor's report.
    scoring: Scoring  # Present if the cases ran and the solution did not pass.
    message: str  # Why no case could run.
    traceback: list[str]
    places: list[SourceLocation]
    output: str  # What the file printed while it was loaded.
    skipped: list[SkippedStatement]
    cell_errors: list[str]  # For a notebook, the first five errors among `skipped`.
    note: str  # How the file was selected, if there were several.
    practice: bool  # The answer key had no hidden cases, so a pass covers only the visible ones.
    complete: bool  # Set with `practice` by `grade` if no hidden case was removed, so a pass is final.
    seed: int
    source_sha256: str
    problem_sha256: str
    versions: dict[str, str]


def create_empty_result(
    state: ResultState, *, submission: str | None, learner: str, problem: str | None, message: str = ""
) -> Result:
    """Returns a result with a score of 0 and no cases."""
    result: Result = {
        "submission": submission,
        "learner": learner,
        "problem": problem,
        "state": state,
        "passed": False,
        "score": 0.0,
        "sandbox": None,
        "diagnosis": [],
        "broken": [],
        "pattern": None,
        "counterexample": None,
        "fix": None,
        "cases": [],
    }
    if message:
        result["message"] = message
    return result


def describe_pass(result: Result) -> str:
    """Returns the verdict for a passing `result`, which is provisional if hidden cases may not have been run."""
    return "the cases here pass" if result.get("practice") and not result.get("complete") else "passed"


def get_findings(result: Result) -> list[Finding]:
    """Returns the diagnosis, followed by the violations that it does not already include."""
    diagnosed_ids = {finding["id"] for finding in result["diagnosis"]}
    return result["diagnosis"] + [finding for finding in result["broken"] if finding["id"] not in diagnosed_ids]


def redact_fix(fix: Fix) -> Fix:
    """Returns `fix` without the fields that reveal the edit."""
    return {"lines": fix["lines"], "message": fix["message"], "marked": fix["marked"]}


def format_location(location: SourceLocation) -> str:
    """Formats `location` as in "line 3" or "helpers.ipynb, cell 2, line 3"."""
    parts = []
    if location["file"]:
        parts.append("the script" if location["file"] == SCRIPT_FILENAME else location["file"])
    if location["cell"] is not None:
        parts.append(f"cell {location['cell']}")
    parts.append(f"line {location['line']}")
    return ", ".join(parts)


def format_skipped_statements(result: Result) -> list[str]:
    """Returns one line for each skipped statement, with its location and reason."""
    lines = [f"{format_location(statement)}: {statement['reason']}" for statement in result.get("skipped", ())]
    return lines or result.get("cell_errors", [])  # The first release stored only `cell_errors`.


def format_percent(score: float) -> str:
    """Formats `score` as a whole percentage. A score below 1 is never rounded up to 100%."""
    max_percent = 100 if score >= 1 else 99
    return f"{min(round(score * 100), max_percent)}%"
