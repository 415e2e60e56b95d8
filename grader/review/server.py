"""Serves the app on the loopback address."""

import getpass
import hashlib
import os
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn

from grader.course.review_store import open_review_store
from grader.review.app import create_app
from grader.review.output_updater import OutputStatus, run_output_updater
from grader.utils.errors import GraderError

_HOST = "127.0.0.1"
_DEFAULT_PORTS = range(20_000, 30_000)  # Below the ports that operating systems assign.


def serve_review_app(
    directory: Path, port: int | None, announce_url: Callable[[str], None], announce_stop: Callable[[], None]
) -> OutputStatus:
    """Serve the course in `directory` until SIGINT, and return the final status of its output files.

    The default `port` is the same on every start, so that an open tab can send its unsaved edits after a restart.
    """
    user_name = getpass.getuser()
    course_id = hashlib.sha256(os.fsencode(f"{user_name} {directory.resolve()}")).hexdigest()[:16]
    if port is None:
        port = _DEFAULT_PORTS[int(course_id, 16) % len(_DEFAULT_PORTS)]
    token = secrets.token_urlsafe(24)
    with open_review_store(directory) as store, _listen(port) as listener, run_output_updater(store) as updater:
        app = create_app(store, updater, token=token, course_id=course_id, user_name=user_name)
        config = uvicorn.Config(
            app, log_level="warning", lifespan="off", ws="none", proxy_headers=False, server_header=False
        )
        with suppress(KeyboardInterrupt):
            announce_url(f"http://{_HOST}:{listener.getsockname()[1]}/#token={token}")
            uvicorn.Server(config).run([listener])
        announce_stop()
    return updater.status


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_HOST, port))
    except OSError as error:
        raise GraderError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. If `grader review` is running already, "
            "use the link that it printed. Otherwise choose another --port."
        ) from None
