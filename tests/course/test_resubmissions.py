"""Later runs into one output directory: stale results, resubmissions and duplicate names."""

import json
import shutil
from pathlib import Path

import pytest

from tests.course.helpers import CORRECT_TD, dry_run, read_grade_column, write_files
from tests.support import CORRECT_GAE, ROOT, collapse_whitespace, run_cli, write_file

INCORRECT_TD = CORRECT_TD.replace("+ gamma", "- gamma")


def test_solution_excluded_by_problem_option_is_flagged_until_graded(tmp_path):
    files = {"ada/gae.py": CORRECT_GAE, "bob/gae.py": CORRECT_GAE, "cy/gae.py": CORRECT_GAE}
    submissions_directory = write_files(
        tmp_path / "class", files | dict.fromkeys(["ada/td.py", "cy/td.py"], CORRECT_TD)
    )
    output_directory = tmp_path / "out"
    run_cli("grade", submissions_directory, "--out", output_directory, "--no-fix", "--jobs=1")
    write_files(
        submissions_directory, {"ada/td.py": INCORRECT_TD, "bob/td.py": CORRECT_TD, "cy/gae.py": f"{CORRECT_GAE}#"}
    )
    write_file(submissions_directory / "di/hw.py", CORRECT_GAE + CORRECT_TD)
    stderr = collapse_whitespace(
        run_cli(
            "grade", submissions_directory, "--problem=gae", "--out", output_directory, "--no-fix", "--jobs=1"
        ).stderr
    )
    assert "td_residuals is not graded yet for: bob, di" in stderr
    assert "td_residuals, or the solution to it, has changed" in stderr
    assert read_grade_column(output_directory, "td_residuals") == {"ada": "1", "bob": "", "cy": "1", "di": ""}
    assert [
        name for name, notes in read_grade_column(output_directory, "notes").items() if "earlier version" in notes
    ] == ["ada"]
    run_cli("grade", submissions_directory, "--out", output_directory, "--no-fix", "--jobs=1")
    assert set(read_grade_column(output_directory, "notes").values()) == {""}
    assert [name for name, score in read_grade_column(output_directory, "td_residuals").items() if score != "1"] == [
        "ada"
    ]


@pytest.mark.parametrize("comment", ["", "Come and see me.\n", "    Come and see me.\n"])
def test_migration_recognizes_rewrapped_version_1_feedback(tmp_path, comment):
    output_directory = shutil.copytree(ROOT / "tests/stored/out-1", tmp_path / "out")
    old_feedback = (output_directory / "feedback/bob.txt").read_text("utf-8").replace(
        " First wrong", "\n      First wrong"
    ) + comment
    write_file(output_directory / "feedback/bob.txt", old_feedback)
    for _ in range(2):
        run_cli("grade", "--out", output_directory, "--no-fix", "--jobs=1")
    new_feedback = (output_directory / "feedback/bob.txt").read_text("utf-8")
    assert (
        new_feedback.count("hidden cases"),
        new_feedback.endswith(comment),
        (output_directory / "edited").exists(),
    ) == (1, True, False)
    assert sorted(file.name for file in (output_directory / "earlier/feedback").iterdir()) == ["ada.txt", "bob.txt"]
    assert (output_directory / "earlier/feedback/bob.txt").read_text("utf-8") == old_feedback


@pytest.fixture
def run_grade(tmp_path):
    files = {"class/ada/gae.py": CORRECT_GAE, "class/cy/gae.py": CORRECT_GAE, "class/cy/td_residuals.py": INCORRECT_TD}
    write_files(tmp_path, files | {"late/cy/td_residuals.py": CORRECT_TD})
    return lambda *arguments: run_cli("grade", *arguments, "--out=out", "--no-fix", "--jobs=1", cwd=tmp_path)


@pytest.mark.parametrize(
    ("first_path", "paths"),
    [(None, ["class", "late"]), ("class", ["late", "class"]), ("late", [".", "--layout=*/{learner}"])],
)
def test_duplicate_name_in_late_directory_needs_resubmitted_only_once(run_grade, tmp_path, first_path, paths):
    if first_path:
        run_grade(first_path)
    rejected = run_grade(*paths)
    assert (rejected.returncode, "`cy` is in each of" in rejected.stderr) == (2, True)
    for options in (["--resubmitted"], []):
        process = run_grade(*paths, *options)
        assert process.returncode == 1
        assert read_grade_column(tmp_path / "out", "mean") == {"ada": "0.5", "cy": "1"}
        results = json.loads((tmp_path / "out/results.json").read_bytes())["results"]
        submissions = [Path(result["submission"]).as_posix() for result in results if result["learner"] == "cy"]
        assert sorted(submissions) == ["class/cy/gae.py", "late/cy/td_residuals.py"]
        # The only warning about cy is that gae comes from the earlier submission.
        warnings = [line for line in process.stderr.splitlines() if line.endswith(" cy")]
        assert ["gae" in warning for warning in warnings] == [True], process.stderr


def test_resubmission_still_counts_after_the_first_submission_changes(run_grade, tmp_path):
    run_grade("class", "late", "--resubmitted")
    write_file(tmp_path / "class/cy/gae.py", f"{CORRECT_GAE}# Mended.")
    run_grade("class", "late")
    assert read_grade_column(tmp_path / "out", "td_residuals")["cy"] == "1"


def test_late_directory_is_matched_to_an_lms_learner(tmp_path):
    write_files(tmp_path, {"canvas/cy_101_9001_gae.py": CORRECT_GAE, "late/cy/td_residuals.py": CORRECT_TD})
    paths = tmp_path / "canvas", tmp_path / "late"
    assert (dry_run(*paths).status, dry_run(*paths, "--resubmitted").learners) == (2, {"cy"})


def test_duplicate_names_in_two_sections_stay_separate_and_make_a_resubmission_ambiguous(tmp_path):
    names = "first/ada first/cy second/ada second/bob late/cy late/di"
    write_files(tmp_path, {f"{name}/gae.py": CORRECT_GAE for name in names.split()})
    paths = [tmp_path / directory for directory in ("first", "second", "late")]
    preview = dry_run(*paths, "--resubmitted")
    assert preview.learners == {f"ada ({paths[0]})", f"ada ({paths[1]})", "bob", "cy", "di"}
    assert "Treated as different people" in collapse_whitespace(preview.stderr)
    write_file(tmp_path / "late/ada/gae.py", CORRECT_GAE)
    assert "`ada` is in" in dry_run(*paths, "--resubmitted").stderr


@pytest.mark.parametrize("section", ["second", "new section", "newton", "latency", "td_update", "fixed_point"])
def test_section_name_is_not_detected_as_a_resubmission_directory(run_grade, tmp_path, section):
    run_grade("class")
    write_files(tmp_path / section, {"ada/gae.py": CORRECT_GAE, "di/gae.py": CORRECT_GAE})
    assert "may be a different person" in dry_run(tmp_path / section, "--out", tmp_path / "out").stderr


def test_topic_in_directory_name_does_not_make_it_the_latest(run_grade, tmp_path):
    (tmp_path / "class").rename(tmp_path / "hw2_td_update")
    run_grade("late", "hw2_td_update", "--resubmitted")
    assert read_grade_column(tmp_path / "out", "td_residuals")["cy"] == "1"


def test_two_resubmission_directories_for_one_learner_are_rejected(run_grade, tmp_path):
    write_files(tmp_path, {"regrades/cy/td_residuals.py": INCORRECT_TD})
    rejected = run_grade("class", "regrades", "late", "--resubmitted")
    assert (rejected.returncode, "which is the latest is unclear" in rejected.stderr) == (2, True)
