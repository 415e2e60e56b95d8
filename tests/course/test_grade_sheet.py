"""Reading the sheet of --manual-grades as spreadsheets and people save it."""

from pathlib import Path

import pytest

from grader.course.assignment import Assignment
from grader.course.grade_calculator import GradeCalculator
from grader.course.grade_sheet import GradeSheet
from grader.course.manual_records import ManualRecords
from grader.course.sheet_import import resolve_sheet
from grader.course.state import CourseState, LearnerRecord
from grader.submissions.uploads import Person
from grader.utils.errors import GraderError
from tests.support import write_file

HEADER = "learner,item,points,comment\n"


@pytest.fixture
def read_sheet(tmp_path):
    state = CourseState()
    for name in ("ada", "Lee, Émile", "007", "=sum", "cy", "Cy"):
        state.learners[name] = LearnerRecord(name, Person(name))
    text = b"problems: {gae: 30}\nmanual: {essay: 10, project: 2000}\ngroups: {Team: [cy, ada]}"
    calculator = GradeCalculator(state, Assignment(Path("hw.yaml"), text, str), ManualRecords())

    def read(content):
        edits = resolve_sheet(GradeSheet(write_file(tmp_path / "sheet.csv", content)), calculator)
        return [(edit.member.name, edit.item, edit.edit.points, edit.edit.comment) for edit in edits]

    return read


@pytest.mark.parametrize(
    "text",
    [
        HEADER + 'ada,essay,7.5,"Clear, but short"',
        "\ufeffsep=;\r\nLearner;Item;Points (max 10);Comments\r\nADA ;Essay;7,5;Clear, but short\r\n;;;\r\n",
        "Homework 2\n\n\tpoints\tlearner\tseat\titem\tfeedback\r\t7.50\tada\t4\tessay\tClear, but short\r",
        'learner, item, points, comment\nada, essay, "7,500", "Clear, but short",,\n' + HEADER + "007,gae,,\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_spreadsheet_dialects_give_the_same_grade(read_sheet, text, encoding):
    content = text.encode() if encoding == "utf-8" else text.removeprefix("\ufeff").encode(encoding)
    assert read_sheet(content) == [("ada", "essay", 7.5, "Clear, but short")]


def test_rewritten_names_are_recognized_and_a_members_row_overrides_its_groups(read_sheet):
    rows = 'cy,essay,1\nteam,essay,2\n7,gae,3\n\'=sum,gae,4\n"Lee, E\u0301mile",gae,5\nCy,gae,6\n'
    assert [(learner, points) for learner, _, points, _ in read_sheet(HEADER + rows)] == [
        *(("cy", 1), ("ada", 2), ("007", 3), ("=sum", 4), ("Lee, Émile", 5), ("Cy", 6))
    ]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("learner,essay\nada,7", "needs a header row"),
        ("learner,item,points,Points\n", "two `points` columns"),
        ((HEADER + "ada,essay,1,Très").encode("cp1252"), '"CSV UTF-8"'),
        (HEADER + "ada,essay,7,5", ":2: `7,5` is two cells"),
        (HEADER + "ada,essay,7,Clear, but short", "more cells than the header"),
        (HEADER + 'ada,essay,7,"Clear\n007,essay,1', ":2: its quotation marks do not pair up"),
        (HEADER + 'ada,essay,7,"Two\nlines"\nada,esay,1', ":4: `esay` is neither"),
        (HEADER + "ada,essay,10.5", "from 0 to 10 points"),
        (HEADER + "ada,gae,-1", "from 0 to 30 points"),
        (HEADER + "ada,essay,70%", "not a plain number"),
        (HEADER + "ada,essay,nan", "not a plain number"),
        (HEADER + 'ada,project,"1,500"', "a decimal or thousands"),
        (HEADER + "CY,essay,1", "may be any of"),
        (HEADER + "ada,essay,1\nada,essay,2", ":3: ada has another grade for essay on line 2"),
        (HEADER + "ada,essay,1," + "x" * 10_001, "at most 10,000 characters"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_unclear_sheet_is_refused(read_sheet, content, expected_message):
    with pytest.raises(GraderError) as error:
        read_sheet(content)
    assert expected_message in str(error.value)
