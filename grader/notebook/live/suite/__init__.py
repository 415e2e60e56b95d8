"""Runs a problem's visible tests under pytest in the caller's process, where they need no proxies."""
