"""Runs cases on the caller's live objects, in the caller's own process. It confines nothing, and takes no file."""
