"""`grade` gives one row to each learner, for plain directories, archives and each LMS's export."""

import csv
import io
import os
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader.course.learner_matching import match_learners
from grader.course.state import CourseState
from grader.submissions.ambiguity import find_learners
from grader.submissions.classifier import FileClassifier
from grader.submissions.selection import SolutionSelector
from grader.submissions.sources import list_submission_sources
from grader.utils.errors import GraderError
from tests.course.helpers import dry_run, write_files
from tests.models.strategies import corrupted_bytes
from tests.sandbox.kernels import linux_only
from tests.support import (
    CORRECT_GAE,
    INCORRECT_GAE,
    ROOT,
    make_notebook_json,
    make_zip,
    parse_results,
    read_reference,
    run_cli,
    write_file,
)

BOTH_PROBLEM_OPTIONS = "--problem=gae", "--problem=td_residuals"


def run_grade(*arguments):
    return parse_results(run_cli("grade", *arguments, "--format=json", "--no-fix"))


def get_passed_by_learner(results):
    return {result["learner"]: result["passed"] for result in results if result["problem"]}


GRADESCOPE_METADATA = """\
---
submission_111:
  :submitters:
  - :name: Ada Lovelace
    :sid: '007'
    :email: ada@example.edu
  - {":name": Li Wei, ":email": wei@example.edu}
  :created_at: &1 2027-02-02 07:58:01.123456000 Z
  :results: !ruby/hash:ActiveSupport::HashWithIndifferentAccess
    tests: [{name: a}]
  :history:
  - :submitters: [{":name": Someone Earlier}]
submission_112:
  :created_at: *1
  :submitters:
  - :name: Bob
submission_113:
  :submitters:
  - :name: Cy
"""
LAYOUTS = {
    "one directory per learner": (
        {
            "ada/gae.py": CORRECT_GAE,
            "ada/report.pdf": "",
            "bob/src/deep/solution.py": INCORRECT_GAE,
            "cy/hw.ipynb": make_notebook_json(CORRECT_GAE),
        },
        {"ada": True, "bob": False, "cy": True},
    ),
    "flat": (
        {
            "ada.py": CORRECT_GAE,
            "bob.py": INCORRECT_GAE,
            "README.md": "",
            "cy.zip": make_zip({"x/gae.py": CORRECT_GAE}),
        },
        {"ada": True, "bob": False, "cy": True},
    ),
    "numbered, but not by Canvas": (
        {"hw_1_2_ada.py": CORRECT_GAE, "hw_1_2_bob.py": INCORRECT_GAE},
        {"hw_1_2_ada": True, "hw_1_2_bob": False},
    ),
    "numbered by course and student": (
        {"cs_285_20261234_gae.py": CORRECT_GAE, "cs_285_20261235_gae.py": INCORRECT_GAE},
        {"cs_285_20261234_gae": True, "cs_285_20261235_gae": False},
    ),
    "Canvas, with numbers in file names and combining marks in learners' names": (
        {
            "ada_54321_9876543_20261234_gae.py": CORRECT_GAE,
            "ada_54321_9876544_Screenshot_20260101_123456_plot.png": "",
            "team_1_54322_9876545_gae.py": INCORRECT_GAE,
            "शर्मा_54323_9876546_gae.py": CORRECT_GAE,
        },
        {"ada": True, "team_1": False, "शर्मा": True},
    ),
    "Moodle, with a learner of one name": (
        {". Ravi_11_assignsubmission_file/gae.py": CORRECT_GAE, "._Bob_12_assignsubmission_file_gae.py": "\0"},
        {". Ravi": True},
    ),
    "learners' files that look like Canvas's": (
        {
            "ada/gae.py": CORRECT_GAE,
            "bob/gae.py": INCORRECT_GAE,
            "bob/run_1_100_loss.png": "",
            "bob/run_2_100_loss.png": "",
            "roster.csv": "",
        },
        {"ada": True, "bob": False},
    ),
    "Canvas, with copies made and a late directory": (
        {
            "ada_101_9001_gae.py": CORRECT_GAE,
            "ada_101_9001_gae copy.py": CORRECT_GAE,
            "ada_101_9002_scratch.py": INCORRECT_GAE,
            "bob_102_9003_gae.py": CORRECT_GAE,
            "bob_102_9004_gae-1.py": INCORRECT_GAE,
            "late/cy_LATE_103_9005_gae.py": CORRECT_GAE,
        },
        {"ada": True, "bob": False, "cy": True},
    ),
    "Canvas": (
        {
            "lovelaceada_101_9001_my gae (1)-1.py": CORRECT_GAE,
            "li_wei2_LATE_102_9002_1_gae.py": INCORRECT_GAE,
            "li_wei2_103_9003_hw.zip": make_zip({"hw/gae.py": CORRECT_GAE, "__MACOSX/hw/._gae.py": "\0"}),
            "müller_104_text.html": "<p>",
            "LATE_anon_x7Yq2_9005_gae.py": CORRECT_GAE,
        },
        {"lovelaceada": True, "li_wei2 (102)": False, "li_wei2 (103)": True, "müller": False, "anon_x7Yq2": True},
    ),
    "Moodle": (
        {
            "Ada Lovelace_11_assignsubmission_file/gae.py": CORRECT_GAE,
            "Li Wei_12_assignsubmission_file_/gae.py": INCORRECT_GAE,
            "Li Wei_13_assignsubmission_file_gae.py": CORRECT_GAE,
            "Ada Lovelace_11_assignsubmission_onlinetext/onlinetext.html": "",
        },
        {"Ada Lovelace": True, "Li Wei (12)": False, "Li Wei (13)": True},
    ),
    "D2L": (
        {
            "index.html": "",
            "101-55 - Ada Lovelace - Oct 9, 2025 1022 PM/gae.py": INCORRECT_GAE,
            "101-55 - Ada Lovelace - Oct 10, 2025 905 AM/gae.py": CORRECT_GAE,
            "102-55 - Li Wei - Oct 10, 2025 1222 AM/gae.py": CORRECT_GAE,
            "102-55 - Li Wei - Oct 10, 2025 122 AM - gae.py": INCORRECT_GAE,
            "103-55 - Li Wei - Oct 10, 2025 1022 AM - my - gae.py": CORRECT_GAE,
        },
        {"Ada Lovelace": True, "Li Wei (102-55)": False, "Li Wei (103-55)": True},
    ),
    "Autolab": (
        {
            "a_l@example.edu_9_gae.py": INCORRECT_GAE,
            "a_l@example.edu_10_gae.py": CORRECT_GAE,
            "bob@example.edu_1_handin.py": INCORRECT_GAE,
        },
        {"a_l@example.edu": True, "bob@example.edu": False},
    ),
    "ILIAS, with a team": (
        {
            "Sheet 1/Sheet 1.xlsx": "",
            "Sheet 1/Abgaben/Team 7/Lovelace_Ada_ada_101/Late Submission - gae.py": CORRECT_GAE,
            "Sheet 1/Abgaben/Team 7/Li_Wei_wli_102/report.pdf": "",
            "Sheet 1/Abgaben/Team 8/Doe_Bob_bdoe_103/gae.py": INCORRECT_GAE,
        },
        {"Lovelace_Ada_ada_101": True, "Li_Wei_wli_102": True, "Doe_Bob_bdoe_103": False},
    ),
    "Gradescope, with a group": (
        {
            "export/submission_metadata.yml": GRADESCOPE_METADATA,
            "export/submission_111/gae.py": CORRECT_GAE,
            "export/submission_112/gae.py": INCORRECT_GAE,
        },
        {"Ada Lovelace": True, "Li Wei": True, "Bob": False, "Cy": False},
    ),
    "Blackboard": (
        {
            "HW_1_a_love_attempt_2026-10-01-09-00-00_gae.py": INCORRECT_GAE,
            "HW_1_a_love_attempt_2026-10-02-09-00-00_my_attempt_02_final.py": CORRECT_GAE,
            "HW_1_a_love_attempt_2026-10-02-09-00-00.txt": "",
            "HW_1_bob_attempt_2026-10-02-10-00-00.txt": "",
        },
        {"a_love": True, "bob": False},
    ),
}
IGNORED_FILES = {
    "__MACOSX/ada/._gae.py": "\0",
    ".DS_Store": "\0",
    ".ipynb_checkpoints/gae-checkpoint.py": INCORRECT_GAE,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_learner_gets_a_row_from_directory_or_zip(tmp_path, layout):
    files, expected = LAYOUTS[layout]
    archive = write_file(tmp_path / "class.zip", make_zip(files | IGNORED_FILES))
    results = run_grade(archive)
    assert get_passed_by_learner(results) == expected
    assert {result["learner"] for result in results} == expected.keys()

    # The other forms select the same files, so they need not be graded again.
    graded_results = [result for result in results if result["state"] == "graded"]
    expected_files = {(result["learner"], Path(result["submission"]).relative_to(archive)) for result in graded_results}
    directory = write_files(tmp_path / "class", files | IGNORED_FILES)
    wrapper = "hw 1/submissions/"
    wrapped_files = {"hw 1/": "", wrapper: ""} | {wrapper + name: content for name, content in files.items()}
    wrapped_archive = write_file(tmp_path / "wrapped.zip", make_zip(wrapped_files | IGNORED_FILES))
    for path, root in [(directory, directory), (wrapped_archive, wrapped_archive / wrapper)]:
        run = dry_run(path)
        graded_rows = [row for row in run.files if row["fate"] == "graded"]
        assert run.learners == expected.keys()
        assert {(row["learner"], Path(row["file"]).relative_to(root)) for row in graded_rows} == expected_files


def test_lms_export_inside_directory_is_expanded(tmp_path):
    files, expected = LAYOUTS["Moodle"]
    write_file(tmp_path / "download.zip", make_zip(files))
    assert get_passed_by_learner(run_grade(tmp_path)) == expected


@pytest.mark.parametrize("extra", [{"README.md": ""}, {"hw1/gae.py": ""}, {}])
def test_class_in_wrapper_directory_is_not_one_learner(tmp_path, extra):
    files = {"hw1/ada/gae.py": CORRECT_GAE, "hw1/bob/gae.py": INCORRECT_GAE} | extra
    archive = write_file(tmp_path / "downloads" / "class.zip", make_zip(files))
    for path in (archive, archive.parent):
        assert get_passed_by_learner(run_grade(path)).items() >= {"ada": True, "bob": False}.items()
    unzipped = run_cli("grade", write_files(tmp_path / "unzipped", files))
    assert (unzipped.returncode, "`hw1` would be the only learner" in unzipped.stderr) == (2, True)


def test_paths_with_top_level_solutions_are_learners(tmp_path):
    files = {"gae.py": CORRECT_GAE, "td_residuals.py": read_reference("td_residuals")}
    results = run_grade(write_file(tmp_path / "ada.zip", make_zip(files)), write_files(tmp_path / "bob", files))
    assert [(result["learner"], result["passed"]) for result in results] == [("ada", True)] * 2 + [("bob", True)] * 2


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {
                "ada/gae.py": CORRECT_GAE,
                "bob/gae.py": INCORRECT_GAE,
                "cy/solution.py": CORRECT_GAE,
                "dee/hw/gae.py": CORRECT_GAE,
                "eve/.keep": "",
            },
            {"ada": True, "bob": False, "cy": True, "dee": True, "eve": False},
        ),
        (
            {"ada/hw1.ipynb": make_notebook_json(CORRECT_GAE), "bob/hw1.ipynb": make_notebook_json(INCORRECT_GAE)},
            {"ada": True, "bob": False},
        ),
        (
            {
                "a/gae.py": "",
                "a/ada/gae.py": CORRECT_GAE,
                "a/bob/gae.py": INCORRECT_GAE,
                "b/gae.py": "",
                "b/cy/gae.py": CORRECT_GAE,
                "b/di/gae.py": INCORRECT_GAE,
            },
            {"ada": True, "bob": False, "cy": True, "di": False},
        ),
    ],
    ids=["varied learners", "one notebook each", "sections with a starter"],
)
def test_directory_glob_finds_every_learner(tmp_path, files, expected):
    assert get_passed_by_learner(run_grade(*write_files(tmp_path, files).iterdir())).items() >= expected.items()


@pytest.mark.parametrize(
    "names",
    [("hw/ada.py", "hw/bob.py"), ("hw/ada/a.py", "hw/bob/b.py"), ("hw_1_20261234_ada.py", "hw_1_20261235_bob.py")],
)
def test_class_with_different_file_names_is_not_one_learner(tmp_path, names):
    process = run_cli("grade", write_files(tmp_path, dict.fromkeys(names, CORRECT_GAE)))
    assert (process.returncode, "--layout" in process.stderr) == (2, True)
    assert get_passed_by_learner(run_grade(tmp_path, "--learner", "ada")) == {"ada": True}


def test_inferred_assignment_ignores_weak_matches(tmp_path):
    residuals = read_reference("td_residuals")
    files = {"ada/gae.py": CORRECT_GAE + residuals, "bob/gae.py": CORRECT_GAE, "bob/td.py": residuals}
    assert (
        run_cli("grade", write_files(tmp_path, files | {"bob/utils.py": "def discounted_return(x): pass"})).returncode
        == 0
    )


def test_single_learner_zip_keeps_learner_name(tmp_path):
    path = write_file(
        tmp_path / "one.zip",
        make_zip({"ada/gae.py": CORRECT_GAE, "ada/td_residuals.py": read_reference("td_residuals")}),
    )
    assert get_passed_by_learner(run_grade(path)) == {"ada": True}


def test_duplicate_names_in_two_paths_are_not_merged(tmp_path):
    write_files(tmp_path, {"a/ada/gae.py": CORRECT_GAE, "b/ada/gae.py": INCORRECT_GAE})
    assert list(get_passed_by_learner(run_grade(tmp_path / "a", tmp_path / "b")).values()) == [True, False]
    assert list(get_passed_by_learner(run_grade(tmp_path / "a/ada/gae.py", tmp_path / "b/ada/gae.py")).values()) == [
        True,
        False,
    ]


def test_missing_unmatched_and_unreadable_have_distinct_states(tmp_path):
    both_solutions = CORRECT_GAE + read_reference("td_residuals")
    files = {
        "ada/all.py": both_solutions,
        "bob/gae.py": INCORRECT_GAE,
        "cy/x.py": "x = 1",
        "dee/gae.py": b"\0",
        "eve/gae.pdf": "",
        "=1+1.py": CORRECT_GAE,
    }
    (write_files(tmp_path, files) / "fay").mkdir()
    states = {}
    for result in run_grade(tmp_path):
        states.setdefault(result["learner"], []).append(result["state"])
        assert result["state"] == "graded" or result["message"]
    assert states == {
        "=1+1": ["graded", "missing"],
        "ada": ["graded", "graded"],
        "bob": ["graded", "missing"],
        "cy": ["missing", "missing", "unmatched"],
        "dee": ["missing", "missing", "unreadable"],
        "eve": ["missing", "missing", "unreadable"],
        "fay": ["missing", "missing"],
    }
    rows = list(csv.DictReader(io.StringIO(run_cli("grade", tmp_path, "--format=csv", *BOTH_PROBLEM_OPTIONS).stdout)))
    assert rows[0] == {
        "learner": "'=1+1",
        "gae": "1",
        "td_residuals": "0",
        "mean": "0.5",
        "notes": "missing: td_residuals",
    }
    assert len(rows) == 7


def test_exit_status_depends_on_assigned_problems(tmp_path):
    write_files(tmp_path, {"ada/gae.py": CORRECT_GAE + read_reference("td_residuals"), "ada/helper.py": "x = 1"})
    assert run_cli("grade", tmp_path, "--problem", "gae", "--problem", "td_residuals").returncode == 0
    assert run_cli("grade", tmp_path, "--problem", "gae", "--problem", "return_variance").returncode == 1
    assert run_cli("grade", tmp_path / "ada" / "helper.py").returncode == 1
    assert run_cli("grade", tmp_path / "absent").returncode == 2


@pytest.mark.parametrize(
    ("selected", "other", "other_code"),
    [
        ("gae (2).py", "gae.py", INCORRECT_GAE),
        ("gae.py", "draft.py", INCORRECT_GAE),
        ("gae.py", "old/gae.py", INCORRECT_GAE),
        ("hw.py", "gae.py", ""),
        ("hw.py", "gae.py", "def gae(r, v, g, l):\n    pass  # return"),
        ("gae.py", "gae_v1.py", INCORRECT_GAE),
        ("gae_v2.py", "gae_v1.py", INCORRECT_GAE),
    ],
)
def test_best_of_two_solutions_is_selected_with_note(tmp_path, selected, other, other_code):
    (result,) = run_grade(write_files(tmp_path, {f"ada/{selected}": CORRECT_GAE, f"ada/{other}": other_code}))
    assert result["passed"]
    assert result["note"] == f"Graded {tmp_path / 'ada' / selected}, and not {tmp_path / 'ada' / other}."


def test_unsafe_zip_entries_are_rejected_and_others_are_graded(tmp_path):
    nested = make_zip({"a.zip": make_zip({"b.zip": make_zip({"gae.py": CORRECT_GAE})})})
    files = {
        "ada/gae.py": CORRECT_GAE,
        "../bob/gae.py": CORRECT_GAE,
        "cy/gae.py": "#" * 2**26,
        "dee/a.ipynb": " " * (2**25 + 1),
        "eve/a.zip": nested,
    }
    path = write_file(tmp_path / "in" / "class.zip", make_zip(files))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("fay/gae.py", CORRECT_GAE, zipfile.ZIP_BZIP2)
        link = zipfile.ZipInfo("gus/gae.py")
        link.external_attr = 0o120777 << 16
        archive.writestr(link, "../ada/gae.py")
    results = run_grade(path)
    assert [learner for learner, passed in get_passed_by_learner(results).items() if passed] == ["ada"]
    messages = {result["learner"]: result["message"] for result in results if result["state"] == "unreadable"}
    expected_phrases = {
        "bob": "out of the zip",
        "cy": "1 MB",
        "dee": "limit of",
        "eve": "2 deep",
        "fay": "unusual",
        "gus": "link",
    }
    assert {learner: phrase in messages[learner] for learner, phrase in expected_phrases.items()} == dict.fromkeys(
        expected_phrases, True
    )
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "class.zip"]


@linux_only
def test_symlinks_and_pipes_are_rejected_and_others_are_graded(tmp_path):
    write_files(tmp_path, {"ada/gae.py": CORRECT_GAE, "bob/x.txt": "", "cy/x.txt": ""})
    os.symlink(ROOT / "solutions" / "gae.py", tmp_path / "bob" / "gae.py")
    os.mkfifo(tmp_path / "cy" / "gae.py")
    os.symlink(tmp_path / "ada", tmp_path / "dee")
    write_file(tmp_path / os.fsdecode(b"c\naf\xe9.py"), CORRECT_GAE)
    assert get_passed_by_learner(run_grade(tmp_path)) == {
        "ada": True,
        "bob": False,
        "cy": False,
        "dee": False,
        "c\\naf\\udce9": True,
    }


name_parts = st.sampled_from(
    [*"/\\_. ", "..", "ada", "gae", ".py", ".zip", "12", "_LATE", "_attempt_1", "anon", "_assignsubmission_file", "é\n"]
)
archives = st.dictionaries(
    st.lists(name_parts, min_size=1, max_size=9).map("".join), st.just("def gae(): pass"), max_size=5
)


def read_archive(grader, tmp_path_factory, content):
    """Return the problems that each learner in the zip `content` solves, by name, or None if it is rejected."""
    path = write_file(tmp_path_factory.getbasetemp() / "fuzzed.zip", content)
    classifier = FileClassifier(grader.matcher, grader.bank.problem_ids, grader.get_answer_key, ["gae"])
    try:
        learners = find_learners(list_submission_sources([path], {}), classifier).learners
    except GraderError:
        return None
    selector = SolutionSelector(grader.matcher, {"gae": grader.get_answer_key("gae")})
    problems_by_learner = {}
    for learner, record in match_learners(CourseState(), learners, is_resubmission=False):
        selection = selector.select_solutions(learner)
        assert learner.uploads or not (selection.solutions or selection.unmatched_files)
        problems_by_learner[record.name] = list(selection.solutions)
    assert len(problems_by_learner) == len(learners)
    return problems_by_learner


@given(
    names=st.lists(st.sampled_from(["ada", "bob", "Li Wei", "zoé", "o'neil", "12"]), min_size=2, unique=True),
    template=st.sampled_from(["{name}/gae.py", "{name}.py", "hw1/{name}/gae.py", "{name}/src/gae.py"]),
)
def test_valid_archive_gives_exactly_its_learners(grader, tmp_path_factory, names, template):
    content = make_zip({template.format(name=name): CORRECT_GAE for name in names})
    assert read_archive(grader, tmp_path_factory, content) == {name: ["gae"] for name in names}


def test_fuzzed_archive_gives_unique_learners_or_is_rejected(grader, tmp_path_factory):
    outcome_counts = Counter()

    @given(content=corrupted_bytes(archives.map(make_zip)))
    def count_outcome(content):
        problems_by_learner = read_archive(grader, tmp_path_factory, content)
        outcome_counts["accepted" if problems_by_learner else "rejected"] += 1

    count_outcome()
    assert min(outcome_counts["accepted"], outcome_counts["rejected"]) >= outcome_counts.total() / 10, outcome_counts
