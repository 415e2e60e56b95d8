import os
import sys

# `python -m` prepends the working directory to `sys.path`, and in CI a learner controls its contents.
if os.path.isdir(sys.path[0]) and os.path.samefile(sys.path[0], os.curdir):
    del sys.path[0]

from grader.cli import run

run()
