"""Runs an instructor's tests under pytest in one sandboxed process, against a solution in another."""
