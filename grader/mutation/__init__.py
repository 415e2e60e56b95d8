"""Generates small edits of a program, for mutation testing and the repair search."""
