"""Detection of sections (directories with several learners), and the warnings about `--layout`."""

import pytest

from tests.course.helpers import CORRECT_TD, GAE_STUB, dry_run, read_grade_column, write_files
from tests.sandbox.kernels import linux_only
from tests.submissions.helpers import FOUR_LEARNERS, make_solutions, parse_first_suggestion
from tests.support import CORRECT_GAE, RUNNING_MEAN, collapse_whitespace, make_zip, run_cli, write_file

CALLER_SCRIPT = "from rl.gae import gae\nprint(gae([1], [0, 0], 1, 1))"
OTHER_LEARNERS = make_solutions("{}/gae.py", "ada bob di")

SECTIONS = {
    "each with a top-level solution": make_solutions("a/{}/gae.py", "ada bob") | make_solutions("b/{}/gae.py", "cy di"),
    "flat, each with an unnamed solution": make_solutions("a/{}.py", "ada bob") | make_solutions("b/{}.py", "cy di"),
}


@pytest.mark.parametrize("name", SECTIONS)
def test_section_with_top_level_solution_is_not_one_learner(tmp_path, name):
    run = dry_run(write_files(tmp_path, SECTIONS[name] | make_solutions("{}/gae.py", "a b")))
    assert run.status == 2
    assert dry_run(tmp_path, *parse_first_suggestion(run.stderr)).learners >= FOUR_LEARNERS


@pytest.mark.parametrize(
    "files",
    [
        make_solutions("Late Submissions/{}/gae.py", "cy"),
        make_solutions("emailed/{}.py", "cy eve"),
        make_solutions("monday/{}.py", "cy eve fay gus"),
        make_solutions("monday/{}/gae.py", "cy eve fay gus") | {"monday/gae.py": CORRECT_GAE},
    ],
)
def test_one_section_among_learners_is_rejected(tmp_path, files):
    assert dry_run(write_files(tmp_path, OTHER_LEARNERS | files)).status == 2


@pytest.mark.parametrize("as_paths", [False, True])
@pytest.mark.parametrize(
    ("files", "has_warning"),
    [
        (make_solutions("cy/{}.py", "hw1_lee hw1_lee_revised"), True),
        (make_solutions("cy/{}.py", "gae naive vectorized"), True),
        ({"cy/advantage.py": CORRECT_GAE, "cy/train.py": CALLER_SCRIPT}, False),
        ({"cy/rl/gae.py": CORRECT_GAE, "cy/experiments/train.py": CALLER_SCRIPT}, False),
        ({"cy/src/gae.py": GAE_STUB, "cy/tests/test_gae.py": CALLER_SCRIPT}, False),
    ],
)
def test_learner_with_several_solutions_is_not_a_section(tmp_path, files, has_warning, as_paths):
    write_files(tmp_path, OTHER_LEARNERS | files)
    run = dry_run(*tmp_path.iterdir()) if as_paths else dry_run(tmp_path)
    assert (run.learners, "several names" in run.stderr) == (FOUR_LEARNERS, has_warning), run.stderr


def test_two_names_in_one_directory_give_warning(tmp_path):
    write_files(tmp_path, OTHER_LEARNERS | make_solutions("cy/{}.py", "naive vectorized"))
    class_run, glob_run = dry_run(tmp_path), dry_run(*tmp_path.iterdir())
    assert (class_run.learners, "cy (naive.py, vectorized.py)" in collapse_whitespace(class_run.stderr)) == (
        FOUR_LEARNERS,
        True,
    )
    assert ("naive" in glob_run.learners, "unlike most PATHs" in glob_run.stderr) == (True, True)


@pytest.mark.parametrize(
    ("files", "learners"),
    [
        (make_solutions("{}.py", "ada_101_9001_naive ada_101_9002_fast bob_102_9003_gae"), {"ada", "bob"}),
        (
            make_solutions("{}_hw/gae.py", "ada_101_9001 bob_102_9002")
            | {"ada_101_9001_hw.zip": make_zip({"gae.py": CORRECT_GAE})},
            {"ada", "bob"},
        ),
        (make_solutions("{}_11_assignsubmission_file/gae.py", "Ada Reds"), {"Ada", "Reds"}),
        (
            {
                f"{prefix} - Feb 1, 2027 905 AM/gae.py": CORRECT_GAE
                for prefix in ("55-1 - Ada", "55-2 - Bob", "56-3 - Cy")
            },
            {"Ada", "Bob", "Cy"},
        ),
    ],
)
def test_lms_learners_are_neither_merged_nor_split(tmp_path, files, learners):
    assert dry_run(write_files(tmp_path, files)).learners == learners


@pytest.mark.parametrize(
    ("first", "second", "row_count"),
    [("Ada King", "Cy Lee", 2), ("Ada King", "Ada Lee", 1), ("Participant", "Cy Lee", 1)],
)
def test_moodle_id_with_unrelated_name_gets_new_row(tmp_path, first, second, row_count):
    for name in (first, second, second):
        export = write_files(tmp_path / name, {f"{name}_11_assignsubmission_file/gae.py": CORRECT_GAE})
        run_cli("grade", export, "--out", tmp_path / "out", "--no-fix")
    assert len(read_grade_column(tmp_path / "out", "gae")) == row_count


def test_file_names_shared_by_all_learners_give_no_warning(tmp_path):
    files = {f"{name}/{file}.py": CORRECT_GAE for name in FOUR_LEARNERS for file in ("gae", "looped", "vectorized")}
    run = dry_run(write_files(tmp_path, files))
    assert (run.learners, "several names" in run.stderr) == (FOUR_LEARNERS, False)


def test_initial_is_part_of_learner_name(tmp_path):
    assert dry_run(write_files(tmp_path, make_solutions("john_{}.py", "p q v"))).learners == {
        "john_p",
        "john_q",
        "john_v",
    }
    assert dry_run(write_files(tmp_path / "other", {"john_q1.py": CORRECT_GAE, "john_q2.py": CORRECT_TD})).status == 2


def test_numbered_directory_without_code_is_a_learner(tmp_path):
    files = make_solutions("project{}/gae.py", "1 2") | {"project3/report.pdf": "", "data/a.csv": ""}
    assert dry_run(write_files(tmp_path, files)).learners == {"project1", "project2", "project3"}


def test_gradescope_metadata_in_learner_directory_is_ignored(tmp_path):
    assert (
        dry_run(
            write_files(tmp_path, OTHER_LEARNERS | {"cy/gae.py": CORRECT_GAE, "cy/submission_metadata.yml": "{"})
        ).learners
        == FOUR_LEARNERS
    )


@pytest.mark.parametrize(
    ("files", "pattern", "expected_message"),
    [
        (
            {"ada_gae.py": CORRECT_GAE, "bob-gae.py": CORRECT_GAE},
            "{learner}_*.py",
            "top directory or file stem: bob-gae",
        ),
        (
            {"ada/hw1/gae.py": CORRECT_GAE, "bob/HW1/gae.py": CORRECT_GAE},
            "{learner}/hw1",
            "excludes all the code of: bob",
        ),
        ({"sec1/ada/gae.py": CORRECT_GAE, "bob/src/gae.py": CORRECT_GAE}, "*/{learner}", "people's names: src"),
    ],
)
def test_entries_that_do_not_fit_layout_give_warning(tmp_path, files, pattern, expected_message):
    write_files(tmp_path, files)
    for stderr in (
        dry_run(tmp_path, "--layout", pattern).stderr,
        run_cli("grade", tmp_path, "--layout", pattern).stderr,
    ):
        assert expected_message in " ".join(stderr.split())


@linux_only
def test_symlinked_reference_among_submissions_is_ignored(tmp_path):
    write_file(tmp_path / "problems/gae.yaml", RUNNING_MEAN.replace("running_mean", "gae"))
    write_files(tmp_path / "class", {"ada.py": CORRECT_GAE, "mine.py": CORRECT_GAE})
    (tmp_path / "solutions").mkdir()
    (tmp_path / "solutions/gae.py").symlink_to(tmp_path / "class/mine.py")
    run = dry_run(tmp_path / "class", "--problems", tmp_path / "problems")
    assert (run.learners, run.get_learner_and_status("mine.py")) == ({"ada"}, ("", "passed over")), run.stderr


def make_disjoint_solutions(pattern, first, second):
    """Return a solution to `gae` by the learner `first`, and one to `td_residuals` by `second`."""
    return {pattern.format(first, "gae"): CORRECT_GAE, pattern.format(second, "td_residuals"): CORRECT_TD}


@pytest.mark.parametrize("path_template", ["{}/{}.py", "{}.py", "{}_{}.py", "hw2/{}/src/{}.py"])
def test_sections_with_disjoint_problems_are_rejected(tmp_path, path_template):
    write_files(
        tmp_path,
        make_disjoint_solutions(f"monday/{path_template}", "ada", "bob")
        | make_disjoint_solutions(f"tuesday/{path_template}", "cy", "di"),
    )
    run = dry_run(tmp_path)
    assert run.status == 2
    assert len(dry_run(tmp_path, *parse_first_suggestion(run.stderr)).learners) == 4


def test_disjoint_section_is_rejected_alone_and_warned_of_among_learners(tmp_path):
    assert dry_run(write_files(tmp_path, make_disjoint_solutions("monday/{}/{}.py", "cy", "eve"))).status == 2
    assert "monday (cy, eve)" in collapse_whitespace(dry_run(write_files(tmp_path, OTHER_LEARNERS)).stderr)


@pytest.mark.parametrize(
    "names", [("part1", "part2"), ("advantages", "residual"), ("gae", "warmup"), ("easy", "hard")], ids=str
)
def test_directory_per_problem_is_not_a_section(tmp_path, names):
    for learner in FOUR_LEARNERS:
        write_files(tmp_path, make_disjoint_solutions(learner + "/{}/{}.py", *names))
    run = dry_run(tmp_path)
    assert (run.learners, "several names" in run.stderr) == (FOUR_LEARNERS, False)


def test_file_with_section_name_is_a_learner(tmp_path):
    assert dry_run(write_files(tmp_path, make_solutions("{}.py", "ada bob late"))).learners == {"ada", "bob", "late"}
