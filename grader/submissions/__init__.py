"""Reads submitted files, and determines their learner and the problems that they solve. No submitted code is run."""
