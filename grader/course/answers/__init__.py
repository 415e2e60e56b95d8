"""Extracts the answers to manual items from submissions, and stores them, so that reviewing needs no download."""
