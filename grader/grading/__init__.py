"""Grades solutions against answer keys."""
