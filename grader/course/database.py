"""The SQLite database of an output directory.

Each result is stored under its job id, a hash of all its inputs, so an interrupted run resumes where it stopped.
"""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Literal, cast, get_args

import msgspec

from grader.models.results import CaseResult, Fix, Result
from grader.models.source import Source
from grader.submissions.sources import DATABASE_FILE_NAME
from grader.utils.errors import GraderError

DATABASE_VERSION = 3

# Each is an empty SQLite database, since SQLite's locks are portable and end with the process that holds them.
_RUN_LOCK_NAME = ".journal-run.lock"  # Held by a grading run.
_OUTPUT_LOCK_NAME = ".journal-output.lock"  # Held by whatever writes the output files.
_BUSY_TIMEOUT_SECONDS = 60
_OUTPUT_LOCK_TIMEOUT_SECONDS = 600

# Each of these tables maps a name to a JSON body.
TableName = Literal[
    "course",  # The one CourseRecord, and the save count of the last run that reported its changes.
    "learners",  # A LearnerRecord, by learner.
    "files",  # A WrittenFile, by path in the output directory.
    "entered",  # The WrittenCells of the gradebook, by learner.
    "reported",  # The grades that a finished run or the review app last reported, by learner.
    "code",  # A source file without its path, by hash.
    "sources",  # The path and hash of each source file, by job id.
    "candidates",  # As `sources`, for the files that also answer the problem but were not graded.
    "hidden",  # The full hidden cases, by job id. Only with --show-hidden.
    "similar",  # The similar pairs, by problem.
    "fixes",  # The outcome of the repair search, by job id.
    "answers",  # An Answer to a manual item, by hash.
    "attachments",  # The bytes of an Attachment, which are not JSON, by digest.
    "manual",  # A ManualGrade, by item and learner.
    "rubrics",  # A RubricEntry, by item and entry id.
    "actions",  # An Action that changed those two tables, by id.
    "overrides",  # An OverrideBinding, by item and learner.
    "imported",  # An ImportedRow of --manual-grades, by item, learner and source.
]


class CourseDatabase:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    @property
    def version(self) -> int:
        """The format version, or 0 for a new database."""
        return int(self._connection.execute("PRAGMA user_version").fetchone()[0])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the block's changes atomically. A nested transaction is part of the outer one."""
        if self._connection.in_transaction:
            yield
            return
        self._connection.execute("BEGIN IMMEDIATE")  # A deferred one could not wait for another writer.
        with self._connection:
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Read one consistent state in the block, without blocking writers. The block must not write."""
        if self._connection.in_transaction:
            yield
            return
        self._connection.execute("BEGIN")
        with self._connection:
            yield

    def create_tables(self) -> None:
        with self.transaction():
            self.execute_sql("CREATE TABLE IF NOT EXISTS results (job BLOB PRIMARY KEY, body BLOB NOT NULL)")
            for table in get_args(TableName):
                self.execute_sql(f"CREATE TABLE IF NOT EXISTS {table} (name TEXT PRIMARY KEY, body BLOB NOT NULL)")
            self.execute_sql(f"PRAGMA user_version = {DATABASE_VERSION}")

    def execute_sql(self, statement: str) -> sqlite3.Cursor:
        return self._connection.execute(statement)

    def has_result(self, job_id: bytes) -> bool:
        return bool(self._connection.execute("SELECT 1 FROM results WHERE job = ?", (job_id,)).fetchone())

    def add_results(self, results: Iterable[tuple[bytes, bytes]]) -> None:
        """Store each pair of a job id and its result as JSON."""
        with self.transaction():
            self._connection.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", results)

    def get_result(self, job_id: bytes) -> Result:
        row = self._connection.execute("SELECT body FROM results WHERE job = ?", (job_id,)).fetchone()
        if not row:
            raise sqlite3.DatabaseError("a result is missing")
        result: Result = msgspec.json.decode(row[0])
        return result

    def add_source(self, job_id: bytes, source: Source) -> None:
        """Store `source` and its local modules."""
        self.add_source_files("sources", job_id, (source, *source.local_modules))

    def add_source_files(self, table: TableName, job_id: bytes, files: Iterable[Source]) -> None:
        """List `files` in `table` under `job_id`. A file that several jobs use is stored only once."""
        paths_and_digests = []
        for file in files:
            content = file._replace(path="", local_modules=())
            digest = hashlib.sha256(repr(content).encode()).hexdigest()[:32]
            if not self.has_row("code", digest):
                self.put_row("code", digest, content)
            paths_and_digests.append((file.path, digest))
        self.put_row(table, job_id.hex(), paths_and_digests)

    def get_source_files(self, table: TableName, job_id: bytes) -> list[Source]:
        files = []
        for path, digest in self.get_row(table, job_id.hex(), list[tuple[str, str]]) or ():
            if file := self.get_row("code", digest, Source):
                files.append(file._replace(path=path))
        return files

    def get_source(self, job_id: bytes) -> Source | None:
        files = self.get_source_files("sources", job_id)
        if not files:
            return None
        source, *local_modules = files
        return source._replace(local_modules=tuple(local_modules))

    def get_hidden_cases(self, job_id: bytes) -> list[CaseResult]:
        return self.get_row("hidden", job_id.hex(), list) or []

    def get_fix(self, job_id: bytes) -> Fix | None:
        """Return the fix with its patched source, which only the instructor may see."""
        return cast("Fix | None", self.get_row("fixes", job_id.hex(), object))

    def add_attachment(self, digest: str, content: bytes) -> None:
        self._connection.execute("INSERT OR IGNORE INTO attachments VALUES (?, ?)", (digest, content))

    def get_attachment(self, digest: str) -> bytes | None:
        row = self._connection.execute("SELECT body FROM attachments WHERE name = ?", (digest,)).fetchone()
        return bytes(row[0]) if row else None

    def has_hidden_cases(self) -> bool:
        return bool(self.execute_sql("SELECT 1 FROM hidden").fetchone())

    def delete_hidden_cases(self) -> None:
        """Leave no copy: `secure_delete` overwrites their pages, and the checkpoint empties the write-ahead log."""
        self._connection.executescript("DELETE FROM hidden; PRAGMA wal_checkpoint(TRUNCATE)")

    def has_row(self, table: TableName, name: str) -> bool:
        return bool(self._connection.execute(f"SELECT 1 FROM {table} WHERE name = ?", (name,)).fetchone())

    def get_row[Body](self, table: TableName, name: str, body_type: type[Body]) -> Body | None:
        row = self._connection.execute(f"SELECT body FROM {table} WHERE name = ?", (name,)).fetchone()
        return msgspec.json.decode(row[0], type=body_type) if row else None

    def iter_rows[Body](self, table: TableName, body_type: type[Body]) -> Iterator[tuple[str, Body]]:
        decoder = msgspec.json.Decoder(body_type)
        return ((name, decoder.decode(body)) for name, body in self.execute_sql(f"SELECT name, body FROM {table}"))

    def put_row(self, table: TableName, name: str, body: object) -> None:
        self.put_rows(table, [(name, body)])

    def put_rows(self, table: TableName, rows: Iterable[tuple[str, object]]) -> None:
        """Insert or replace each pair of a name and a body."""
        with self.transaction():
            encoded_rows = ((name, msgspec.json.encode(body)) for name, body in rows)
            self._connection.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", encoded_rows)

    def delete_rows(self, table: TableName, names: Iterable[str]) -> None:
        with self.transaction():
            self._connection.executemany(f"DELETE FROM {table} WHERE name = ?", ((name,) for name in names))


@contextmanager
def open_database(directory: Path | None, *, use_temporary_copy: bool = False) -> Iterator[CourseDatabase]:
    """Open the database in `directory` for a grading run, or a temporary one if `directory` is None.

    The directory stays locked against other runs, so that two cannot mix their outputs. With `use_temporary_copy`,
    nothing is locked, and no change reaches the file.
    """
    with translate_database_errors(directory, is_resumable=True), ExitStack() as stack:
        if directory and not use_temporary_copy:
            directory.mkdir(parents=True, exist_ok=True)
            has_locks = stack.enter_context(_try_lock(directory / _RUN_LOCK_NAME, 0)) and stack.enter_context(
                _try_lock(directory / _OUTPUT_LOCK_NAME, _OUTPUT_LOCK_TIMEOUT_SECONDS)
            )
            if not has_locks:
                raise GraderError(f"Another grader is writing to {directory}. Wait for it, or choose another --out.")
        connection = stack.enter_context(_connect(directory / DATABASE_FILE_NAME if directory else ""))
        if use_temporary_copy:
            stored_connection, connection = connection, stack.enter_context(_connect(""))
            stored_connection.backup(connection)
        yield _prepare_database(connection, directory)


@contextmanager
def open_shared_database(directory: Path) -> Iterator[CourseDatabase]:
    """Open the existing database in `directory` beside any grading run. Each commit is flushed to the disk."""
    if not (directory / DATABASE_FILE_NAME).is_file():
        raise GraderError(f"{directory} is not the --out directory of a run: it has no {DATABASE_FILE_NAME}.")
    with translate_database_errors(directory), _connect(directory / DATABASE_FILE_NAME) as connection:
        database = _prepare_database(connection, directory)
        if database.version == 1:
            raise GraderError(f"{directory} is of version 1. Migrate it with: grader grade --out {directory}")
        connection.execute("PRAGMA synchronous = FULL")
        yield database


def try_lock_outputs(directory: Path) -> AbstractContextManager[bool]:
    """Yield whether the output files of `directory` may be written in the block. A grading run waits for its end."""
    return _try_lock(directory / _OUTPUT_LOCK_NAME, 0)


@contextmanager
def translate_database_errors(directory: Path | None, *, is_resumable: bool = False) -> Iterator[None]:
    """Raise a `GraderError` in place of an error from the database in `directory`."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if "locked" in str(error):
            raise GraderError(f"Another program has locked the journal in {directory}. Try again.") from None
        advice = " The finished results are stored, and the same command resumes." if directory and is_resumable else ""
        raise GraderError(f"Results cannot be written to {directory or 'a temporary file'}: {error}.{advice}") from None
    except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
        path = directory / DATABASE_FILE_NAME if directory else ""
        raise GraderError(f"{path} is damaged ({error}). Choose another --out to regrade everything.") from None


def _prepare_database(connection: sqlite3.Connection, directory: Path | None) -> CourseDatabase:
    database = CourseDatabase(connection)
    if database.version > DATABASE_VERSION:
        path = directory / DATABASE_FILE_NAME if directory else ""
        raise GraderError(f"{path} was written by a newer grader. Upgrade, or choose another --out.")
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
    if database.version != 1:  # Version 1 needs `migrate_from_v1`. Version 2 lacks only tables and defaulted fields.
        database.create_tables()
    return database


@contextmanager
def _try_lock(path: Path, timeout_seconds: float) -> Iterator[bool]:
    with closing(sqlite3.connect(path, timeout=timeout_seconds, isolation_level=None)) as connection:
        try:
            connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            is_acquired = True
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            is_acquired = False
        yield is_acquired


def _connect(path: Path | str) -> closing[sqlite3.Connection]:
    """An empty `path` opens a temporary database."""
    return closing(sqlite3.connect(path, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False))
