"""Finds pairs of solutions that share code or wrong outputs that are rare in their class."""
