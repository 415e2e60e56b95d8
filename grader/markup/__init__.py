"""Parses, validates and renders the markup in problem files: Markdown, with LaTeX between dollar signs."""
