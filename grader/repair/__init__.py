"""The repair search: finds small edits that make an incorrect solution pass its visible cases."""
