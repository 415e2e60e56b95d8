"""The answer key: all the data that grading needs. It contains no code of the reference or of a known mistake.

Its values are *packed* in the format of `models.codec`. Its field names are stored in published copies.
"""

from typing import Any, Literal, NotRequired, TypedDict

from grader.models.codec import pack_value, unpack_value
from grader.models.values import count_elements, to_python

ANSWER_KEY_VERSION = 3
CHECKER_ENTRY_POINT = "_grader_check"
UNLABELLED = "unlabelled"  # An `ArgumentType` of a checker's `got`, in which each `Table` becomes an array or a list.

# A known mistake's output on one input is one of these markers, or else a packed incorrect value.
OUTPUT_CORRECT = b""
OUTPUT_UNFINISHED = b"?"  # It did not finish, or was not run.
OUTPUT_RAISED = b"!"  # A prefix, which the exception's name follows.

ResultType = Literal["any", "ndarray", "tensor", "list", "tuple", "set", "dict", "float", "int", "bool", "str"]
Difficulty = Literal["easy", "medium", "hard"]

# The type, from the starter's annotation, that a written argument is converted to. It is one of:
#   None                                                             no conversion
#   ["ndarray" | "tensor" | "Series" | "DataFrame", dtype name or ""]
#   ["list" | "tuple" | "set" | "frozenset" | "deque", element type]
#   ["record", element type, element type, ...]                      a tuple with a type for each position
#   ["dict", value type]
type ArgumentType = list[Any] | None

type PackedArgs = dict[str, bytes]  # By name. For the default call, they are in the order of the starter's parameters.


class ProblemMetadata(TypedDict):
    """What is needed to list a problem and to match a file to it."""

    id: str
    title: str
    function: str  # The first of `defines`. A problem with tests may have none.
    defines: list[str]
    variables: NotRequired[list[str]]  # Those of `defines` that are not functions or classes. Absent if there are none.
    topic: str
    difficulty: Difficulty
    prerequisites: list[str]
    packages: list[str]  # Those required besides NumPy and the standard library.
    module: NotRequired[str]  # The name under which the problem's tests import a solution. Absent without tests.
    is_package: NotRequired[bool]  # Present if a solution is a directory of modules.


class ProblemStatement(TypedDict):
    """The text that a learner reads. It is Markdown, with LaTeX between dollar signs."""

    statement: str
    theory: str
    requirements: list[str]
    constraints: list[str]
    hints: list[str]
    starter: str  # For a package, all of `starter_files` joined.
    starter_files: NotRequired[dict[str, str]]  # For a package, by path within it.
    signatures: dict[str, str]  # The header of each of `defines`, such as `def f(x)`, `class A` or `x = ...`.


class GradingConfig(TypedDict):
    """How a solution is called, limited and compared."""

    parameters: list[str]  # Of the default call.
    arrivals: dict[str, ArgumentType]  # By parameter name.
    modifiable: list[str]  # The parameters whose arguments a solution may modify.
    returns: ResultType
    absolute: float
    relative: float
    tolerance_is_stated: bool  # False if `absolute` and `relative` are the defaults.
    decimals: int | None
    imports: list[str]
    forbid: list[str]
    cpu_seconds: float
    memory_mb: int
    fix: bool  # Whether the repair search is enabled.
    # Before each cell of a notebook: a seed for the global generators, or the values to give these variables.
    cell_seed: NotRequired[int | dict[str, int]]
    # Where a solution's top level stops: the `name` of an otter or nbgrader test, or the `code` of another test.
    checkpoint: NotRequired[dict[str, str]]


class CapturePoint(TypedDict):
    """An expression in a script whose value is recorded."""

    label: str
    line: int
    bare: bool  # It is not printed, so it is compared only where the reference's value is not None.


class Script(TypedDict):
    """Code that exercises a solution in place of the default call."""

    text: str
    code: str  # `text`, line for line, with each capture point wrapped in a call that records it.
    sites: list[CapturePoint]
    ends: list[int]  # The last line of each top-level statement.
    in_place: bool  # It was generated for a default call whose result is its modified arguments.


class CaseInput(TypedDict):
    """What is needed to run a case."""

    args: PackedArgs
    script: str  # A key of `AnswerKey.scripts`, or empty for the default call.
    seed: int


class TestCaseData(CaseInput):
    """An input with its expected value."""

    expected: bytes  # Not rounded, even if the problem requires rounding.
    spread: bytes  # Empty, or a packed vector: the concatenated `error_bounds` of the arrays in `expected`.
    absolutes: bytes  # The same for their `absolute_tolerances`. If empty, the tolerance in `GradingConfig` applies.
    unjudged: list[tuple[int, int]]  # A bare capture point, and the index of a visit at which the reference gave None.
    check: str  # A key of `AnswerKey.checks`, or empty.
    is_random: bool  # The result depends on `seed`.


class ScoredCaseData(TestCaseData):
    """A case that counts towards the score."""

    name: str
    weight: float
    generated: bool


class ComplexityCase(CaseInput):
    """An input on which steps are counted."""

    size: int


class Mistake(TypedDict):
    """A known mistake, which is recognised by its outputs."""

    id: str
    message: str
    behaviours: list[list[bytes]]  # For each variant, its output on each visible case and then on each small case.
    may_modify: bool  # Whether any variant modifies an argument that it should not.


class MistakePair(TypedDict):
    """Two known mistakes in one solution."""

    ids: list[str]
    behaviours: list[list[bytes]]  # As in `Mistake`, but only small inputs are run.


type Digest = list[float]  # Of one value. See `sandbox/guest/variable_digests.py`.


class IntermediateValues(TypedDict):
    """What the reference's variables hold on some visible cases."""

    cases: list[int]  # Indices into `AnswerKey.shown`.
    digests: list[list[Digest]]  # For each variable, one for each of `cases`.


class SuiteTest(TypedDict):
    """A pytest item that counts towards the score."""

    node_id: str
    name: str
    weight: float


class RecordedCase(TypedDict):
    """Some of the calls that a visible test makes, as a script. Only the repair search runs it."""

    node_id: str
    code: str  # As in `Script`.
    expected: bytes  # The reference's trace.
    step_count: int  # Of the reference.


class SuitePart(TypedDict):
    """The visible or the hidden tests of a problem, with everything that is needed to run them."""

    files: dict[str, bytes]  # By path relative to the problem file. The visible part has nothing of the hidden tests.
    targets: list[str]  # Those of `files` that pytest collects from.
    defines: list[str]  # The solution's top-level names that `files` use.
    variables: list[str]  # Those of `defines` that are not functions or classes.
    tests: list[SuiteTest]
    recording: bytes  # The reference's replies to `tests`.
    behaviours: dict[str, list[list[bytes]]]  # By known mistake, each variant's output on each visible test.
    operator_tests: list[str]  # The node ids of the tests that compare values with an operator of the solution's.
    reference_copy: str  # One of the visible `files` that has some of the reference's code, or empty.
    # These are only in the visible part. See `TestSuite` for the last two.
    recorded_cases: NotRequired[list[RecordedCase]]
    placeholder_paths: NotRequired[list[str]]
    withheld_digests: NotRequired[list[str]]


class AnswerKey(TypedDict):
    """A compiled problem."""

    version: int
    problem_sha256: str
    seed: int
    packages: str  # Changes with the permitted packages on this machine, which invalidates cached results.
    card: ProblemMetadata
    lesson: ProblemStatement
    rules: GradingConfig
    files: dict[str, bytes]  # The support files, by their paths relative to the solution.
    scripts: dict[str, Script]
    checks: dict[str, str]  # Each is source code that defines `CHECKER_ENTRY_POINT`.
    shown: list[ScoredCaseData]  # The visible cases.
    hidden: list[ScoredCaseData]
    ladder: list[TestCaseData]  # The small cases, by size. They are used for feedback and are not scored.
    probes: list[ComplexityCase]  # Empty unless the problem requires one pass.
    mistakes: list[Mistake]
    pairs: list[MistakePair]
    derived: NotRequired[list[TestCaseData]]  # Variations of the visible cases. Only the repair search runs them.
    intermediates: NotRequired[IntermediateValues]
    shown_tests: NotRequired[SuitePart]
    hidden_tests: NotRequired[SuitePart]


def get_suite_part(answer_key: AnswerKey, *, hidden: bool) -> SuitePart | None:
    return answer_key.get("hidden_tests") if hidden else answer_key.get("shown_tests")


def list_case_weights(answer_key: AnswerKey, *, hidden: bool) -> list[float]:
    """Returns the weight of each hidden or each visible case. The tests follow the other cases."""
    weights = [case["weight"] for case in (answer_key["hidden"] if hidden else answer_key["shown"])]
    part = get_suite_part(answer_key, hidden=hidden)
    return weights + [test["weight"] for test in part["tests"]] if part else weights


def has_hidden_cases(answer_key: AnswerKey) -> bool:
    return bool(answer_key["hidden"]) or "hidden_tests" in answer_key


def is_incorrect_value(output: bytes) -> bool:
    """Whether a known mistake's `output` is a packed value, as opposed to one of the `OUTPUT_*` markers."""
    return output not in (OUTPUT_CORRECT, OUTPUT_UNFINISHED) and not output.startswith(OUTPUT_RAISED)


def pack_args(args: dict[str, Any]) -> PackedArgs:
    return {name: pack_value(argument, exact=True) for name, argument in args.items()}


def unpack_args(args: PackedArgs) -> dict[str, Any]:
    return {name: to_python(unpack_value(packed, exact=True)) for name, packed in args.items()}


def count_argument_elements(args: PackedArgs) -> int:
    return sum(count_elements(unpack_value(packed, exact=True)) for packed in args.values())
