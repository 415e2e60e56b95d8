"""Reads the cells of a marimo notebook as text, and puts them in an order in which they can run as one script."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from grader.models.definitions import find_assignments, find_definitions
from grader.submissions.cells import Cell, mask_strings
from grader.submissions.notebook import NotebookError

MAX_MARIMO_CELLS = 2000

_APP = re.compile(r"^app *= *\w+\.App\(", re.MULTILINE)
_CELL_START = re.compile(
    r"^(?:@app\.(cell|function|class_definition)\b|with app\.(setup)\b|app\.(_unparsable_cell)\(|if __name__ *==)",
    re.MULTILINE,
)
_DECORATOR_OPTIONS = r"(?:\([^()]*+\))?[ \t]*+(?:#.*)?"
# By the kind of cell, what follows `_CELL_START` and precedes the cell's code.
_CELL_HEADERS = {
    "cell": re.compile(
        rf"{_DECORATOR_OPTIONS}\s*+(?:async +)?def +\w+ *\(((?s:.*?))\)(?: *->[^:\n]*+)? *:(?: *#.*)?\n?"
    ),
    "function": re.compile(rf"{_DECORATOR_OPTIONS}\n"),
    "class_definition": re.compile(rf"{_DECORATOR_OPTIONS}\n"),
    "setup": re.compile(r"(?:\([^()]*+\))? *:.*\n"),
    "_unparsable_cell": re.compile(r'\s*+r?("[\n"]*")'),
}
_MARKDOWN_CELL = re.compile(r'\s*+mo\.md\(\s*+r?["\s]*+,?\s*+\)\s*')
_IMPORT = re.compile(r"^[ \t]*+(?:from +\S+ +)?import +(\([^()]*+|.*)", re.MULTILINE)
_REFERENCE = re.compile(r"(?<![\w.])\w++(?! *=(?!=))")
_INDENTED_OR_LAMBDA_LINE = re.compile(r"^(?:[ \t]|def |.*\blambda\b).*", re.MULTILINE)


class MarimoCell(NamedTuple):
    cell: Cell
    parameters: frozenset[str] = frozenset()  # The names from other cells that marimo recorded as its references.


def parse_marimo_cells(text: str) -> list[Cell]:
    """Return the cells of `text` in the order in which they run, or none if it is not a marimo notebook."""
    masked_text = mask_strings(text)
    if not _APP.search(masked_text):
        return []
    cells: list[MarimoCell] = []
    for start, following in pairwise([*_CELL_START.finditer(masked_text), None]):
        if start and start.lastindex:
            span = slice(start.end(), following.start() if following else None)
            cells.append(_read_cell(len(cells) + 1, start[start.lastindex], text[span], masked_text[span]))
    return order_marimo_cells(cells)


def _read_cell(number: int, kind: str, text: str, masked_text: str) -> MarimoCell:
    """`text` follows the part that `_CELL_START` matched, in which `kind` is the attribute of `app`."""
    header = _CELL_HEADERS[kind].match(masked_text)
    if not header:
        raise NotebookError(
            f"It is not a valid marimo notebook: cell {number} is malformed. Save it again from marimo."
        )
    parameters: frozenset[str] = frozenset()
    if kind == "_unparsable_cell":
        literal = text[header.start(1) : header.end(1)]
        quote_length = 3 if literal[:3] in ('"""', "'''") else 1
        code = _dedent(literal[quote_length:-quote_length].removeprefix("\n"))
    elif kind in ("cell", "setup"):
        masked_body = masked_text[header.end() :]
        final_return = re.search(rf"^{_find_indent(masked_body)}return\b", masked_body, re.MULTILINE)
        code = _dedent(text[header.end() :][: final_return.start() if final_return else None])
        if kind == "cell":
            parameters = frozenset(re.findall(r"(?:^|,)\s*+(\w+)", header[1]))
    else:
        code = text[header.end() :]
    code = code.rstrip()
    if re.search(r"\bdisabled *= *True", header[0]):
        return MarimoCell(Cell(number, "raw", code))
    is_markdown = _MARKDOWN_CELL.fullmatch(mask_strings(code))
    return MarimoCell(Cell(number, "Markdown" if is_markdown else "code", code), parameters)


def _find_indent(body: str) -> str:
    first_statement = re.search(r"^([ \t]*+)[^#\s]", body, re.MULTILINE)
    return first_statement[1] if first_statement else ""


def _dedent(body: str) -> str:
    """Remove the indentation of the first statement from each line. marimo indents the lines of strings too."""
    indent = _find_indent(body)
    return "\n".join(line.removeprefix(indent) for line in body.split("\n"))


def order_marimo_cells(cells: Sequence[MarimoCell]) -> list[Cell]:
    """Return `cells` with each after those whose names it uses, and with private names that cannot collide.

    A file that was edited by hand may have stale `parameters`. So a cell also follows those whose names occur in its
    text, unless that makes a cycle, as the name of a local variable can.
    """
    if len(cells) > MAX_MARIMO_CELLS:
        raise NotebookError(f"It is past the limit of {MAX_MARIMO_CELLS:,} cells for a marimo notebook.")
    codes = [cell.text if cell.kind == "code" else "" for cell, _ in cells]
    bound_names = list(map(_find_bound_names, codes))
    owners = {name: index for index, names in enumerate(bound_names) for name in names if not name.startswith("_")}
    recorded, possible = [], []
    for index, (code, (_, parameters)) in enumerate(zip(codes, cells, strict=True)):
        references = parameters.union(_REFERENCE.findall(re.sub(r"#.*", "", mask_strings(code)))) - bound_names[index]
        recorded.append({owners[name] for name in parameters if name in owners} - {index})
        possible.append({owners[name] for name in references if name in owners})

    binding_counts = Counter(name for names in bound_names for name in names if re.match(r"_[^_]", name))
    shared_private_names = {name for name, count in binding_counts.items() if count > 1}
    return [
        _rename_private_names(cells[index].cell, bound_names[index] & shared_private_names)
        for index in _sort_topologically(possible, recorded)
    ]


def _find_bound_names(code: str) -> set[str]:
    names = {*find_assignments(code), *(definition.name for definition in find_definitions(code))}
    for import_list in _IMPORT.findall(mask_strings(code)):
        clauses = (clause.split() for clause in re.sub(r"#.*|\(", "", import_list).split(","))
        names.update(words[-1].partition(".")[0] for words in clauses if words)
    return names


def _sort_topologically(preferred: Sequence[set[int]], required: Sequence[set[int]]) -> list[int]:
    """Return the indices of cells, as near to file order as their `preferred` or else `required` predecessors allow."""
    remaining = dict.fromkeys(range(len(preferred)))
    order = []
    while remaining:
        ready = (
            index for edges in (preferred, required) for index in remaining if remaining.keys().isdisjoint(edges[index])
        )
        order.append(next(ready, next(iter(remaining))))
        del remaining[order[-1]]
    return order


def _rename_private_names(cell: Cell, names: set[str]) -> Cell:
    """Rename those of `names` that a function in `cell` may read after another cell has bound them again."""
    if not names or not re.search(r"\b(def|lambda)\b", cell.text):
        return cell
    masked_text = mask_strings(cell.text)
    names = names.intersection(re.findall(r"\w+", "\n".join(_INDENTED_OR_LAMBDA_LINE.findall(masked_text))))

    def rename(match: re.Match[str]) -> str:
        is_in_string = masked_text[match.start()] == '"'
        is_variable = not is_in_string or cell.text[match.start() - 1] == "{"  # The latter is a field of an f-string.
        return f"{match[0]}_cell{cell.number}" if match[0] in names and is_variable else match[0]

    return cell._replace(text=re.sub(r"(?<![\w.])_\w+", rename, cell.text))
