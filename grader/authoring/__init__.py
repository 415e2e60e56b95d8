"""Tools for problem authors: scaffolding, verification and publishing."""
