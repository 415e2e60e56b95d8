"""The field names under which the journal stores answers and manual grades."""

import pytest

from grader.course.manual_records import (
    Action,
    EntryChange,
    GradeChange,
    LineComment,
    ManualGrade,
    OverrideBinding,
    RubricEntry,
)
from grader.course.sheet_import import ImportedRow
from grader.course.state import AnswerRecord
from grader.models.answers import Answer, AnswerPart, Attachment, CellOutput

STORED_FIELDS = {
    Answer: "parts notes",
    AnswerPart: "kind file text cell outputs attachments",
    CellOutput: "kind texts image",
    Attachment: "digest media_type size name",
    AnswerRecord: "row_name digest files is_guess is_from_earlier_attempt attempt source_path superseded_digests",
    ManualGrade: "digest max_points base_points entries comment line_comments author time revision",
    LineComment: "text line part location quote",
    RubricEntry: "id text points position starts_at_zero declared_points revision",
    OverrideBinding: "points digest revision",
    Action: "id author time description grades entries undoes",
    GradeChange: "item learner before after",
    EntryChange: "item entry_id before after",
    ImportedRow: "points clear_points comment revision",
}


@pytest.mark.parametrize("struct", STORED_FIELDS, ids=lambda struct: struct.__name__)
def test_stored_field_names(struct):
    assert set(struct.__struct_encode_fields__) == set(STORED_FIELDS[struct].split())
