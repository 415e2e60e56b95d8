"""Grades a whole class in parallel, and stores its results. `pipeline.py` is the entry point."""
