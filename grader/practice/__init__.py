"""Support for a learner's commands: displaying a problem, storing progress, and watching solution files."""
