"""`grade` finds the correct learners, or exits with an error that suggests a `--layout` which does."""

import pytest

from tests.course.helpers import CORRECT_TD, GAE_STUB, dry_run, parse_rows_by_learner, read_grade_column, write_files
from tests.submissions.helpers import FOUR_LEARNERS, make_solutions, parse_first_suggestion
from tests.support import (
    CORRECT_GAE,
    INCORRECT_GAE,
    RUNNING_MEAN,
    make_notebook_json,
    make_zip,
    parse_results,
    read_reference,
    run_cli,
    write_file,
)

AMBIGUOUS_CLASSES = {
    "sections": make_solutions("sec1/{}/gae.py", "ada bob") | make_solutions("sec2/{}/gae.py", "cy di"),
    "flat sections": make_solutions("monday/{}.py", "ada bob") | make_solutions("friday/{}.py", "cy di"),
    "a late directory": make_solutions("{}/gae.py", "ada bob") | make_solutions("late/{}/gae.py", "cy di"),
    "a late directory of one": make_solutions("{}/gae.py", "ada bob cy") | make_solutions("late/{}/gae.py", "di"),
    "different file names in a section": make_solutions("{}/gae.py", "ada bob")
    | {"b/cy/gae.py": CORRECT_GAE, "b/di/src/hw.ipynb": make_notebook_json(INCORRECT_GAE)},
    "a stub in a section": make_solutions("{}/gae.py", "ada bob")
    | {"b/cy/gae.py": CORRECT_GAE, "b/di/gae.py": GAE_STUB},
    "zipped sections": {
        "sec1.zip": make_zip(make_solutions("{}/gae.py", "ada bob")),
        "sec2.zip": make_zip(make_solutions("{}/gae.py", "cy di")),
    },
    "zips in sections": {
        f"{name}.zip": make_zip({"gae.py": CORRECT_GAE}) for name in ("a/ada", "a/bob", "b/cy", "b/di")
    },
    "beside a starter": make_solutions("submissions/{}/gae.py", "ada bob cy di") | {"starter/gae.py": GAE_STUB},
    "a file for each problem": make_solutions("{}_gae.py", "ada bob cy di") | {"ada_td_residuals.py": CORRECT_TD},
    "the name last": make_solutions("gae-{}.py", "ada bob cy di") | {"td_residuals-di.py": CORRECT_TD},
    "like Canvas": {f"cs_285_2026100{index}_{name}.py": CORRECT_GAE for index, name in enumerate(["ada", "bob", "cy"])}
    | {"di.py": CORRECT_GAE},
}


@pytest.mark.parametrize("name", AMBIGUOUS_CLASSES)
def test_ambiguous_layout_is_rejected_and_first_suggestion_is_correct(tmp_path, name):
    run = dry_run(write_files(tmp_path, AMBIGUOUS_CLASSES[name]))
    assert (run.status, run.files) == (2, [])
    assert "gives 4 learners: ada, bob, cy, di" in run.stderr
    assert dry_run(tmp_path, *parse_first_suggestion(run.stderr)).learners == FOUR_LEARNERS


def test_ambiguous_layout_writes_nothing_until_layout_is_given(tmp_path):
    class_directory = write_files(tmp_path / "class", AMBIGUOUS_CLASSES["zipped sections"])
    assert run_cli("grade", class_directory, "--out", tmp_path / "out").returncode == 2
    assert not (tmp_path / "out").exists()
    process = run_cli("grade", class_directory, "--layout", "*/{learner}", "--format=csv")
    assert (process.returncode, set(parse_rows_by_learner(process.stdout))) == (0, FOUR_LEARNERS)


def test_layout_option_allows_learner_subdirectories(tmp_path):
    write_files(tmp_path, {"ada/v1/gae.py": INCORRECT_GAE, "ada/v2/gae.py": CORRECT_GAE, "bob/gae.py": CORRECT_GAE})
    assert dry_run(tmp_path).status == 2
    assert dry_run(tmp_path, "--layout={learner}").learners == {"ada", "bob"}


@pytest.mark.parametrize(
    ("files", "patterns", "expected_learners"),
    [
        (
            make_solutions("{}/gae.py", "bob") | make_solutions("bob/plots/{}_20270103_101500_final.png", "loss gain"),
            [],
            {"bob"},
        ),
        (
            make_solutions("{}/gae.py", "ada bob")
            | make_solutions("bob/runs/{}_1_100_x.py", "loss")
            | {"bob/runs/a_2_200_y.py": ""},
            [],
            {"ada", "bob"},
        ),
        ({"jos\u00e9/gae.py": CORRECT_GAE, "jose\u0301/td_residuals.py": CORRECT_TD}, [], {"jos\u00e9"}),
        ({"ada.py": CORRECT_GAE, "hal.md": "", "README.md": "", "ada_report.pdf": ""}, [], {"ada", "hal"}),
        (
            make_solutions("{}/gae.py", "ada bob") | make_solutions("bob/{}", "grades.csv journal.sqlite"),
            [],
            {"ada", "bob"},
        ),
        (
            make_solutions("{}/gae.py", "ada") | make_solutions("old/{}", "grades.csv journal.sqlite feedback/x.txt"),
            [],
            {"ada"},
        ),
        (
            make_solutions("{}/gae.py", "ada")
            | {"gae.py": GAE_STUB, "utils.py": "", "data/a.csv": "", "notes.txt": ""},
            [],
            {"ada"},
        ),
        (make_solutions("{}/gae.py", "ada bob bob/Ada_11_assignsubmission_file"), [], {"ada", "bob"}),
        (
            make_solutions("ada/{}.py", "hw draft")
            | {"ada/starter/gae.py": GAE_STUB}
            | make_solutions("{}/gae.py", "bob"),
            [],
            {"ada", "bob"},
        ),
        (
            make_solutions("{}_gae.py", "li_wei li_na") | {"li_na_td_residuals.py": ""},
            ["{learner}_*.py"],
            {"li_wei", "li_na"},
        ),
        (
            make_solutions("gae/{}.py", "ada bob") | {"td_residuals/ada.py": CORRECT_TD},
            ["*/{learner}.py"],
            {"ada", "bob"},
        ),
        (
            make_solutions("{}/hw1/gae.py", "ada bob") | {"ada/hw2/gae.py": INCORRECT_GAE},
            ["{learner}/hw1"],
            {"ada", "bob"},
        ),
        (make_solutions("a/{}_gae.py", "li_101_9001 li_102_9002"), ["*/{learner}"], {"li (101)", "li (102)"}),
    ],
)
def test_unambiguous_layout_gives_expected_learners(tmp_path, files, patterns, expected_learners):
    run = dry_run(write_files(tmp_path, files), *(f"--layout={pattern}" for pattern in patterns))
    assert (run.status, run.learners) == (0, expected_learners), run.stderr
    assert len({file["file"] for file in run.files}) == len(run.files)


def test_duplicate_names_in_two_sections_are_not_merged(tmp_path):
    run = dry_run(write_files(tmp_path, make_solutions("{}/ada/gae.py", "sec1 sec2")), "--layout=*/{learner}")
    assert run.learners == {f"ada ({tmp_path / section})" for section in ("sec1", "sec2")}


def test_single_learner_paths_give_learner_names(tmp_path):
    write_files(
        tmp_path / "class",
        {"ada/gae.py": CORRECT_GAE, "cy/hw.py": CORRECT_GAE, "cy/utils.py": "x = 1", "di/maze.py": CORRECT_GAE},
    )
    assert dry_run(*(tmp_path / "class").iterdir()).learners == {"ada", "cy", "di"}
    for member_path in ("hw1/gae.py", "thesis/gae.py"):
        zips = [write_file(tmp_path / f"{name}.zip", make_zip({member_path: CORRECT_GAE})) for name in ("ada", "bob")]
        assert dry_run(*zips).learners == {"ada", "bob"}
    single_path_run = dry_run(tmp_path / "class/cy")
    assert (single_path_run.status, "--learner NAME" in single_path_run.stderr) == (2, True)
    write_files(tmp_path, make_solutions("{}_assignsubmission_file/gae.py", "Ada_11"))
    assert dry_run(tmp_path / "Ada_11_assignsubmission_file").learners == {"Ada"}


def test_each_file_path_argument_is_a_learner(tmp_path):
    write_files(tmp_path, {"ada/gae.py": CORRECT_GAE, "bob/gae.py": GAE_STUB})
    assert len(dry_run(*tmp_path.glob("*/gae.py")).learners) == 2


def test_corrupt_zip_among_paths_does_not_affect_other_learners(tmp_path):
    zips = write_file(tmp_path / "ada.zip", make_zip({"gae.py": CORRECT_GAE})), write_file(tmp_path / "bob.zip", "PK")
    states = [
        (result["learner"], result["state"])
        for result in parse_results(run_cli("grade", *zips, "--format=json", "--no-fix"))
    ]
    assert states == [("ada", "graded"), ("bob", "missing"), ("bob", "unreadable")]


@pytest.mark.parametrize(
    ("pattern", "expected_message"),
    [
        ("*/name", "must contain {learner} exactly once"),
        ("**/{learner}", "has ** before {learner}"),
        ("a/b/{learner}", "such as ada/gae.py"),
    ],
)
def test_invalid_layout_pattern_is_rejected(tmp_path, pattern, expected_message):
    assert (
        expected_message
        in dry_run(write_files(tmp_path, make_solutions("{}/gae.py", "ada")), "--layout", pattern).stderr
    )


def test_dry_run_lists_every_file_and_writes_nothing(tmp_path):
    files = {
        "ada/gae.py": f"import helpers\n{CORRECT_GAE}",
        "ada/helpers.py": "x = 1",
        "ada/old/gae.py": INCORRECT_GAE,
        "ada/report.pdf": "",
        "ada/.git/config": "",
        "bob.zip": make_zip({"gae.py": CORRECT_GAE, "plot.png": ""}),
        "roster.csv": "",
        "problems/gae.yaml": RUNNING_MEAN.replace("running_mean", "gae"),
        "solutions/gae.py": CORRECT_GAE,
    }
    run = dry_run(write_files(tmp_path, files), "--problems", tmp_path / "problems", "--out", tmp_path / "out")
    expected_statuses = {
        "ada/gae.py": ("ada", "graded"),
        "helpers.py": ("ada", "used"),
        "old/gae.py": ("ada", "superseded"),
        "report.pdf": ("ada", "passed over"),
        "bob.zip/gae.py": ("bob", "graded"),
        "plot.png": ("bob", "passed over"),
    } | dict.fromkeys([".git", "roster.csv", "problems", "solutions"], ("", "passed over"))
    assert {suffix: run.get_learner_and_status(suffix) for suffix in expected_statuses} == expected_statuses
    assert len(run.files) == len(expected_statuses)
    assert all(file["why"] for file in run.files)
    assert not (tmp_path / "out").exists()


def test_reference_under_path_is_not_a_local_module(tmp_path):
    files = {"problems/gae.yaml": RUNNING_MEAN.replace("running_mean", "gae"), "solutions/key.py": CORRECT_GAE}
    write_files(tmp_path, files | {"gae.py": "from solutions.key import gae"})
    assert (
        dry_run(tmp_path, "--learner=ada", "--problems", tmp_path / "problems").get_learner_and_status("solutions")[1]
        == "passed over"
    )


def test_solution_is_preferred_to_stub_with_return_in_its_name(tmp_path):
    stub = "def discounted_returns(rewards, gamma):\n    pass\n"
    files = {
        "ada/hw1.ipynb": make_notebook_json(read_reference("discounted_returns")),
        "ada/discounted_returns.py": stub,
    }
    assert dry_run(write_files(tmp_path, files)).get_learner_and_status("hw1.ipynb") == ("ada", "graded")


def test_solution_imports_own_attempt_by_original_file_names(tmp_path):
    solution = "import helpers\ndef gae(*args): return helpers.work(*args)"
    correct_helper, incorrect_helper = (code.replace("def gae", "def work") for code in (CORRECT_GAE, INCORRECT_GAE))
    files = {
        "canvas/ada_101_9001_gae-1.py": solution,
        "canvas/ada_101_9002_helpers-1.py": correct_helper,
        "autolab/bob@example.edu_1_helpers.py": correct_helper,
        "autolab/bob@example.edu_2_gae.py": solution,
        "plain/cy/gae.ipynb": make_notebook_json(f"%%writefile helpers.py\n{correct_helper}", solution),
        "plain/di/a.zip": make_zip({"helpers.py": incorrect_helper}),
        "plain/di/b.zip": make_zip({"helpers.py": correct_helper, "gae.py": solution}),
    }
    results = parse_results(run_cli("grade", *write_files(tmp_path, files).iterdir(), "--format=json", "--no-fix"))
    assert [(result["learner"][:3], result["passed"]) for result in results if result["problem"]] == [
        ("ada", True),
        ("bob", False),
        ("cy", True),
        ("di", True),
    ]


def test_learner_cannot_import_another_learner(tmp_path):
    write_files(
        tmp_path,
        {"ada.py": "from bob import gae as theirs\ndef gae(*args): return theirs(*args)", "bob.py": CORRECT_GAE},
    )
    assert [result["score"] for result in parse_results(run_cli("grade", tmp_path, "--format=json", "--no-fix"))] == [
        0,
        1,
    ]


def test_minority_problem_has_column_and_is_excluded_from_mean(tmp_path):
    process = run_cli(
        "grade",
        write_files(tmp_path, make_solutions("{}.py", "bob cy") | {"ada.py": CORRECT_GAE + CORRECT_TD}),
        "--format=csv",
    )
    assert [(row["td_residuals"], row["mean"]) for row in parse_rows_by_learner(process.stdout).values()] == [
        ("1", "1"),
        *[("0", "1")] * 2,
    ]
    assert (process.returncode, "only a minority" in process.stderr) == (0, True)


def test_check_gives_each_file_a_row(tmp_path):
    write_files(tmp_path, {"a/gae.py": CORRECT_GAE, "b/gae.py": b"\0"})
    rows = parse_rows_by_learner(
        run_cli("check", "a/gae.py", "b/gae.py", "--format=csv", cwd=tmp_path).stdout.replace("\\", "/")
    )
    assert {name: row["mean"] for name, row in rows.items()} == {"gae (a/gae.py)": "1", "gae (b/gae.py)": "0"}


@pytest.mark.parametrize(
    ("path", "name"),
    [
        (" .py", "unnamed ' '"),
        ("\xa0/gae.py", r"unnamed '\xa0'"),
        ("\u200b.py", r"unnamed '\u200b'"),
        (" /gae.py", "unnamed ' '"),
        (" _11_assignsubmission_file/gae.py", "unnamed ' '"),
        ("1-5 -   - Feb 1, 2027 905 AM/gae.py", "unnamed ' '"),
        (" Ada Lovelace .py", "Ada Lovelace"),
    ],
)
def test_learner_name_is_never_blank_or_padded(tmp_path, path, name):
    assert dry_run(write_file(tmp_path / "class.zip", make_zip({path: CORRECT_GAE}))).learners == {name}


def test_blank_file_name_has_one_row_across_runs(tmp_path):
    write_files(tmp_path / "class", {" .py": CORRECT_GAE, "ada.py": CORRECT_GAE})
    for _ in range(2):
        run_cli("grade", tmp_path / "class", "--out", tmp_path / "out")
    assert list(read_grade_column(tmp_path / "out", "gae")) == ["ada", "unnamed ' '"]
    assert list(parse_rows_by_learner(run_cli("check", tmp_path / "class/ .py", "--format=csv").stdout)) == [
        "unnamed ' '"
    ]
