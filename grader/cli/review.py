"""`grader review`."""

import sys
from argparse import Namespace
from pathlib import Path

from grader.review.server import serve_review_app
from grader.utils.errors import GraderError


def review_command(arguments: Namespace) -> int:
    status = serve_review_app(Path(arguments.out), arguments.port, _announce_url, _announce_stop)
    if status.error:
        raise GraderError(f"The grades are saved, but the files in {arguments.out} are not up to date. {status.error}")
    for warning in status.warnings:
        print(warning, file=sys.stderr)
    if status.revision:
        print(f"The files in {arguments.out} are up to date.", file=sys.stderr)
    else:
        print(f"The grades are saved. Another grader is writing the files in {arguments.out}.", file=sys.stderr)
    return 0


def _announce_url(url: str) -> None:
    print("Open this link in a browser. Anyone on this machine who has it can change grades.", file=sys.stderr)
    print(url, flush=True)
    print("Every edit is saved at once. Press Ctrl+C to stop.", file=sys.stderr, flush=True)


def _announce_stop() -> None:
    print("Writing the last edits to the files ...", file=sys.stderr, flush=True)
