"""Downloads wheels with pip, which knows the user's indexes, credentials and certificates."""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from grader.utils.commands import format_python_command
from grader.utils.errors import GraderError

_PIP_OVERRIDES = {
    # These two apply to installed packages, and the wheels are not installed.
    "PIP_CONSTRAINT": os.devnull,
    "PIP_REQUIRE_VIRTUALENV": "0",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",  # It would make another request, for a notice that is never shown.
}


def download_wheels(sha256_by_filename: Mapping[str, str]) -> dict[str, bytes]:
    """Return the content of each wheel by its SHA-256, which pip verifies.

    The wheels may be for another platform, but must all have the same tags.
    """
    requirements = ["==".join(filename.split("-")[:2]) for filename in sha256_by_filename]
    hashes = sha256_by_filename.values()
    pinned_lines = [
        f"{requirement} --hash=sha256:{sha256}" for requirement, sha256 in zip(requirements, hashes, strict=True)
    ]
    (tags,) = {tuple(filename.removesuffix(".whl").split("-")[2:]) for filename in sha256_by_filename}
    python_tags, abi_tag, platform_tag = tags
    python_version = python_tags.rpartition(".")[2][2:]  # "315" for cp315, and "3" for py2.py3.
    pip_arguments = ["-m", "pip", "download", "--no-deps", "--only-binary=:all:", f"--platform={platform_tag}"]
    pip_arguments += [f"--python-version={python_version}", f"--abi={abi_tag}", "--ignore-requires-python"]
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "pinned.txt").write_text("\n".join(pinned_lines), encoding="utf-8")
        completed = subprocess.run(
            [sys.executable, *pip_arguments, "--no-input", "--retries=1", "--dest=.", "--requirement=pinned.txt"],
            cwd=directory,  # In a learner's directory, a pip.py would shadow pip.
            env=os.environ | _PIP_OVERRIDES,
            stdin=subprocess.DEVNULL,
            capture_output=True,  # Never shown: pip prints the password of a URL that it cannot parse.
        )
        if completed.returncode == 0:
            wheels = (path.read_bytes() for path in Path(directory).glob("*.whl"))
            return {hashlib.sha256(wheel).hexdigest(): wheel for wheel in wheels}
    raise GraderError(
        f"pip found no copy of {' or '.join(sha256_by_filename)} with the pinned hash. It is needed only once. "
        "Check your connection, or set another index in PIP_INDEX_URL or pip's configuration. "
        f"To see pip's error, run: {format_python_command(*pip_arguments, *requirements)}"
    )
