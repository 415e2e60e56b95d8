"""Manual grades from the command and from the review store, through to the output files."""

import json
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

from grader.course.database import open_database
from grader.course.grade_calculator import load_stored_calculator
from grader.course.grade_editor import EditConflictError, GradeEdit, GradeEditor
from grader.course.grade_sheet import GradeSheet
from grader.course.manual_records import LineComment
from grader.course.refresh import OutputRefresher
from grader.course.review_store import open_review_store
from grader.course.sheet_import import import_sheet
from grader.utils.errors import GraderError
from tests.course.manual_course import ASSIGNMENT, PNG, Course, make_homework
from tests.support import CORRECT_GAE, INCORRECT_GAE

HEADER = "learner,item,points,comment\n"


@pytest.fixture(scope="module")
def original_course(tmp_path_factory, isolated_home):
    course = Course(tmp_path_factory.mktemp("manual"))
    course.first_run = course.create()
    return course


@pytest.fixture
def course(original_course, tmp_path):
    return original_course.copy_to(tmp_path / "course")


@pytest.fixture
def store(course):
    with open_review_store(course.out) as store:
        yield store


def edit_grades(store, item, learners, **changes):
    targets = [store.get_grade(item, learner).target for learner in learners.split()]
    return store.edit_grades(item, targets, GradeEdit(**changes), "tutor")


def get_points(store, item):
    return {grade.learner: grade.points for grade in store.list_grades(item)}


def test_ungraded_items_are_empty_and_not_zero(original_course):
    course = original_course
    assert course.read_output("grades.csv").startswith("learner,gae,essay,plot,total,days_late,notes\nada,19,,,19,0,")
    assert (
        course.read_grades("notes")["cy"]
        == "not graded yet: essay; not graded yet: plot; no answer: plot; missing: gae"
    )
    assert course.read_gradebook() == {"ada": "", "bob": ""}
    assert course.read_output("feedback/ada.txt").startswith("ada: 19 of 19 so far\n")
    assert "essay is still to grade for 3 learners" in course.first_run.stderr
    assert "cy,class/cy/essay.pdf,used,It is shown as the answer to essay." in course.read_output(
        "inventory.csv"
    ).replace("\\", "/")
    assert "Answers still to grade" in course.read_output("report.html")
    sheet_header = "learner,item,points,comment,maximum,status,entered_by,entered_at,submission\n"
    assert course.read_output("manual-grades.csv").startswith(sheet_header + "ada,essay,,,10,to grade,")
    marks = json.loads(course.read_output("results.json"))["marks"][0]
    assert (marks["points"]["essay"], marks["to_grade"], marks["possible"]) == (None, ["essay", "plot"], 34)


def test_answers_are_readable_after_the_download_is_deleted(course, store):
    shutil.rmtree(course.directory / "class")
    essay, plot = (store.get_submission(item, "ada")[0].answer for item in ("essay", "plot"))
    assert [part.text for part in essay.parts] == ["## Essay", "Bias falls.\nVariance rises."]
    assert store.get_attachment(plot.parts[0].outputs[0].image.digest) == PNG
    [attachment] = store.get_submission("essay", "cy")[0].answer.parts[0].attachments
    assert (attachment.media_type, store.get_attachment(attachment.digest)) == ("application/pdf", b"%PDF-1.7")
    submission, grade = store.get_submission("gae", "bob")
    assert (submission.source.text, grade.status, grade.points) == (INCORRECT_GAE, "automatic", 8)


def test_sheet_fills_every_output_and_survives_a_regrade(course):
    cells = {
        ("ada", "essay"): {"points": "7,5", "comment": "=Clear.\nCite more"},
        ("ada", "plot"): {"points": "0"},
        ("bob", "essay"): {"points": "4"},
    }
    stderr = course.grade("--manual-grades", course.fill_sheet(cells)).stderr
    assert "changed 3 manual grades" in stderr and not (course.out / "edited").exists()
    junit = ElementTree.fromstring(course.grade("class", "--format=junit").stdout)
    assert course.read_grades("total") == {"ada": "26.5", "bob": "12", "cy": "0"}
    assert course.read_gradebook() == {"ada": "26.50", "bob": ""}
    assert "  essay: 7.5 of 10\n    =Clear.\n    Cite more\n  plot: 0 of 5\n" in course.read_output("feedback/ada.txt")
    skipped_counts = {suite.get("name"): suite.get("skipped") for suite in junit}
    assert (skipped_counts["bob · essay"], skipped_counts["bob · plot"]) == ("0", "1")
    gradescope = json.loads(course.grade("class/bob", "--learner=bob", "--format=gradescope").stdout)
    assert (gradescope["score"], [test.get("score") for test in gradescope["tests"]]) == (12, [8, 4, None])
    classroom = json.loads(course.grade("class/bob", "--learner=bob", "--format=classroom50").stdout)
    assert (classroom["score"], classroom["max-score"]) == (12, 29)
    assert "changed 0 manual grades" in course.grade("--manual-grades", course.fill_sheet({})).stderr
    course.grade("--manual-grades", course.fill_sheet({("ada", "plot"): {"points": ""}}))
    assert (course.read_grades("plot")["ada"], course.read_gradebook()["ada"]) == ("", "")


def test_invalid_row_refuses_the_whole_sheet(course, store):
    course.write({"sheet.csv": HEADER + "ada,essay,7\nbbo,essay,1\n", "class/ada/hw.ipynb": make_homework("", "New")})
    revision = store.get_revision()
    stderr = course.grade("class", "--manual-grades", "sheet.csv", expected_statuses=[2]).stderr
    assert "sheet.csv:3: There is no learner `bbo`. Did you mean `bob`?" in stderr
    assert store.get_revision() == revision


def test_points_for_an_earlier_submission_wait_for_confirmation(course):
    rows = "ada,essay,7\nada,plot,5\nada,gae,18\nbob,essay,4\nbob,plot,5\nbob,gae,10,Nearly\n"
    course.write({"sheet.csv": HEADER + rows})
    course.grade("--manual-grades", "sheet.csv")
    old_sheet = course.fill_sheet({("ada", "essay"): {"points": "9"}}, "old.csv")
    course.write({"class/ada/hw.ipynb": make_homework(CORRECT_GAE, "Rewritten."), "class/bob/gae.py": CORRECT_GAE})
    for arguments in (
        ["class", "--manual-grades", "sheet.csv"],
        ["--manual-grades", "sheet.csv"],
        ["--manual-grades", old_sheet],
    ):
        stderr = course.grade(*arguments).stderr
        assert "bob (gae: 10 was given for an earlier submission)" in stderr
        assert (course.read_grades("essay")["ada"], course.read_grades("gae")) == (
            "",
            {"ada": "18", "bob": "19", "cy": "0"},
        )
        assert course.read_gradebook() == {"ada": "30.00", "bob": "19.00"}
    assert "to confirm: gae" in course.read_grades("notes")["bob"] and "Nearly" not in course.read_output(
        "feedback/bob.txt"
    )
    course.grade(
        "--manual-grades", course.fill_sheet({("ada", "essay"): {"points": "9"}, ("bob", "gae"): {"points": "clear"}})
    )
    assert course.read_gradebook() == {"ada": "32.00", "bob": "28.00"}


def test_outdated_points_survive_other_edits_and_are_confirmed_with_their_remarks(course, store):
    _, entry = store.create_entry("gae", "Right idea", 2, "tutor")
    edit_grades(store, "gae", "bob", points=12, add_entries=[entry.id], comment="Nearly")
    edit_grades(store, "essay", "bob", points=4, comment="Too short")
    edit_grades(store, "gae", "cy", add_entries=[entry.id])
    course.write({"class/bob/gae.py": CORRECT_GAE, "class/bob/essay.md": "Longer.", "class/cy/gae.py": INCORRECT_GAE})
    assert "cy (gae: 10 was given by the rubric entries of an earlier submission)" in course.grade("class").stderr
    for changes in ({"comment": "Better"}, {"line_comments": [LineComment("Here", 1)]}, {"remove_entries": [entry.id]}):
        with pytest.raises(GraderError, match="must first be confirmed"):
            edit_grades(store, "gae", "bob", **changes)
    sheet = course.fill_sheet({("bob", "gae"): {"points": "12"}, ("bob", "essay"): {"points": "9"}})
    course.grade("--manual-grades", sheet)
    assert "changed to 12\n    +2: Right idea\n    Nearly\n  essay: 9 of 10\n  plot" in course.read_output(
        "feedback/bob.txt"
    )


def test_run_lists_changes_since_the_last_review_or_else_since_the_last_finished_run(course, store):
    edit_grades(store, "essay", "ada bob", points=7)
    OutputRefresher(course.out).refresh_outputs()
    course.write({"class/bob/essay.md": "Rewritten."})
    assert "Grades changed for 1 learner:\n  bob: essay 7 → none" in course.grade("class").stderr

    course.write({"sheet.csv": HEADER + "ada,essay,8"})
    with open_database(course.out) as database:  # The state of a run that was killed before it listed its changes.
        calculator = load_stored_calculator(database)
        import_sheet(GradeSheet(course.directory / "sheet.csv"), database, calculator)
        calculator.state.save(database)
    OutputRefresher(course.out).refresh_outputs()
    assert "ada: essay 7 → 8" in course.grade().stderr


def test_group_feedback_has_only_what_the_members_share(tmp_path):
    course = Course(tmp_path)
    course.write({
        "hw.yaml": "problems: {gae: 19}\nmanual: {essay: 10}\ngroups: {Team: [ada, bob]}",
        "class/team_1_1_gae.py": INCORRECT_GAE,
        "class/team_1_2_essay.md": "Ours",
        "sheet.csv": HEADER + "Team,essay,7,Good\nTeam,gae,15,Nearly",
    })  # fmt: skip
    course.grade("class", "--assignment=hw.yaml", "--manual-grades=sheet.csv")

    def read_group_feedback():
        OutputRefresher(course.out).refresh_outputs()
        with zipfile.ZipFile(course.out / "feedback.zip") as archive:
            return archive.read(*archive.namelist()).decode()

    def edit_member(item, learner, **changes):
        with open_database(course.out) as database, database.transaction():
            calculator = load_stored_calculator(database)
            (member,) = (member for member in calculator.membership.members if member.name == learner)
            editor = GradeEditor(database, calculator, "tutor")
            editor.edit_grade(
                item, member, GradeEdit(**changes), calculator.get_digest(member.graded_record, item, database)
            )
            editor.commit("Edit")

    edit_member("essay", "ada", comment="Good\nSee me")
    edit_member("gae", "bob", comment="Private")
    feedback = read_group_feedback()
    assert feedback.startswith("Team: 22 of 29") and "changed to 15\n  essay: 7 of 10\n    Good\n  Sum" in feedback
    edit_member("gae", "bob", points=3)
    feedback = read_group_feedback()
    assert feedback.startswith(
        "Team: graded individually\n  gae: each member has their own points, out of 19\n  essay: 7"
    )
    assert "Sum" not in feedback.partition("\n\n")[0]


def test_repeated_sheet_does_not_revert_a_later_grade(course):
    course.write({"first.csv": HEADER + "ada,essay,7", "second.csv": HEADER + "ada,essay,8"})
    for name in ("first.csv", "second.csv", "first.csv"):
        stderr = course.grade("--manual-grades", name).stderr
    assert course.read_grades("essay")["ada"] == "8" and "a later grade has replaced them" in stderr


def test_override_is_outdated_by_a_resubmission(course, store):
    course.write({"hw.yaml": ASSIGNMENT + "overrides: {bob: {gae: 7, essay: 1, plot: 1}, cy: {gae: 2}}"})
    course.grade("--assignment", "hw.yaml")
    assert "missing" not in course.read_grades("notes")["cy"]
    course.write({"class/bob/gae.py": CORRECT_GAE})
    assert "bob: gae 7 → 19" in course.grade("class", "--assignment", "hw.yaml").stderr
    assert (store.get_grade("gae", "bob").status, course.read_gradebook()["bob"]) == ("outdated", "9.00")
    edit_grades(store, "gae", "bob", confirm=True)
    assert (store.get_grade("gae", "bob").status, get_points(store, "gae")["bob"]) == ("graded", 7)
    course.write({"hw.yaml": ASSIGNMENT + "overrides: {bob: {gae: 18, essay: 1, plot: 1}}"})
    course.grade("--assignment", "hw.yaml")
    assert course.read_gradebook()["bob"] == "20.00"


def test_changed_maximum_outdates_typed_points_and_changed_rubric_updates_its_holders(course, store):
    edit_grades(store, "essay", "ada", points=7)
    no_labels, wrong_data = store.list_items()[2].rubric
    edit_grades(store, "plot", "ada", add_entries=[no_labels.id, wrong_data.id])
    course.write({"hw.yaml": ASSIGNMENT.replace("10", "20").replace("-1, Wrong data: -3", "-2")})
    course.grade("--assignment", "hw.yaml")
    assert (store.get_grade("essay", "ada").outdated, get_points(store, "plot")["ada"]) == ((7, "out of 10"), 0)


def test_rubric_entry_is_applied_to_many_changed_and_undone(store):
    _, entry = store.create_entry("gae", "Only λ is missing", 6, "tutor")
    action = edit_grades(store, "gae", "ada bob cy", add_entries=[entry.id])
    store.update_entry("gae", entry.id, entry.revision, entry.text, 4, "tutor")
    assert get_points(store, "gae") == {"ada": 19, "bob": 12, "cy": 4}
    with pytest.raises(EditConflictError):
        store.update_entry("gae", entry.id, entry.revision, entry.text, 5, "other")
    edit_grades(store, "gae", "cy", points=1)
    undo = store.undo(action.id, "tutor")
    assert (undo.skipped_learners, get_points(store, "gae")) == (["cy"], {"ada": 19, "bob": 8, "cy": 1})
    store.undo(undo.action.id, "tutor")
    [entry] = store.list_items()[0].rubric
    deletion = store.delete_entry("gae", entry.id, entry.revision, "tutor")
    assert store.get_grade("gae", "bob").status == "automatic"
    store.undo(deletion.id, "tutor")
    assert get_points(store, "gae") == {"ada": 19, "bob": 12, "cy": 1}


def test_conflicting_or_invalid_edit_stores_nothing(course, store):
    targets = [grade.target for grade in store.list_grades("essay")]
    old_sheet = course.fill_sheet({("bob", "essay"): {"points": "9"}}, "old.csv")
    with open_review_store(course.out) as other_store:
        edit_grades(other_store, "essay", "bob", points=3)
    with pytest.raises(EditConflictError, match="bob"):
        store.edit_grades("essay", targets, GradeEdit(points=10), "tutor")
    for changes in ({"points": 11}, {"points": float("nan")}, {"line_comments": [LineComment("?", 9)]}):
        with pytest.raises(GraderError):
            edit_grades(store, "essay", "ada", **changes)
    assert "tutor has set the points to 3" in course.grade("--manual-grades", old_sheet, expected_statuses=[2]).stderr
    assert get_points(store, "essay") == {"ada": None, "bob": 3, "cy": None}


def test_refresh_writes_what_a_run_would_and_waits_for_one(course, store):
    refresher = OutputRefresher(course.out)
    refresher.refresh_outputs()
    edit_grades(store, "essay", "ada", points=8, line_comments=[LineComment("Why?", line=2, part=1)])
    edit_grades(store, "plot", "ada", add_entries=[store.list_items()[2].rubric[0].id])
    with open_database(course.out):
        edit_grades(store, "gae", "bob", line_comments=[LineComment("Here.", line=1)])
        assert refresher.refresh_outputs() is None
    assert refresher.refresh_outputs().revision == store.get_revision()
    assert "At cell 3, line 2 (`Variance rises.`): Why?\n  plot: 4 of 5\n    -1: No labels" in course.read_output(
        "feedback/ada.txt"
    )
    assert course.read_gradebook()["ada"] == "31.00"
    names = ["results.json", "report.html", *course.out.glob("*.csv"), *course.out.glob("feedback/*")]
    refreshed = list(map(course.read_output, names))
    course.grade()
    assert list(map(course.read_output, names)) == refreshed


def test_edits_during_a_grading_run_are_all_kept(course, store):
    course.write({"class/dee/gae.py": CORRECT_GAE})
    edit_count = 0
    with ThreadPoolExecutor() as threads:
        run = threads.submit(course.grade, "class")
        while edit_count < 3 or (not run.done() and edit_count < 300):
            edit_count += 1
            edit_grades(store, "essay", "ada", points=5, comment=f"Edit {edit_count}")
        run.result()
    assert len([action for action in store.list_actions(1000) if action.author == "tutor"]) == edit_count
    OutputRefresher(course.out).refresh_outputs()
    assert f"Edit {edit_count}\n" in course.read_output("feedback/ada.txt") and "dee" in get_points(store, "essay")
