"""A learner's grade, and the explanation of how it is calculated."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from grader.models.results import Result, format_percent

ProblemCategory = Literal["required", "bonus", "not counted"]

DECIMAL_PLACES = 4


class OutdatedPoints(NamedTuple):
    """Points that a person gave, and that do not count until they are confirmed."""

    points: float
    reason: str  # Completes "7 points were given", as "for an earlier submission" does.


class ManualRemarks(NamedTuple):
    """What a person wrote about one problem or manual item."""

    lines: tuple[str, ...]  # For the learner.
    author: str
    time: str


class ProblemGrade(NamedTuple):
    """A learner's grade for one problem, or for one manual item, whose points are an `override` of no `score`."""

    score: float | None  # From 0 to 1, or None if the problem has not been graded for this learner.
    max_points: float = 1
    category: ProblemCategory = "required"
    override: float | None = None  # Points that replace the computed ones.
    is_manual: bool = False
    is_reviewed: bool = False  # `override` is a manual grade, and not from the assignment's `overrides`.
    outdated: OutdatedPoints | None = None
    remarks: ManualRemarks | None = None
    has_no_verdict: bool = False  # The solution reached a limit of the platform, so `score` is None.
    varies_by_member: bool = False  # It is a group's, whose members have different points.

    @property
    def is_pending(self) -> bool:
        """Whether it has yet to be graded, or has outdated points to confirm."""
        return self.earned_points is None or self.outdated is not None

    @property
    def is_omitted_from_total(self) -> bool:
        """Whether it is a pending manual item or solution with no verdict, which must not count as zero."""
        return (self.is_manual or self.has_no_verdict) and self.is_pending

    @property
    def earned_points(self) -> float | None:
        """The override if there is one, otherwise the scaled score. None if there is neither."""
        if self.override is not None:
            return self.override
        if self.score is None or self.max_points == 1:
            return self.score
        return round(self.score * self.max_points, DECIMAL_PLACES)


class GradeNote(NamedTuple):
    """A remark for the instructor about one learner's grade."""

    text: str
    concern: str = ""  # The heading under "Needs a look" in the class report, or empty if no review is needed.
    reason: str = ""


class Grade(NamedTuple):
    """A learner's overall grade."""

    problem_grades: Mapping[str, ProblemGrade]
    uses_points: bool = False  # True with an assignment. Otherwise the grade is the mean score.
    days_late: int = 0
    penalty: float = 0  # The fraction of the earned points that is deducted for lateness.
    timing_description: str = ""  # States the submission time and the due date.
    override_reason: str = ""
    notes: tuple[GradeNote, ...] = ()

    @property
    def counted_grades(self) -> list[ProblemGrade]:
        """The grades of the required and bonus problems."""
        return [grade for grade in self.problem_grades.values() if grade.category != "not counted"]

    @property
    def earned_points(self) -> float:
        """The sum of the points before any late penalty."""
        return sum(grade.earned_points or 0 for grade in self.counted_grades)

    @property
    def total(self) -> float:
        """The sum of the points after any late penalty."""
        if not self.uses_points:
            return self.earned_points
        return round(self.earned_points * (1 - self.penalty), DECIMAL_PLACES)

    @property
    def max_points(self) -> float:
        """The sum of the points of the required problems."""
        points = sum(grade.max_points for grade in self.problem_grades.values() if grade.category == "required")
        return round(points, DECIMAL_PLACES)

    @property
    def score(self) -> float:
        """`total` as a fraction of `graded_max_points`. Bonus points can raise it above 1."""
        return self.total / (self.graded_max_points or 1)

    @property
    def has_score(self) -> bool:
        """False if all of the points are in manual items that are still to grade."""
        return bool(self.graded_max_points or not self.max_points)

    @property
    def graded_max_points(self) -> float:
        """`max_points` without the grades that are omitted from the total."""
        grades = [grade for grade in self.problem_grades.values() if grade.category == "required"]
        ungraded_points = sum(grade.max_points for grade in grades if grade.is_omitted_from_total)
        return round(self.max_points - ungraded_points, DECIMAL_PLACES)

    @property
    def lacks_verdict(self) -> bool:
        """Whether a solution that counts has neither a verdict nor points that a person gave."""
        return any(grade.has_no_verdict and grade.is_pending for grade in self.counted_grades)

    @property
    def varies_by_member(self) -> bool:
        """Whether it is a group's grade, and has no total because the members have different points."""
        return any(grade.varies_by_member for grade in self.counted_grades)

    @property
    def manual_grades(self) -> dict[str, ProblemGrade]:
        """The grades of the manual items, by id."""
        return {item: grade for item, grade in self.problem_grades.items() if grade.is_manual}

    @property
    def pending_items(self) -> list[str]:
        """The problems and manual items that count, and have yet to be graded or confirmed."""
        grades = self.problem_grades.items()
        return [item for item, grade in grades if grade.is_pending and grade.category != "not counted"]

    @property
    def is_complete(self) -> bool:
        return not self.pending_items

    @property
    def summary_text(self) -> str:
        """The grade for display, such as "27 of 30", "27 of 30 so far" or "90%"."""
        if self.varies_by_member:
            return "graded individually"
        if not self.has_score:
            return "not graded yet"
        if self.uses_points:
            suffix = " so far" if self.graded_max_points < self.max_points else ""
            return f"{format_decimal(self.total)} of {format_decimal(self.graded_max_points)}{suffix}"
        return "not graded yet" if self.lacks_verdict else format_percent(self.score)

    def is_problem_required(self, problem: str | None) -> bool:
        if problem is None or problem not in self.problem_grades:
            return False
        return self.problem_grades[problem].category == "required"

    def format_overall_cell(self) -> str:
        """Return the total or the mean for a CSV file. It is empty if a verdict is lacking or nothing is graded."""
        if self.lacks_verdict or not (self.has_score or self.total):
            return ""
        return format_decimal(self.total) if self.uses_points else f"{self.score:g}"

    def format_csv_cells(self) -> dict[str, str]:
        """Return the earned points by problem id, with an empty string for an ungraded problem."""
        return {
            problem: "" if grade.earned_points is None else format_decimal(grade.earned_points)
            for problem, grade in self.problem_grades.items()
        }


def compute_mean_grade(results: Iterable[Result]) -> Grade:
    """Return a grade in which every problem in `results` has equal weight."""
    return Grade({result["problem"]: ProblemGrade(result["score"]) for result in results if result["problem"]})


def format_decimal(number: float) -> str:
    """Format `number` with at most six decimal places and no trailing zeros."""
    return f"{number:.6f}".rstrip("0").rstrip(".")


def format_grade_breakdown(learner: str, grade: Grade) -> str:
    """Return a heading with `learner` and `grade`, followed by the indented steps of the calculation."""
    steps = "".join(f"  {step}\n" for step in explain_grade_calculation(grade))
    return f"{learner}: {grade.summary_text}\n{steps}"


def explain_grade_calculation(grade: Grade) -> list[str]:
    """Return the lines of each problem and manual item, then lines for the sum or mean and for any late penalty."""
    lines = [*explain_item_grade(item, grade) for item in grade.problem_grades]
    if grade.varies_by_member:
        return lines
    summed_grades = [item for item in grade.counted_grades if not item.is_omitted_from_total]
    terms = [format_decimal(problem_grade.earned_points or 0) for problem_grade in summed_grades]
    if not grade.uses_points:
        if len(terms) > 1 and not grade.lacks_verdict:
            lines.append(f"Mean: ({' + '.join(terms)}) / {len(terms)} = {grade.score:g}")
        return lines
    earned_points = format_decimal(grade.earned_points)
    if len(terms) > 1:
        label = "Sum" if len(terms) == len(grade.counted_grades) else "Sum so far"
        lines.append(f"{label}: {' + '.join(terms)} = {earned_points}")
    if grade.timing_description:
        lines.append(grade.timing_description)
    if grade.penalty:
        penalty_percent = format_decimal(100 * grade.penalty)
        lines.append(f"Late: {earned_points} less {penalty_percent}% = {format_decimal(grade.total)}")
    return lines


def explain_item_grade(item: str, grade: Grade) -> list[str]:
    """Return a line with the points of the problem or manual item `item`, followed by any remarks, indented."""
    item_grade = grade.problem_grades[item]
    text = _explain_manual_grade(item_grade) if item_grade.is_manual else _explain_problem_grade(item_grade, grade)
    if item_grade.varies_by_member:
        text = f"each member has their own points, out of {format_decimal(item_grade.max_points)}"
    if item_grade.override is not None and not item_grade.is_reviewed and grade.override_reason:
        text += f" ({grade.override_reason})"
    if outdated := item_grade.outdated:
        text += f"; {format_decimal(outdated.points)} was given {outdated.reason}, and awaits confirmation"
    return [f"{item}: {text}", *(f"  {line}" for line in (item_grade.remarks.lines if item_grade.remarks else ()))]


def _explain_manual_grade(item_grade: ProblemGrade) -> str:
    max_points = format_decimal(item_grade.max_points)
    if item_grade.override is None:
        return f"not graded yet, out of {max_points}"
    return f"{format_decimal(item_grade.override)} of {max_points}"


def _explain_problem_grade(problem_grade: ProblemGrade, grade: Grade) -> str:
    if problem_grade.score is None:
        text = "not graded yet"
    else:
        text = f"score {format_decimal(problem_grade.score)}"
        if problem_grade.category == "not counted":
            text += ", not counted"
        elif grade.uses_points:
            computed_points = problem_grade._replace(override=None).earned_points or 0
            unit = "bonus points" if problem_grade.category == "bonus" else "points"
            text += f" × {format_decimal(problem_grade.max_points)} {unit} = {format_decimal(computed_points)}"
    if problem_grade.override is not None:
        text += f", changed to {format_decimal(problem_grade.override)}"
    return text
