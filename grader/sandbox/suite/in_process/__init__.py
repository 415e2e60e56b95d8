"""Runs visible tests in the same interpreter as a learner's own code, on the site and in `grader.check`."""
