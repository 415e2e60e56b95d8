"""Builds a problem's reference, and what learners get in its place: a starter and a statement without secrets."""

import ast
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from grader.analysis.def_use import find_bound_names
from grader.analysis.nodes import DEFINITION_NODES, FUNCTION_NODES, IMPORT_NODES, copy_node, is_docstring_or_ellipsis
from grader.analysis.parsing import is_valid_python, parse_source, unparse_statements
from grader.analysis.rewriting import iter_simple_statements, parse_statements_template
from grader.importer.cells import Cell
from grader.importer.discovery import DOCTEST_BLOCK
from grader.importer.homework import Homework, strip_oracle_affix
from grader.importer.statements import Statement
from grader.utils.text import join_with_and

type Code = str | dict[str, str]  # For a package, the text of each module by path.

_MIN_SECRET_LENGTH = 9  # A line such as `return x` or `total = 0` reveals nothing.
_STAFF_TEXT = re.compile(
    r"(?ims)^[^\n]*BEGIN (MARK SCHEME|SOLUTION|HIDDEN TESTS).*?(?:END \1[^\n]*|\Z)|<!--.*?(?:-->|\Z)"
    r"|^[^\w\n]*(?:<\w[^<>]*>\s*){0,8}(?:expected (?:output|result)s?\b|solution[^\w\n]*:).*"
)
_IMAGE = re.compile(r"!\[[^\[\]\n]*\]\([^)\n]*\)|<img\b[^<>]*>", re.I)
_HTML_TAG = re.compile(r"</?(?:div|span|p|[bh]r|center|font|[biua]|em|strong|table|t[rdh]|h\d)(?:\s[^<>$]*)?/?>", re.I)


class Secrets:
    """The lines of the solutions and hidden tests of `homework`, for finding copies of them."""

    def __init__(self, homework: Homework) -> None:
        self._homework = homework
        self._lines_by_exercise: dict[str, set[str]] = {}
        marked_exercises = {statement.exercise for statement in homework.solutions if statement.is_marked}
        for statement in homework.solutions:
            lines = _get_solution_lines(statement, statement.exercise in marked_exercises)
            self._lines_by_exercise.setdefault(statement.exercise, set()).update(_normalize_lines(lines))
        self._all_lines = {*lines for lines in self._lines_by_exercise.values()} | _normalize_lines(
            line.code or ""
            for statement in homework.statements
            for line in statement.lines
            if line.role == "HIDDEN TEST" or statement.cell.config.get("hidden")
        )

    def remove_from(self, prose: str) -> str:
        """Returns `prose` without its doctests, and without the lines that contain a secret."""
        return "\n".join(line for line in DOCTEST_BLOCK.sub("", prose).split("\n") if not self.is_in_line(line))

    def is_in_line(self, line: str) -> bool:
        text = _normalize_line(line)
        return len(text) >= _MIN_SECRET_LENGTH and any(secret in text for secret in self._all_lines)

    def is_solution_in(self, code: str) -> bool:
        """Whether `code` defines a tested exercise or its oracle, or has most of the lines of one."""
        homework, lines = self._homework, _normalize_lines(code.split("\n"))
        for name in re.findall(r"(?m)^(?:def|class) (\w+)", code):
            definition = homework.definitions.get(strip_oracle_affix(name))
            if name in homework.oracles or (definition and definition.exercise in homework.tested_exercises):
                return True
        secrets = (self._lines_by_exercise.get(exercise, set()) for exercise in homework.tested_exercises)
        return any(2 * len(each & lines) > len(each) for each in secrets)


def _normalize_line(line: str) -> str:
    return re.sub(r"[\s()]", "", line).replace('"', "'")


def _normalize_lines(lines: Iterable[str]) -> set[str]:
    normalized_lines = (_normalize_line(line.partition(" #")[0]) for line in lines if not line.strip().isidentifier())
    return {line for line in normalized_lines if len(line) >= _MIN_SECRET_LENGTH}


def _get_solution_lines(statement: Statement, is_marked: bool) -> Iterator[str]:
    if is_marked:
        yield from (line.code or "" for line in statement.lines if line.role in ("SOLUTION", "INLINE"))
        return
    for node in ast.walk(statement.node):
        if isinstance(node, ast.stmt) and not hasattr(node, "body") and not isinstance(node, IMPORT_NODES):
            yield from () if is_docstring_or_ellipsis(node) else [ast.unparse(node)]


def format_reference_statement(statement: Statement) -> str:
    text = "\n".join(line.code for line in statement.lines if line.code is not None).strip("\n").rstrip()
    return text if text and is_valid_python(text) else ast.unparse(statement.node)


def build_reference(homework: Homework, statements: Iterable[Statement]) -> Code:
    return _join_files(homework, [(statement, format_reference_statement(statement)) for statement in statements])


def _join_files(homework: Homework, parts: Sequence[tuple[Statement, str]]) -> Code:
    if not homework.file.path.is_dir():
        return _join_statements(homework, parts)
    names = {cell: cell.path.relative_to(homework.file.path).as_posix() for cell in homework.file.cells}
    return {names[cell]: _join_statements(homework, [part for part in parts if part[0].cell is cell]) for cell in names}


def _join_statements(homework: Homework, parts: Sequence[tuple[Statement, str]]) -> str:
    """Returns the code in `parts`, with the homework's `cell_seed` before the first call in each cell."""
    seeding = ""
    if isinstance(seed := homework.cell_seed, dict):
        seeding = "".join(f"{name} = {value}\n" for name, value in seed.items())
    elif seed is not None:
        seeding = f'__import__("random").seed({seed})\n__import__("numpy").random.seed({seed})\n'
    text, follows_definition, seeded_cells = "", False, set()
    for statement, part in parts:
        if statement.is_import and f"\n{part}\n" in f"\n{text}":
            continue
        text += "\n\n" if text and (follows_definition or statement.is_definition) else ""
        if not (statement.is_definition or statement.cell in seeded_cells) and "(" in ast.unparse(statement.node):
            seeded_cells.add(statement.cell)
            text += seeding
        text += f"{part}\n"
        follows_definition = statement.is_definition
    return text


def build_starter(homework: Homework, statements: Sequence[Statement], names: Iterable[str], secrets: Secrets) -> Code:
    """Returns the reference's `statements` without solutions. It has a stub for each of the tested `names`."""
    marked_exercises = {statement.exercise for statement in homework.solutions if statement.is_marked}
    given = [each for each in statements if homework.is_marked and not each.exercise]
    public_names = {*names, *(name for statement in given for name in statement.used_names)}
    if homework.file.path.is_dir():  # Its modules import names from each other.
        public_names |= {name for name in homework.bound_names if not name.startswith("_")}
    withheld_names: set[str] = set()
    parts = []
    for statement in statements:
        is_derived = not homework.is_marked and not withheld_names.isdisjoint(statement.used_names)
        is_unmarked_solution = statement.exercise and statement.exercise not in marked_exercises
        text = "\n".join(line.starter for line in statement.lines if line.starter is not None).strip("\n").rstrip()
        is_partly_given = not (is_derived or is_unmarked_solution or statement.starts_in_solution)
        if is_partly_given and not (statement.is_marked or statement.lines):
            text = ast.unparse(statement.visible_node) if statement.visible_node else ""
        elif not (is_partly_given and statement.lines and is_valid_python(text)):
            withheld_names |= statement.bound_names
            is_asked = homework.is_marked and statement.is_definition and not statement.starts_in_solution
            text = _format_stub(statement, statement.bound_names if is_asked else public_names)
        parts += [(statement, _remove_secrets_from_code(text, secrets))] if text else []
    starter = _join_files(homework, parts)
    if isinstance(starter, dict):
        return starter
    missing_names = set(names) - {*find_bound_names(node) for node in parse_source(starter).body}
    return starter + "".join(f"{name} = ...\n" for name in sorted(missing_names))


def _format_stub(statement: Statement, public_names: set[str]) -> str:
    prompt = textwrap.dedent("\n".join(line.starter or "" for line in statement.lines if line.role == "PROMPT"))
    if prompt.strip() and is_valid_python(prompt) and not statement.is_definition:
        return prompt.strip("\n")
    prompted_names = re.findall(
        r"(?m)^(\w+) *=", "".join(re.findall(r"(?s)BEGIN PROMPT.*?END PROMPT", statement.cell.text))
    )
    names = sorted(statement.bound_names & public_names - set(prompted_names))
    if statement.is_definition and names:
        node = statement.visible_node or statement.node
        keeps_docstring = bool(statement.visible_node) and not statement.starts_in_solution
        return unparse_statements([_empty_definition(node, keeps_docstring)]).rstrip()
    return "" if statement.is_import else "\n".join(f"{name} = ..." for name in names)


def _empty_definition(node: Any, keeps_docstring: bool) -> Any:
    """Returns the function or class `node` with only its signature, docstring, fields and public methods."""
    members: dict[str, ast.stmt] = {}
    for member in iter_simple_statements(node.body) if isinstance(node, ast.ClassDef) else ():
        if isinstance(member, ast.Assign) and isinstance(member.value, ast.Lambda):
            function = parse_statements_template(f"def {min(find_bound_names(member), default='_')}(): ...")[0]
            member = copy_node(function, args=member.value.args)
        if isinstance(member, FUNCTION_NODES) and (member.name.endswith("__") or not member.name.startswith("_")):
            members.setdefault(member.name, _empty_definition(member, keeps_docstring))
        elif isinstance(member, ast.AnnAssign):
            default = member.value if isinstance(member.value, ast.Constant) else None
            members[ast.unparse(member.target)] = copy_node(member, value=default)
    docstring = node.body[:1] if keeps_docstring and ast.get_docstring(node) else []
    return copy_node(node, body=docstring + (list(members.values()) or [ast.Expr(ast.Constant(...))]))


def _remove_secrets_from_code(code: str, secrets: Secrets) -> str:
    """Returns `code` without doctests, and without the comments and docstring lines that repeat a secret."""
    lines = code.split("\n")
    strings: list[Any] = [node for node in ast.walk(parse_source(code)) if is_docstring_or_ellipsis(node)]
    for node in sorted(strings, key=lambda node: -node.lineno):
        text = node.value.value
        if isinstance(text, str) and (cleaned := secrets.remove_from(text)) != text:
            head = lines[node.lineno - 1].encode()[: node.col_offset].decode()
            tail = lines[node.end_lineno - 1].encode()[node.end_col_offset :].decode()
            cleaned = re.sub(r"\n\s*\n", "\n\n", cleaned).rstrip()
            cleaned += f"\n{head}" if "\n" in cleaned and not head.strip() else ""
            docstring = ast.unparse(ast.Module([ast.Expr(ast.Constant(cleaned or ...))], []))
            lines[node.lineno - 1 : node.end_lineno] = [head + docstring + tail]
    comments = (line for line in lines if line.lstrip().startswith("#"))
    secret_comments = {line for line in comments if secrets.is_in_line(line) or re.search(r"\bassert\b|>>>", line)}
    return "\n".join(line for line in lines if line not in secret_comments)


def build_statement(homework: Homework, exercise: str, starter: Code, names: Sequence[str], secrets: Secrets) -> str:
    """Returns the Markdown of the question or above the solution, or else the docstrings of `names` in `starter`."""
    cells = [cell for cell in homework.file.cells if cell.question and cell.question.name == exercise]
    own_statements = [each for each in homework.solutions if each.exercise == exercise]
    own_statements += [each for each in homework.solutions if each.bound_names.intersection(names)]
    first_cell = own_statements[0].cell if own_statements else None
    if text := format_markdown(homework, cells or find_markdown_above(homework, first_cell), secrets):
        return text
    texts = starter.values() if isinstance(starter, dict) else [starter]
    described_names = [exercise] if exercise in names else names
    definitions = [
        node for text in texts for node in parse_source(text).body if getattr(node, "name", "") in described_names
    ]
    if docstrings := [*_format_docstrings(node) for node in definitions]:
        return "\n\n".join(docstrings) + "\n"
    homework.notices["There is no Markdown or docstring for the statement, so write one."].append(exercise)
    return f"Write {join_with_and([f'`{name}`' for name in names])}.\n"


def find_markdown_above(homework: Homework, cell: Cell | None) -> list[Cell]:
    """Returns the text cells above `cell`, as far as a heading, a solution, a test or other code."""
    cells, solution_cells = homework.file.cells, {statement.cell for statement in homework.solutions}
    above: list[Cell] = []
    for other in reversed(cells[: cells.index(cell)] if cell else []):
        if other.is_solution or other.is_test or other in solution_cells or (other.is_code and above):
            break
        above += [] if other.is_code else [other]
        if not other.is_code and re.search(r"(?m)^##? ", other.text):
            break
    return above[::-1]


def format_markdown(homework: Homework, cells: Iterable[Cell], secrets: Secrets) -> str:
    """Returns the text cells among `cells`, without images, HTML, mark schemes, expected output or secrets."""
    parts = []
    for cell in (cell for cell in cells if not (cell.is_code or cell.is_solution)):
        text, image_count = _IMAGE.subn("", _STAFF_TEXT.sub("", cell.text))
        if image_count:
            homework.notices["An image was left out of the statement."].append(cell.format_location())
        if (cleaned := secrets.remove_from(text)) != text:
            message = "A doctest, or a line of a solution or hidden test, was left out of the statement."
            homework.notices[message].append(cell.format_location())
        parts.append(
            re.sub(r"(?m)(?<![ \t])[ \t]+$", "", _HTML_TAG.sub("", cleaned)).strip().removeprefix("---").strip()
        )
    return "".join(f"{part}\n\n" for part in parts if part)[:-1]


def _format_docstrings(node: Any, prefix: str = "") -> Iterator[str]:
    if docstring := ast.get_docstring(node):
        yield f"`{prefix}{node.name}`: {docstring}"
    for member in node.body if isinstance(node, ast.ClassDef) else ():
        yield from _format_docstrings(member, f"{node.name}.") if isinstance(member, DEFINITION_NODES) else ()
