"""A daylight-saving change never adds a day of lateness. New York's fall on 8 March and 1 November 2026."""

import sys

import pytest

from tests.course.helpers import read_grade_column, write_files
from tests.support import CORRECT_GAE, run_cli, write_file

# By learner: the due date, the time of submission, and the expected days late.
TIMES = {
    "autumn": ("2026-10-31 20:00", "2026-11-01-19-30-00", 1),
    "autumnexact": ("2026-10-31 20:00", "2026-11-01-20-00-00", 1),
    "autumnafter": ("2026-10-31 20:00", "2026-11-01-20-00-01", 2),
    "autumnweek": ("2026-10-30 20:00", "2026-11-06-19-30-00", 7),
    "spring": ("2026-03-07 20:00", "2026-03-08-20-30-00", 1),
    "springafter": ("2026-03-07 20:00", "2026-03-08-21-00-01", 2),
    "repeatedhour": ("2026-11-01 01:30", "2026-11-01-01-45-00", 1),
    "grace": ("2026-11-01 01:55", "2026-11-01-02-04-00", 0),
}


@pytest.mark.parametrize(
    ("timezone_line", "machine_zone"),
    [
        ("timezone: America/New_York", "UTC"),
        pytest.param("", "America/New_York", marks=pytest.mark.skipif(sys.platform == "win32", reason="needs TZ")),
    ],
)
def test_days_late_ignore_daylight_saving_changes(tmp_path, timezone_line, machine_zone):
    files = {f"HW_{name}_attempt_{submitted}_gae.py": CORRECT_GAE for name, (_, submitted, _) in TIMES.items()}
    extensions = ", ".join(f"{name}: {due}" for name, (due, _, _) in TIMES.items() if not name.startswith("spring"))
    assignment = write_file(
        tmp_path / "hw.yaml",
        "problems: {gae: 10}\ndue: 2026-03-07 20:00\nlate: {per_day: 0.1, grace_minutes: 10}\n"
        f"extensions: {{{extensions}}}\n{timezone_line}",
    )
    submissions = write_files(tmp_path / "class", files)
    run_cli(
        "grade",
        submissions,
        "--assignment",
        assignment,
        "--out",
        tmp_path / "out",
        "--jobs=1",
        env={"TZ": machine_zone},
    )
    assert read_grade_column(tmp_path / "out", "days_late") == {name: str(days) for name, (_, _, days) in TIMES.items()}
