"""The published copy of a bank: a catalogue and one answer key for each problem, without references or hidden cases."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypedDict

lazy import msgspec

from grader.models.answer_key import ANSWER_KEY_VERSION, AnswerKey, ProblemMetadata, list_case_weights
from grader.models.versions import Migration, migrate_document
from grader.problems.files import read_bytes_with_limit
from grader.utils.errors import GraderError, ProblemError
lazy from grader.models import migrations
lazy from grader.models.answer_key_json import decode_answer_key, serialize_answer_key
lazy from grader.problems.answer_key_validation import validate_answer_key

CATALOGUE_FILENAME = "catalogue.json"
ALL_CASES_MARKER_FILENAME = "hidden-cases-included"  # An empty file beside the unredacted keys of an autograder.
MAX_ANSWER_KEY_BYTES = 256 * 2**20

# What decoding or validating a corrupt file can raise.
_CORRUPTION_ERRORS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, SyntaxError, RecursionError)


class Catalogue(TypedDict):
    version: int
    problems: list[ProblemMetadata]


def get_answer_key_filename(problem_id: str) -> str:
    return f"{problem_id}.key.json"


def get_image_directory_name(problem_id: str) -> str:
    return f"{problem_id}.images"


def redact_answer_key(answer_key: AnswerKey) -> AnswerKey:
    """Returns `answer_key` without its hidden cases and tests, or the scripts and checkers that only they use.

    The fields are an allowlist: a new field of AnswerKey is not published until it is added here.
    """
    if not any(list_case_weights(answer_key, hidden=False)):
        raise GraderError(
            f"`{answer_key['card']['id']}` has no weighted case that a learner may see, so it cannot be published."
        )
    visible_tests = answer_key.get("shown_tests")
    if visible_tests and visible_tests["reference_copy"]:
        raise GraderError(
            f"`{answer_key['card']['id']}` cannot be published: its visible tests need "
            f"{visible_tests['reference_copy']}, which has code of the reference. Hide the tests that use that code."
        )
    visible_cases = [*answer_key["shown"], *answer_key["ladder"], *answer_key.get("derived", ())]
    used_code_ids = {case["check"] for case in visible_cases}
    used_code_ids |= {case["script"] for case in [*visible_cases, *answer_key["probes"]]}
    redacted_key: AnswerKey = {
        "version": answer_key["version"],
        "problem_sha256": answer_key["problem_sha256"],
        "seed": answer_key["seed"],
        "packages": "",
        "card": answer_key["card"],
        "lesson": answer_key["lesson"],
        "rules": answer_key["rules"],
        "files": answer_key["files"],
        "scripts": {code_id: script for code_id, script in answer_key["scripts"].items() if code_id in used_code_ids},
        "checks": {code_id: source for code_id, source in answer_key["checks"].items() if code_id in used_code_ids},
        "shown": answer_key["shown"],
        "hidden": [],
        "ladder": answer_key["ladder"],
        "probes": answer_key["probes"],
        "mistakes": answer_key["mistakes"],
        "pairs": answer_key["pairs"],
    }
    if "derived" in answer_key:
        redacted_key["derived"] = answer_key["derived"]
    if "intermediates" in answer_key:
        redacted_key["intermediates"] = answer_key["intermediates"]
    if visible_tests:
        redacted_key["shown_tests"] = visible_tests
    return redacted_key


def serialize_bank(answer_keys: Sequence[AnswerKey]) -> dict[str, bytes]:
    """Returns the files of a directory that `--problems` accepts. The catalogue is last, so it is written last."""
    catalogue: Catalogue = {"version": ANSWER_KEY_VERSION, "problems": [key["card"] for key in answer_keys]}
    files = {get_answer_key_filename(key["card"]["id"]): serialize_answer_key(key) for key in answer_keys}
    return files | {CATALOGUE_FILENAME: json.dumps(catalogue, indent=1).encode()}


def read_catalogue(directory: Path) -> list[ProblemMetadata]:
    """Returns the metadata of each problem in the published copy in `directory`."""
    path = directory / CATALOGUE_FILENAME
    problems = _read_versioned_json(path, Catalogue, migrations.CATALOGUE_MIGRATIONS, dict)["problems"]
    for metadata in problems:
        filename = get_answer_key_filename(metadata["id"])
        if Path(filename).name != filename:
            raise _create_corruption_error(path, "an id is a path")
    return problems


def read_answer_key(directory: Path, problem_id: str) -> AnswerKey:
    """Reads, migrates and validates an answer key of the published copy in `directory`."""
    path = directory / get_answer_key_filename(problem_id)
    answer_key = _read_versioned_json(path, AnswerKey, migrations.ANSWER_KEY_MIGRATIONS, decode_answer_key)
    try:
        validate_answer_key(answer_key)
    except _CORRUPTION_ERRORS as error:
        raise _create_corruption_error(path, error) from None
    return answer_key


def _read_versioned_json[T](
    path: Path, document_type: type[T], document_migrations: Sequence[Migration], decode: Callable[[Any], object]
) -> T:
    """Parses `path`, applies `document_migrations` and then `decode`, and checks the result against `document_type`."""
    try:
        document = json.loads(read_bytes_with_limit(path, MAX_ANSWER_KEY_BYTES))
        document = migrate_document(document, document_migrations, path)
        return msgspec.convert(decode(document), document_type)
    except (*_CORRUPTION_ERRORS, msgspec.ValidationError) as error:
        raise _create_corruption_error(path, error) from None


def _create_corruption_error(path: Path, reason: object) -> ProblemError:
    return ProblemError(f"{path}: this published copy is damaged ({reason}). Get a fresh copy.")
