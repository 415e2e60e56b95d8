"""Writes a Gradescope autograder zip: two shell scripts, the unredacted answer keys, and the grader package."""

import io
import stat
import zipfile
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

from grader.authoring.publish import AUTOGRADER_FILENAME, require_outside_published_copy
from grader.models.answer_key import AnswerKey
from grader.problems.published import ALL_CASES_MARKER_FILENAME, serialize_bank
from grader.utils.commands import DISTRIBUTION
from grader.utils.errors import GraderError
from grader.utils.storage import write_atomically

# The smallest container has 384 MB. The other half is for grader, Python and NumPy.
MAX_SOLUTION_MEMORY_MB = 192

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
_TEMPLATE_DIRECTORY = Path(__file__).with_name("autograder")
_SCRIPT_NAMES = ("setup.sh", "run_autograder")


def write_autograder(output_directory: Path, answer_keys: Sequence[AnswerKey], assignment: bytes | None = None) -> Path:
    """Writes the zip to `output_directory` and returns its path. `assignment` is the content of an assignment file."""
    require_outside_published_copy(output_directory)
    # Reading as text gives the scripts LF line endings, however they were checked out.
    files = {
        name: (_TEMPLATE_DIRECTORY / name).read_text("utf-8").encode() for name in (*_SCRIPT_NAMES, "not_graded.json")
    }
    files["assignment.txt"] = _encode_lines(answer_key["card"]["id"] for answer_key in answer_keys)
    if assignment:
        files["assignment.yaml"] = assignment
    files["requirements.txt"] = _encode_lines(_list_pip_requirements(answer_keys))
    bank_files = serialize_bank([_cap_memory_limit(answer_key) for answer_key in answer_keys])
    files |= {f"problems/{name}": content for name, content in bank_files.items()}
    files[f"problems/{ALL_CASES_MARKER_FILENAME}"] = b""
    path = output_directory / AUTOGRADER_FILENAME
    write_atomically(path, _build_zip_archive(files | _read_package_files()), private=True)
    return path


def _cap_memory_limit(answer_key: AnswerKey) -> AnswerKey:
    """Above the container's limit the kernel would kill the run, and the learner would get no explanation."""
    config = answer_key["rules"]
    return {**answer_key, "rules": {**config, "memory_mb": min(config["memory_mb"], MAX_SOLUTION_MEMORY_MB)}}


def _list_pip_requirements(answer_keys: Sequence[AnswerKey]) -> list[str]:
    """Returns grader's dependencies, and the distribution of each package that one of `answer_keys` permits."""
    requirements = [line for line in metadata.requires(DISTRIBUTION) or [] if "extra ==" not in line]
    for module in sorted({*answer_key["card"]["packages"] for answer_key in answer_keys}):
        # The distribution name is never guessed from the module name, since anyone may have registered that on PyPI.
        distributions = metadata.packages_distributions().get(module)
        if not distributions:
            raise GraderError(f"A problem permits `{module}`. Install it here, so that the zip can name its package.")
        requirements += distributions
    return requirements


def _read_package_files() -> dict[str, bytes]:
    """Returns the files of grader, which is not on PyPI. It excludes the bundled bank, which has references."""
    paths = (path.relative_to(_PACKAGE_DIRECTORY) for path in sorted(_PACKAGE_DIRECTORY.rglob("*")) if path.is_file())
    return {
        f"grader/{path.as_posix()}": (_PACKAGE_DIRECTORY / path).read_bytes()
        for path in paths
        if {"bundled", "__pycache__"}.isdisjoint(path.parts)
    }


def _encode_lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _build_zip_archive(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.create_system = 3  # Unix. Otherwise the mode would be ignored in a zip that is built on Windows.
            member.external_attr = (stat.S_IFREG | (0o755 if name in _SCRIPT_NAMES else 0o644)) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
