"""The JSON bodies that the page sends."""

from typing import Literal

from msgspec import Struct

from grader.course.manual_records import LineComment
from grader.course.review_store import CourseRevision


class _Request(Struct, rename="camel", forbid_unknown_fields=True, kw_only=True):
    pass


class UpdateRequest(_Request):
    item: str = ""
    since: CourseRevision | None = None


class SubmissionRequest(_Request):
    item: str
    learner: str
    hide_names: bool = False


class HistoryRequest(_Request):
    pass


class Target(_Request):
    learner: str
    digest: str
    revision: int


class _EditRequest(_Request, tag_field="kind", kw_only=True):
    author: str
    item: str


class EditGrades(_EditRequest, tag="grade"):
    """The fields after `targets` are those of `GradeEdit`."""

    targets: list[Target]
    points: float | None = None
    clear_points: bool = False
    add_entries: list[str] = []
    remove_entries: list[str] = []
    comment: str | None = None
    line_comments: list[LineComment] | None = None
    confirm: bool = False


class CreateEntry(_EditRequest, tag="createEntry"):
    text: str
    points: float


class UpdateEntry(_EditRequest, tag="updateEntry"):
    entry_id: str
    revision: int
    text: str
    points: float


class DeleteEntry(_EditRequest, tag="deleteEntry"):
    entry_id: str
    revision: int


class SetRubricStart(_EditRequest, tag="setRubricStart"):
    start: Literal["zero", "full"]


class Undo(_EditRequest, tag="undo"):
    action_id: int


type EditRequest = EditGrades | CreateEntry | UpdateEntry | DeleteEntry | SetRubricStart | Undo
