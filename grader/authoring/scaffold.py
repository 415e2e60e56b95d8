"""`grader new`: creates a small, complete problem file for an author to edit."""

import builtins
import json
import keyword
import os
from pathlib import Path
from string import Template

from grader.problems.published import CATALOGUE_FILENAME
from grader.problems.schema import build_problem_schema
from grader.utils.errors import GraderError

SCHEMA_FILENAME = "problem.schema.json"

_TEMPLATE_PATH = Path(__file__).with_name("scaffold.yaml")


def format_problem_schema() -> str:
    return json.dumps(build_problem_schema(), indent=1) + "\n"


def validate_new_problem_id(bank_directory: Path, name: str) -> str:
    """Returns `name` as a problem id. Raises GraderError if no such problem can be added to `bank_directory`."""
    problem_id = name.removesuffix(".yaml").replace("-", "_")
    if not (problem_id.isascii() and problem_id.isidentifier()) or keyword.iskeyword(problem_id):
        raise GraderError(f"`{name}` cannot be an id. Use letters, digits and underscores, as in `running_mean`.")
    if hasattr(builtins, problem_id):
        raise GraderError(f"`{problem_id}` is a Python builtin. Choose another id, such as `my_{problem_id}`.")
    if (bank_directory / CATALOGUE_FILENAME).exists():
        raise GraderError(f"{bank_directory} is a published copy. Choose another directory with --problems.")
    require_nonexistent_path(bank_directory / f"{problem_id}.yml")
    require_nonexistent_path(bank_directory / f"{problem_id}.yaml")
    return problem_id


def require_nonexistent_path(path: Path) -> None:
    if os.path.lexists(path):
        raise GraderError(f"{path} already exists, and was not changed.")


def write_schema_if_missing(bank_directory: Path) -> None:
    if not os.path.lexists(bank_directory / SCHEMA_FILENAME):
        _write_schema(bank_directory)


def create_problem_file(bank_directory: Path, name: str) -> Path:
    """Writes the template problem under the id `name`, updates the JSON Schema beside it, and returns its path."""
    problem_id = validate_new_problem_id(bank_directory, name)
    title = problem_id.replace("_", " ").strip().capitalize()
    template = Template(_TEMPLATE_PATH.read_text(encoding="utf-8"))
    text = template.safe_substitute(ID=problem_id, TITLE=title, SCHEMA=SCHEMA_FILENAME)
    path = bank_directory / f"{problem_id}.yaml"
    bank_directory.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    _write_schema(bank_directory)
    return path


def _write_schema(bank_directory: Path) -> None:
    (bank_directory / SCHEMA_FILENAME).write_text(format_problem_schema(), encoding="utf-8")
