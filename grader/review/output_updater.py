"""Keeps the output files up to date while the app runs.

A child process writes them, so that a large class does not slow the requests. It writes them once more when its
standard input closes, and so even if the server is killed.
"""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from grader.course.refresh import OutputRefresher
from grader.course.review_store import CourseRevision, ReviewStore
from grader.utils.errors import GraderError, format_os_error
from grader.utils.import_closure import SOURCE_ROOT

_POLL_SECONDS = 0.5
_CHILD_CODE = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from grader.review.output_updater import serve_refresh_requests; serve_refresh_requests(sys.argv[2])"
)


class OutputStatus(Struct, frozen=True):
    revision: CourseRevision | None = None  # The one that the files reflect, or None if that is unknown.
    warnings: tuple[str, ...] = ()
    error: str = ""


class OutputUpdater:
    def __init__(self, store: ReviewStore, requests: IO[bytes], replies: IO[bytes]) -> None:
        self.status = OutputStatus()
        self._store = store
        self._requests = requests
        self._replies = replies

    def follow_revisions(self, stop_event: threading.Event) -> None:
        """Request a refresh whenever the files are behind the store, and a last one after `stop_event` is set."""
        try:
            while not stop_event.wait(_POLL_SECONDS):
                with suppress(GraderError):  # The requests report an unreadable database.
                    if self.status.revision != self._store.get_revision():
                        self._requests.write(b"\n")
                        self._read_status()
            self._requests.close()
            self._read_status()
        except OSError, msgspec.DecodeError:
            self.status = OutputStatus(error="The process that writes them has ended. Restart `grader review`.")

    def _read_status(self) -> None:
        self.status = msgspec.json.decode(self._replies.readline(), type=OutputStatus)


@contextmanager
def run_output_updater(store: ReviewStore) -> Iterator[OutputUpdater]:
    """Update the files of `store` during the block, and wait for the last update after it."""
    # -P keeps the working directory, which may be a learner's, out of the module search path.
    command = [sys.executable, "-P", "-c", _CHILD_CODE, str(SOURCE_ROOT), str(store.directory)]
    with subprocess.Popen(
        command,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # These keep Ctrl+C from reaching it.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    ) as child:
        assert child.stdin and child.stdout
        updater, stop_event = OutputUpdater(store, child.stdin, child.stdout), threading.Event()
        thread = threading.Thread(target=updater.follow_revisions, args=[stop_event], daemon=True)
        thread.start()
        try:
            yield updater
        finally:
            stop_event.set()
            thread.join()


def serve_refresh_requests(directory: str) -> None:
    """Run in the child process. Reply to each line of standard input, and to its end, with an `OutputStatus`."""
    refresher = OutputRefresher(Path(directory))
    is_open = True
    while is_open:
        is_open = bool(sys.stdin.buffer.readline())
        reply = msgspec.json.encode(_refresh_outputs(refresher)) + b"\n"
        with suppress(OSError), open(sys.stdout.fileno(), "wb", closefd=False) as stdout:  # The server may be gone.
            stdout.write(reply)


def _refresh_outputs(refresher: OutputRefresher) -> OutputStatus:
    try:
        result = refresher.refresh_outputs()
    except GraderError as error:
        return OutputStatus(error=str(error))
    except OSError as error:
        return OutputStatus(error=format_os_error(error))
    if not result:
        return OutputStatus()
    return OutputStatus(result.revision, tuple(message.text for message in result.messages if message.is_warning))
