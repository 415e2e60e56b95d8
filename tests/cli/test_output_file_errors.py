import sys

import pytest

from grader.utils.storage import write_atomically
from tests.support import CORRECT_GAE, INCORRECT_GAE, run_cli, write_file


def test_atomic_write_error_names_target_and_removes_temporary_file(tmp_path):
    write_file(tmp_path / "taken" / "kept", "mine")
    with pytest.raises(OSError) as error_info:
        write_atomically(tmp_path / "taken", b"new")
    assert (error_info.value.filename, error_info.value.filename2) == (str(tmp_path / "taken"), None)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["kept", "taken"]


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows cannot replace an open file")
@pytest.mark.parametrize("name", ["grades.csv", "gradebook.csv", "feedback/ada.txt"])
def test_locked_output_file_is_reported_and_next_run_succeeds(tmp_path, name):
    def run_grade(output_directory):
        return run_cli("grade", "class", "--gradebook=canvas.csv", "--no-fix", "--out", output_directory, cwd=tmp_path)

    write_file(tmp_path / "canvas.csv", "Student,ID,SIS Login ID,Section,HW (7)\nPoints Possible,,,,10\nada,1,ada,A,\n")
    write_file(tmp_path / "class" / "ada" / "gae.py", INCORRECT_GAE)
    assert run_grade("marks").returncode == 1
    write_file(tmp_path / "class" / "ada" / "gae.py", CORRECT_GAE)
    locked_path = tmp_path / "marks" / name
    with locked_path.open("rb") as file:
        original_content, blocked_run = file.read(), run_grade("marks")
    assert blocked_run.returncode == 2 and locked_path.read_bytes() == original_content
    assert locked_path.name in blocked_run.stderr and "open in another program" in blocked_run.stderr
    second_run = run_grade("marks")
    assert second_run.returncode == 0 and "Grades changed for 1 learner" in second_run.stderr
    assert locked_path.read_bytes() != original_content and not (tmp_path / "marks" / "edited").exists()
    assert (tmp_path / "marks" / "gradebook.csv").read_text("utf-8-sig").splitlines()[-1].startswith("ada,1,ada,A,10")
