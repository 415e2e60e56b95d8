"""Migrates the JSON documents of a published copy from each earlier version to the next."""

from collections.abc import Iterable
from typing import Any

from grader.models.answer_key import pack_args
from grader.models.answer_key_json import encode_base64
from grader.models.versions import Migration
from grader.utils.packages import list_extra_packages

_CASE_LIST_FIELDS = ("shown", "hidden", "ladder")


def _migrate_metadata_to_v2(metadata: Any, imports: Iterable[str] = ()) -> Any:
    """`imports` is unknown for a catalogue's entry, since version 1 recorded it only in the answer key."""
    return {**metadata, "defines": [metadata["function"]], "packages": list_extra_packages(imports)}


def _migrate_catalogue_to_v2(catalogue: Any) -> Any:
    return {"problems": list(map(_migrate_metadata_to_v2, catalogue["problems"]))}


def _migrate_answer_key_to_v2(answer_key: Any) -> Any:
    """Arguments stay unconverted and cases stay unseeded, since the expected values were computed that way."""
    config = answer_key["rules"]
    function_name = answer_key["card"]["function"]

    def migrate_input(case: Any) -> Any:
        args = dict(zip(config["parameters"], map(_decode_v1_argument, case["args"]), strict=False))
        encoded_args = {name: encode_base64(packed) for name, packed in pack_args(args).items()}
        return {**case, "args": encoded_args, "script": "", "seed": -1}

    def migrate_case(case: Any) -> Any:
        return {**migrate_input(case), "spread": "", "unjudged": [], "check": "", "is_random": False}

    # Version 1 did not record whether the tolerance was stated, so it is compared with that version's defaults.
    is_default_tolerance = config["relative"] in (1e-5, 1e-5 / 10) and config["absolute"] <= 1e-5
    signature = f"def {function_name}({', '.join(config['parameters'])})"
    return {
        **answer_key,
        "packages": "",
        "card": _migrate_metadata_to_v2(answer_key["card"], config["imports"]),
        "lesson": {**answer_key["lesson"], "signatures": {function_name: signature}},
        "rules": {
            **config,
            "arrivals": {},
            "modifiable": [],
            "forbid": [],
            "fix": True,
            "tolerance_is_stated": not is_default_tolerance,
        },
        "files": {},
        "scripts": {},
        "checks": {},
        "mistakes": [{**mistake, "may_modify": True} for mistake in answer_key["mistakes"]],
        "pairs": [],
        **{field: list(map(migrate_case, answer_key[field])) for field in _CASE_LIST_FIELDS},
        "probes": list(map(migrate_input, answer_key["probes"])),
    }


def _decode_v1_argument(argument: Any) -> Any:
    """Restores dicts, which version 1 stored as `{"$pairs": [[key, value], ...]}`."""
    if isinstance(argument, dict):
        return {key: _decode_v1_argument(value) for key, value in argument["$pairs"]}
    if isinstance(argument, list):
        return list(map(_decode_v1_argument, argument))
    return argument


def _migrate_answer_key_to_v3(answer_key: Any) -> Any:
    """The cases get no per-element tolerances, so the tolerance in `rules` still applies to them."""
    cases = {field: [{**case, "absolutes": ""} for case in answer_key[field]] for field in _CASE_LIST_FIELDS}
    return {**answer_key, **cases}


CATALOGUE_MIGRATIONS: list[Migration] = [_migrate_catalogue_to_v2, dict]  # Version 3 changed only answer keys.
ANSWER_KEY_MIGRATIONS: list[Migration] = [_migrate_answer_key_to_v2, _migrate_answer_key_to_v3]
