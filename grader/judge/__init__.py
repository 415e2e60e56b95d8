"""Compares execution results with an answer key and scores them. Pure Python, so it also runs in a browser."""
