"""Save as CLASSROOM/autograders/ASSIGNMENT/autograder.py, beside `assignment.yaml` and `handout/`.
Set the assignment's `runtime` to {"python": "3.15"}: Classroom 50's default is older.

Anyone can read that directory. So `handout/` must come from `grader publish`, and the assignment must name no learner.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

GRADER_SOURCE = "git+https://github.com/OWNER/grader.git@REF"

bundle, checkout = Path(__file__).resolve().parent, Path.cwd()
result = checkout / "result.json"
result.unlink(missing_ok=True)  # The learner may have committed one, or a link by this name.
if sys.version_info < (3, 15):
    sys.exit(
        f"grader requires Python 3.15 or later, but this job has Python {sys.version.split()[0]}. "
        'The instructor must set the `runtime` of the assignment to {"python": "3.15"}.'
    )
with tempfile.TemporaryDirectory() as home:
    # Away from the checkout, whose files could stand in for pip.
    python = [f"{home}/venv/bin/python", "-I", "-m"]
    subprocess.run([sys.executable, "-I", "-m", "venv", "venv"], cwd=home, check=True)
    subprocess.run([*python, "pip", "install", "--quiet", GRADER_SOURCE], cwd=home, check=True)
    options = [f"--problems={bundle / 'handout'}", f"--assignment={bundle / 'assignment.yaml'}"]
    options += [f"--learner={os.environ['OWNER']}", "--sandbox=linux", "--format=classroom50"]
    graded = subprocess.run([*python, "grader", "grade", str(checkout), *options], cwd=home, stdout=subprocess.PIPE)
if graded.returncode not in (0, 1) or not graded.stdout:
    sys.exit("grader could not grade this submission.")
result.write_bytes(graded.stdout)  # A wrong answer is a result, so the exit status is 0.
