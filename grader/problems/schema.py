"""The keys of a problem file. Both the loader and the JSON Schema derive from these definitions.

The names and docstrings of the Structs appear in the JSON Schema.
"""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, field, json

from grader.models.answer_key import Difficulty, ResultType

MAX_CASES = 10_000

NonEmptyString = Annotated[str, Meta(min_length=1)]
Identifier = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
NonNegativeFloat = Annotated[float, Meta(ge=0, le=1e9)]
Size = Annotated[int, Meta(ge=0)]
Seed = Annotated[int, Meta(ge=0, lt=2**32)]
SizeRange = Annotated[list[Size], Meta(min_length=2, max_length=2)]
ModuleName = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z_][A-Za-z0-9_]*)*$")]
PackageFiles = Annotated[dict[str, str], Meta(min_length=1)]
Replacements = Annotated[dict[str, str], Meta(min_length=1)]
ForbiddenName = Annotated[
    str, Meta(pattern=r"^\.?[A-Za-z_][A-Za-z0-9_]*$|^[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z_][A-Za-z0-9_]*)+$")
]


def _annotate(description: str, **constraints: Any) -> Meta:
    return Meta(description=description, **constraints)


class _StrictStruct(Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class Draw(_StrictStruct):
    """How to draw one argument: an optional shape, and exactly one source of entries."""

    shape: Annotated[list[Size | str], _annotate("Dimensions, such as [T], [T+1] or [S, 3].", max_length=8)] = []
    range: Annotated[tuple[float, float] | None, _annotate("Floats from low to high, of three or four digits.")] = None
    integers: Annotated[tuple[int, int] | None, _annotate("Integers from low to high, both included.")] = None
    choice: Annotated[list[Any] | None, _annotate("One of these values.")] = None
    index_into: Annotated[str | None, _annotate("Indices into another argument, or below a named size.")] = None
    probabilities: Annotated[bool, _annotate("Positive entries that sum to 1 along the last dimension.")] = False
    chance: Annotated[Annotated[float, Meta(ge=0, le=1)] | None, _annotate("Booleans, true with this chance.")] = None


class Generate(_StrictStruct, kw_only=True):
    """Seeded random cases."""

    count: Annotated[int, _annotate("How many cases.", ge=1, le=MAX_CASES)] = 5
    sizes: Annotated[dict[Identifier, Size | SizeRange], _annotate("Named sizes: a number, or [low, high].")] = {}
    args: Annotated[dict[str, Draw | bool | int | float], _annotate("How to draw each argument, or a constant.")] = {}
    code: Annotated[
        str | None,
        _annotate("Python that defines generate(rng, drawn) and returns a dict of arguments to add or replace."),
    ] = None


class CaseEntry(_StrictStruct):
    """One input, or a group of generated ones."""

    name: Annotated[NonEmptyString | int | None, _annotate("Shown to the learner, unless the case is hidden.")] = None
    args: Annotated[dict[str, Any] | None, _annotate("The arguments, by name.")] = None
    expected: Annotated[Any, _annotate("Optional. The reference must agree with it.")] = UNSET
    generate: Generate | None = None
    script: Annotated[NonEmptyString | None, _annotate("In place of the problem's.")] = None
    check: Annotated[NonEmptyString | None, _annotate("In place of the problem's.")] = None
    hidden: Annotated[bool, _annotate("Show only the verdict.")] = False
    weight: Annotated[NonNegativeFloat, _annotate("Its share of the score. In a generated group, each case's.")] = 1.0


class TestsEntry(_StrictStruct):
    """A file or a directory of pytest or unittest tests."""

    path: Annotated[NonEmptyString, _annotate("From the problem file, and inside its directory.")]
    hidden: Annotated[bool, _annotate("Show only the verdict of each of its tests.")] = False


class Checkpoint(_StrictStruct):
    """The test at which a solution's top level stops. It has exactly one of these keys."""

    name: Annotated[NonEmptyString | None, _annotate("Of an otter question, or nbgrader's id of a test cell.")] = None
    code: Annotated[NonEmptyString | None, _annotate("The test's statements, up to one that identifies it.")] = None


class MistakeEntry(_StrictStruct):
    """A known wrong solution. Each edit and each piece of code is one spelling of it."""

    id: Identifier
    message: Annotated[NonEmptyString, _annotate("Explains the idea, without giving the code.")]
    edit: Annotated[Replacements | list[Replacements], _annotate("Text of the reference, and what replaces it.")] = []
    code: Annotated[NonEmptyString | list[NonEmptyString], _annotate("A whole wrong solution.")] = []


class Equivalent(_StrictStruct):
    """A mutant of the reference that is right as well."""

    mutant: Annotated[NonEmptyString, _annotate("The changed line, as `grader verify` prints it.")]
    reason: NonEmptyString


class ToleranceEntry(_StrictStruct):
    """An entry may be off by absolute + relative * |its expected value|, as in NumPy."""

    absolute: Annotated[NonNegativeFloat | None, _annotate("Default 1e-5, or less for a small value.")] = None
    relative: Annotated[NonNegativeFloat | None, _annotate("Default 1e-5, or 1e-6 with `round`.")] = None


class Limits(_StrictStruct):
    cpu_seconds: Annotated[float, _annotate("For each case.", gt=0, le=600)] = 2.0
    memory_mb: Annotated[int, _annotate("On top of Python and NumPy themselves.", ge=16, le=65_536)] = 1024


class Problem(_StrictStruct, kw_only=True):
    """A grader problem. Its id is the file's stem."""

    version: Annotated[Literal[1], _annotate("Of this file format.")] = 1
    title: NonEmptyString
    function: Annotated[Identifier | None, _annotate("The function that a solution defines.")] = None
    defines: Annotated[list[Identifier], _annotate("In place of `function`: functions, classes or variables.")] = []
    statement: Annotated[NonEmptyString, _annotate("Markdown, with LaTeX between dollar signs.")]
    starter: Annotated[
        str | PackageFiles,
        _annotate("What the learner starts from. Its signature orders the arguments. For a package, text by path."),
    ]
    cases: Annotated[list[CaseEntry], _annotate("Required, unless there are `tests`.")] = []
    tests: Annotated[
        list[NonEmptyString | TestsEntry], _annotate("pytest or unittest files and directories, by path from here.")
    ] = []
    module: Annotated[ModuleName | None, _annotate("The name that `tests` import a solution by. Default: the id.")] = (
        None
    )
    deselect: Annotated[list[NonEmptyString], _annotate("The node ids of tests to leave out.")] = []
    reference: Annotated[
        str | PackageFiles | None, _annotate("A right solution. Default: ../solutions/<id>.py, or that directory.")
    ] = None
    script: Annotated[
        NonEmptyString | None, _annotate("Python whose prints and bare expressions are judged. Default: one call.")
    ] = None
    check: Annotated[
        NonEmptyString | None, _annotate("Defines check(args, got, expected), for when several answers are right.")
    ] = None
    files: Annotated[
        list[NonEmptyString], _annotate("Your modules, packages and data, by path from here. Learners can read them.")
    ] = []
    forbid: Annotated[
        list[ForbiddenName], _annotate("What the answer must do without: sorted, .sort or numpy.linalg.")
    ] = []
    difficulty: Difficulty = "medium"
    topic: NonEmptyString = "General"
    prerequisites: Annotated[list[str], _annotate("Ids of problems to solve first.")] = []
    theory: Annotated[str, _annotate("As the statement. `grader verify` checks its `>>>` examples.")] = ""
    requirements: Annotated[list[NonEmptyString], _annotate("Besides those that follow from the keys below.")] = []
    constraints: Annotated[list[NonEmptyString], _annotate("What the inputs promise.")] = []
    hints: Annotated[list[NonEmptyString], _annotate("From a nudge to the key step.")] = []
    returns: Annotated[ResultType, _annotate("The type that the result must have.")] = "any"
    tolerance: Annotated[NonNegativeFloat | ToleranceEntry, _annotate("One number sets both parts.")] = field(
        default_factory=ToleranceEntry
    )
    round: Annotated[Annotated[int, Meta(ge=0, le=12)] | None, _annotate("Decimals to round the result to.")] = None
    one_pass: Annotated[
        str | None, _annotate("A named size of a generated group, in which the work must grow linearly.")
    ] = None
    imports: Annotated[
        list[Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_.]*$")]],
        _annotate("Packages permitted besides the standard library."),
    ] = field(default_factory=lambda: ["numpy"])
    limits: Limits = field(default_factory=Limits)
    mistakes: list[MistakeEntry] = []
    fix: Annotated[bool, _annotate("Search a wrong solution for the lines to change, where no mistake matches.")] = True
    cell_seed: Annotated[
        Seed | dict[Identifier, Seed] | None,
        _annotate("Set before each cell of a notebook: a seed, or seed variables."),
    ] = None
    checkpoint: Checkpoint | None = None
    equivalent: list[Equivalent] = []

    @property
    def test_entries(self) -> list[TestsEntry]:
        return [TestsEntry(path=entry) if isinstance(entry, str) else entry for entry in self.tests]

    def permits_import(self, package: str) -> bool:
        return any(name.partition(".")[0] == package for name in self.imports)


KEY_NAMES = frozenset(name for struct in _StrictStruct.__subclasses__() for name in struct.__struct_fields__)


def build_problem_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **json.schema(Problem)}
