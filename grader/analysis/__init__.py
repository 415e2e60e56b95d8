"""Queries, rewriting and static analysis of Python syntax trees. It executes no code, and also runs in the sandbox."""
