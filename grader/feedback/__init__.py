"""Explains why a solution fails, with a known mistake, a pattern or a small counterexample. It changes no score."""
