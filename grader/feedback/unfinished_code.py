"""Explains a failure that arises because a function is unwritten or a helper is missing. It changes no score."""

import builtins
import re
from collections.abc import Iterator
from difflib import get_close_matches

from grader.models.answer_key import AnswerKey
from grader.models.definitions import COMMENT_OR_STRING_PATTERN, Definition, split_definitions
from grader.models.results import Result
from grader.models.source import Source
from grader.utils.text import format_name_list

_MAX_LISTED_NAMES = 4
_MAX_SOURCE_CHARACTERS = 200_000
_MISSPELLING_SIMILARITY = 0.8
_UNDEFINED_NAME_PATTERN = re.compile(r"NameError: name '(\w+)' is not defined\.?$")


def explain_unfinished_code(answer_key: AnswerKey, source: Source, result: Result) -> str | None:
    """Returns a hint for a `result` that has a visible failure, if `source` is incomplete."""
    failed_cases = [case for case in result["cases"] if case["status"] != "passed" and not case["hidden"]]
    if not failed_cases or len(source.text) > _MAX_SOURCE_CHARACTERS:
        return None
    code, starter = _mask_strings(source.text), _mask_strings(answer_key["lesson"]["starter"])
    hints = []
    if names := _list_unwritten_names(code, starter, answer_key["card"]["defines"]):
        verb = "is" if len(names) == 1 else "are"
        hints.append(f"{format_name_list([f'`{name}`' for name in names], _MAX_LISTED_NAMES)} {verb} not written yet.")
    errors = (_UNDEFINED_NAME_PATTERN.match(case.get("message", "")) for case in failed_cases)
    undefined_names = list(dict.fromkeys(error[1] for error in errors if error))
    for name in undefined_names[:_MAX_LISTED_NAMES]:
        if _is_missing_helper(name, code):
            is_in_starter = re.search(rf"\b(?:def|class|import) +{name}\b", starter)
            advice = "The starter has it, so copy it back." if is_in_starter else "Write it there, or import it."
            hints.append(f"You call `{name}`, but your file does not define it. {advice}")
    return " ".join(hints) or None


def list_unwritten_functions(answer_key: AnswerKey, source: Source) -> list[str]:
    """Returns the required functions that are stubs in `source`, and the required definitions that it never binds."""
    if len(source.text) > _MAX_SOURCE_CHARACTERS:
        return []
    code, card = _mask_strings(source.text), answer_key["card"]
    stub_names = _list_unwritten_names(code, "", card["defines"])
    names = [name for name in card["defines"] if name not in card.get("variables", ())]
    return [name for name in names if name in stub_names or not _may_bind_name(code, name)]


def _may_bind_name(code: str, name: str) -> bool:
    """Whether `code` has a star import, or has `name` anywhere but as the callee of a call."""
    return bool(re.search(rf"\bimport *\*|\b(?:def|class)\s+{name}\b|\b{name}\b(?! *\()", code))


def _mask_strings(code: str) -> str:
    """Removes comments and docstrings, and replaces each other string by a name, so that `return "a"` is no stub."""

    def mask_match(match: re.Match[str]) -> str:
        line_start = code.rfind("\n", max(0, match.start() - 200), match.start()) + 1
        is_statement = code[line_start : match.start()].strip() in ("", "r")
        return "" if match[0].startswith("#") or is_statement else "_"

    return COMMENT_OR_STRING_PATTERN.sub(mask_match, code)


def _list_unwritten_names(code: str, starter: str, required_names: list[str]) -> list[str]:
    """Returns the required functions that are stubs in `code`, and the methods that are stubs there and in `starter`.

    A method of a class that has a subclass may be abstract, and an empty `__init__` may be complete.
    """
    stub_names = {name for name, definition in _index_functions(starter).items() if definition.is_stub}
    names = []
    for name, definition in _index_functions(code).items():
        owner, _, method = name.partition(".")
        if not definition.is_stub or owner not in required_names or method == "__init__":
            continue
        if re.search(rf"^[ \t]*{re.escape(name)} *=|\bimport .*\b{owner}\b", code, re.MULTILINE):
            continue  # The name is rebound.
        if not method or (name in stub_names and not re.search(rf"\bclass \w+\([^)\n]*\b{owner}\b", code)):
            names.append(name)
    return names


def _index_functions(code: str) -> dict[str, Definition]:
    """Returns the last definition of each function and method, by a name such as `f` or `Agent.act`."""
    definitions = {definition.name: definition for definition in split_definitions(code)}
    return {**dict(_iter_functions(definition)) for definition in definitions.values()}


def _iter_functions(definition: Definition) -> Iterator[tuple[str, Definition]]:
    if definition.indent:
        return  # It is conditional, so it may not be the one that ran.
    if not definition.lines[0].startswith("class"):
        yield definition.name, definition
        return
    for method in split_definitions("\n".join(definition.lines[1:])):
        if not method.lines[0].lstrip().startswith("class"):
            yield f"{definition.name}.{method.name}", method


def _is_missing_helper(name: str, code: str) -> bool:
    """Whether the undefined `name` is only ever called in `code`, and is not a misspelling of a known name."""
    following_characters = re.findall(rf"(?<![\w.]){name}\b *(.?)", code)
    if set(following_characters) != {"("} or re.search(rf"\b(?:def|class) +{name}\b", code):
        return False
    known_names = {*re.findall(r"(?<![\w.])\w+", code), *vars(builtins)} - {name}
    return not get_close_matches(name.lower(), list(map(str.lower, known_names)), 1, _MISSPELLING_SIMILARITY)
