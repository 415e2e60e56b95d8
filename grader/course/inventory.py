"""The inventory, which lists every submitted file with its learner and its status."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple, TextIO

from grader.course.state import LearnerRecord
from grader.reports.csv import write_table
from grader.reports.json import write_json_array
from grader.reports.terminal_writer import escape_workflow_commands
from grader.submissions.names import get_name_sort_key
from grader.submissions.uploads import GRADED, IGNORED, SUPERSEDED, USED, InventoryEntry
from grader.utils.text import escape_to_one_line, format_count

INVENTORY_VERSION = 1
_COLUMNS = ("learner", "file", "fate", "why")  # The public names of the fields of InventoryRow.


class InventoryRow(NamedTuple):
    learner: str  # Empty for a file that belongs to no learner.
    file: str  # Empty for a learner who has no file.
    status: str
    reason: str


def iter_inventory_rows(
    records: Iterable[LearnerRecord], superseded_names: Container[str], ignored_files: Iterable[InventoryEntry]
) -> Iterator[InventoryRow]:
    """Yield the files of `records`, sorted by learner, and then `ignored_files`, which belong to no learner.

    `superseded_names` are the learners for whom the submission of another group member counts.
    """
    for record in sorted(records, key=lambda record: get_name_sort_key(record.name)):
        if not record.inventory:
            yield InventoryRow(record.name, "", IGNORED, "Nothing was handed in.")
        for entry in record.inventory:
            if record.name in superseded_names and entry.status in (GRADED, USED):
                entry = InventoryEntry(entry.file, SUPERSEDED, "The work of another member of the group counts.")
            yield InventoryRow(record.name, entry.file, entry.status, entry.reason)
    for entry in sorted(ignored_files):
        yield InventoryRow("", entry.file, entry.status, entry.reason)


def write_csv(rows: Iterable[InventoryRow], stream: TextIO) -> None:
    write_table(_COLUMNS, rows, stream)


def write_json(rows: Iterable[InventoryRow], stream: TextIO) -> None:
    stream.write(f'{{"version": {INVENTORY_VERSION}, "files": ')
    write_json_array((dict(zip(_COLUMNS, row, strict=True)) for row in rows), stream)
    stream.write("}\n")


def write_text(rows: Iterable[InventoryRow], stream: TextIO) -> None:
    status_counts: Counter[str] = Counter()
    current_learner, learner_count = None, 0
    for row in rows:
        if row.learner != current_learner:
            current_learner = row.learner
            learner_count += bool(row.learner)
            stream.write(escape_workflow_commands(f"{row.learner or 'No learner'}\n"))
        status_counts[row.status] += bool(row.file)
        line = f"{row.status:12}{row.file}: {escape_to_one_line(row.reason)}" if row.file else row.reason
        stream.write(escape_workflow_commands(f"  {line}\n"))
    breakdown = ", ".join(f"{count:,} {status}" for status, count in status_counts.items() if count) or "none"
    learners, files = format_count(learner_count, "learner"), format_count(status_counts.total(), "file")
    stream.write(f"\n{learners}, and {files}: {breakdown}.\n")


WRITERS = {"text": write_text, "csv": write_csv, "json": write_json}
