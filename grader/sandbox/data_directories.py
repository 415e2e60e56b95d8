"""Writes the instructor's support files to temporary directories that a solution can read. They are not secret."""

import os
import shutil
import tempfile
from pathlib import Path

from grader.sandbox.protocol import SupportFiles


class DataDirectories:
    """A temporary `root` directory, with one subdirectory for each distinct set of support files."""

    def __init__(self) -> None:
        self.root = os.path.realpath(tempfile.mkdtemp(prefix="grader-files-"))
        self._directories: dict[SupportFiles, str] = {}

    def get_or_create_directory(self, files: SupportFiles) -> str:
        """Return the subdirectory that contains `files`."""
        if files not in self._directories:
            directory = tempfile.mkdtemp(dir=self.root)
            for relative_path, content in files:
                path = Path(directory, relative_path)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            self._directories[files] = directory
        return self._directories[files]

    def close(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
