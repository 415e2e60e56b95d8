"""Runs untrusted code in confined processes and returns data. This package knows nothing about problems."""
