"""`grader.check`, `grader.show` and `grader.hint`, which run in a learner's own process, and notebook handouts."""
