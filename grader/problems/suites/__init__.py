"""Compiles a problem's `tests`: reads the files, separates the hidden tests, and records the reference."""
