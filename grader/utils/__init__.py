"""General utilities that know nothing about grading."""
