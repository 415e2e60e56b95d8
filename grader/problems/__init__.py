"""Loads problem files and compiles them to answer keys."""
