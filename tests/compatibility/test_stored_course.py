"""The files that commit 5c35b40 wrote open without losing a field."""

import json
import shutil

import pytest
import yaml

from grader import Grader
from tests.compatibility.course import (
    SAMPLE,
    STORED,
    read_csv,
    read_json,
    read_table,
    run_command,
    select_stored,
)
from tests.support import get_diagnosis_ids, run_cli, write_file


@pytest.fixture(scope="module")
def reopened(tmp_path_factory, isolated_home):
    """The sample's output directory, after a run that rebuilt its reports from the journal alone."""
    directory = shutil.copytree(SAMPLE, tmp_path_factory.mktemp("compatibility") / "course")
    for name in ("results.json", "grades.csv", "inventory.csv", "similar.csv", "feedback.zip"):
        (directory / "out" / name).unlink()
    run_command("grade --out out --show-hidden --jobs 1", directory)
    return directory / "out"


@pytest.mark.parametrize("table", ["course", "learners", "reported", "results", "code", "sources", "hidden", "fixes"])
def test_journal_rows_survive_a_run(reopened, table):
    stored = read_table(SAMPLE / "out", table)
    assert stored
    assert select_stored(read_table(reopened, table), stored) == stored


def test_gradebook_history_survives_a_run(reopened):
    current, stored = read_table(reopened, "entered"), read_table(SAMPLE / "out", "entered")
    for learner, row in stored.items():
        del current[learner]["comments"][len(row["comments"]) :]  # A reworded comment is appended.
    assert select_stored(current, stored) == stored


def test_stored_feedback_is_recognized_as_unedited(reopened):
    assert not (reopened / "edited").exists()
    assert read_table(reopened, "files").keys() == read_table(SAMPLE / "out", "files").keys()


def test_results_are_rebuilt_from_the_journal(reopened):
    def read_results(directory):
        """Omits the text that each run generates anew."""
        document = read_json(directory / "results.json")
        for mark in document["marks"]:
            mark["notes"] = len(mark["notes"])
        for result in document["results"]:
            if result["state"] == "missing":
                result.pop("message", None)
        return document

    stored = read_results(SAMPLE / "out")
    assert select_stored(read_results(reopened), stored) == stored


@pytest.mark.parametrize("name", ["grades.csv", "inventory.csv", "similar.csv", "gradebook.csv"])
def test_csv_files_are_rebuilt_from_the_journal(reopened, name):
    """The last column of each is a message."""
    current, stored = (read_csv(directory / name) for directory in (reopened, SAMPLE / "out"))
    assert [row[:-1] for row in current] == [row[:-1] for row in stored]


def test_an_edited_report_is_moved_to_the_edited_directory(tmp_path):
    directory = shutil.copytree(SAMPLE, tmp_path / "course")
    write_file(directory / "out/grades.csv", "edited by hand")
    run_command("grade --out out --show-hidden --jobs 1", directory)
    assert {path.name: path.read_text() for path in (directory / "out/edited").iterdir()} == {
        "grades.csv": "edited by hand"
    }


def test_fields_that_only_the_migration_from_version_1_sets_are_read(tmp_path):
    """out-2-migrated is the journal of out-1, with a gradebook, after a run that stopped once it had migrated."""
    output_directory = shutil.copytree(STORED / "out-1", tmp_path / "out")
    shutil.copy(STORED / "out-2-migrated/journal.sqlite", output_directory)
    stored = read_table(output_directory, "entered")
    assert stored["ada"]["shares"] == [1]
    assert read_table(output_directory, "files")["feedback/ada.txt"]["is_inferred"]
    export = "Student,ID,SIS Login ID,Section,Homework (8)\n    Points Possible,,,,20.00\nBob,102,bob,A,\n"
    process = run_cli("grade", "--out", output_directory, "--gradebook", write_file(tmp_path / "export.csv", export))
    assert process.returncode == 1, process.stderr
    assert read_table(output_directory, "entered")["ada"]["shares"] == [1]
    assert (output_directory / "earlier/feedback/ada.txt").exists()


def test_published_copy_survives_being_published_again(tmp_path):
    process = run_cli("publish", "--problems", SAMPLE / "published", "--out", tmp_path / "copy")
    assert process.returncode == 0, process.stderr
    stored = {path.name: read_json(path) for path in (SAMPLE / "published").iterdir()}
    current = {path.name: read_json(path) for path in (tmp_path / "copy").iterdir()}
    for document in (*stored.values(), *current.values()):
        del document["version"]
    assert select_stored(current, stored) == stored


@pytest.fixture(scope="module")
def published_grader(isolated_home):
    with Grader(SAMPLE / "published") as grader:
        yield grader


@pytest.mark.parametrize("problem", ["echo", "halve", "mask", "scale", "tally"])
def test_published_copy_passes_the_reference_and_fails_the_starter(published_grader, problem):
    definition = yaml.safe_load((SAMPLE / "problems" / f"{problem}.yaml").read_bytes())
    results = (published_grader.grade_source(definition[key], problem, fix=False) for key in ("reference", "starter"))
    assert [result["passed"] for result in results] == [True, False]


def test_published_copy_diagnoses_a_pair_of_mistakes(published_grader):
    source = "def scale(xs, factor): return [round(x + factor - 1, 2) for x in xs]"
    assert sorted(get_diagnosis_ids(published_grader.grade_source(source, "scale"))) == ["adds_factor", "subtracts_one"]


def test_published_copy_runs_its_check(published_grader):
    result = published_grader.grade_source((SAMPLE / "class/flo/tally.py").read_text(), "tally")
    assert "It is not below 1." in json.dumps(result["cases"][1])
