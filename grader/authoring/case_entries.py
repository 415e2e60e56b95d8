"""Writes a candidate case as an entry of `cases`, and adds such entries to a problem file."""

import ast
import json
import re
from collections.abc import Sequence
from typing import Any

import yaml

from grader.authoring.candidate_cases import CandidateCase
from grader.problems.loader import LoadedProblem
from grader.problems.yaml_loader import YamlLoadError, load_yaml
from grader.utils.storage import write_atomically


def format_case_entry(problem: LoadedProblem, candidate: CandidateCase) -> str | None:
    """Returns the entry as one line of YAML, or None if a problem file cannot express one of its arguments."""
    case = candidate.case
    entry: dict[str, Any] = {}
    if case.script and candidate.has_inline_args:
        entry["script"] = _inline_arguments(case.script["text"], case.args)
    else:
        entry["args"] = case.args
        if case.script and not case.is_default_call and case.script["text"] != (problem.spec.script or "").rstrip():
            entry["script"] = case.script["text"]
    if case.checker_source and (check := problem.spec.cases[problem.checks.index(case.checker_source)].check):
        entry["check"] = check
    if candidate.is_hidden:
        entry["hidden"] = True
    try:
        return "{" + ", ".join(f"{key}: {_format_value(value)}" for key, value in entry.items()) + "}"
    except TypeError:
        return None


def _inline_arguments(script: str, args: dict[str, Any]) -> str:
    tree = ast.parse(script)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and all(isinstance(arg, ast.Name) and arg.id in args for arg in node.args):
            node.args = [ast.parse(repr(args[ast.unparse(arg)]), mode="eval").body for arg in node.args]
    return ast.unparse(tree)


def _format_value(value: Any) -> str:
    """Returns `value` in YAML's flow style. Raises TypeError if it is not plain data."""
    match value:
        case str():
            return json.dumps(value, ensure_ascii=not value.isprintable() and max(value) <= "\uffff")
        case None | bool():
            return json.dumps(value)
        case int() | float():
            return repr(value)
        case dict():
            return "{" + ", ".join(f"{_format_key(key)}: {_format_value(item)}" for key, item in value.items()) + "}"
        case set():
            return "[" + ", ".join(sorted(map(_format_value, value))) + "]"
        case list() | tuple() if type(value) in (list, tuple):
            return "[" + ", ".join(map(_format_value, value)) + "]"
    raise TypeError(f"YAML cannot express a value of type {type(value).__name__}")


def _format_key(key: Any) -> str:
    is_plain = isinstance(key, str) and re.fullmatch(r"[A-Za-z_]\w*", key) and _load_text(key) == key
    return key if is_plain else _format_value(key)


def _load_text(text: str) -> Any:
    return load_yaml(text.encode(), as_text=False)


def list_missing_keys(problem: LoadedProblem) -> dict[str, Any]:
    """Returns the top-level keys that `problem` must gain before it can have `cases`."""
    return {} if problem.spec.function or problem.spec.defines else {"defines": problem.defines}


def add_case_entries(problem: LoadedProblem, entries: Sequence[str]) -> None:
    """Appends `entries` to `cases` in the file of `problem`, and leaves the rest of its text as it is.

    The existing entries keep their indices, from which their seeds are derived.
    """
    path, content = problem.document.path, problem.document.content
    expected_content = content | list_missing_keys(problem)
    expected_content["cases"] = [*content.get("cases", ()), *map(_load_text, entries)]
    try:
        text = path.read_bytes().decode()
        offset, insertion = _plan_insertion(text, entries, list_missing_keys(problem))
        new_text = text[:offset] + insertion.replace("\n", "\r\n" if "\r\n" in text else "\n") + text[offset:]
        is_intact = repr(sorted(_load_text(new_text).items())) == repr(sorted(expected_content.items()))
    except UnicodeError, yaml.YAMLError, YamlLoadError:
        is_intact = False
    if not is_intact:
        message = "--add-cases cannot extend this file. Run without it, and paste the cases."
        raise problem.create_error(("cases",), message)
    mode = path.stat().st_mode
    write_atomically(path.resolve(), new_text.encode())
    path.chmod(mode)


def _plan_insertion(text: str, entries: Sequence[str], missing_keys: dict[str, Any]) -> tuple[int, str]:
    """Returns an offset into `text`, and what to insert there. Without `cases`, that key goes before `tests`."""
    root: Any = yaml.compose(text, yaml.BaseLoader)  # The C parser's offsets do not count a BOM.
    nodes_by_key = {key.value: (key, value) for key, value in root.value}
    if "cases" not in nodes_by_key:
        mark = nodes_by_key["tests"][0].start_mark
        fields = [f"{key}: {_format_value(value)}" for key, value in missing_keys.items()]
        if root.flow_style:
            return mark.index, ", ".join([*fields, f"cases: [{', '.join(entries)}]", ""])
        lines = [*fields, "cases:", *(f"  - {entry}" for entry in entries), ""]
        return mark.index, f"\n{' ' * mark.column}".join(lines)

    cases = nodes_by_key["cases"][1]
    if cases.flow_style:
        offset = cases.end_mark.index - 1
        return offset, ("" if text[:offset].rstrip()[-1] in "[," else ", ") + ", ".join(entries)
    # A block sequence ends at the next key, so the comments that precede that key are skipped.
    preceding_lines = text[: cases.end_mark.index].splitlines(keepends=True)
    while not preceding_lines[-1].strip() or preceding_lines[-1].startswith("#"):
        preceding_lines.pop()
    first_dash = re.search(r"^( *)-", text[nodes_by_key["cases"][0].end_mark.index :], re.MULTILINE)
    indent = first_dash[1] if first_dash else ""
    separator = "" if preceding_lines[-1].endswith("\n") else "\n"
    return sum(map(len, preceding_lines)), separator + "".join(f"{indent}- {entry}\n" for entry in entries)
