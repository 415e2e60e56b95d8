"""Data that crosses the sandbox boundary or is stored: values and their encoding, answer keys, sources and results."""
