"""Formats results for terminals, files and CI services. `formats` lists the output formats, one module each."""
