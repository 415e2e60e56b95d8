"""Fingerprints programs in a subprocess, since hostile code can crash Python's parser. No program is ever run.

The subprocess reads one JSON list of requests. It writes a line with `_READY`, and then one JSON line for each request.
"""

import faulthandler
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
lazy import subprocess
lazy from pathlib import Path

from grader.similarity.fingerprints import CodeFragment, fingerprint_code, fingerprint_text_lines
from grader.utils.errors import GraderError
from grader.utils.parallel import SERIAL_MAPPER, ParallelMapper

MAX_SOURCE_LENGTH = 200_000  # In characters. The parser needs several hundred bytes for each.
_MAX_FRAGMENTS = 5000
_TIMEOUT_SECONDS = 5  # For one program.
_BATCH_SIZE = 250
_READY = b"ready"
_BOOTSTRAP_CODE = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from grader.similarity.parser_process import serve_requests; serve_requests()"
)


class FingerprintRequest(NamedTuple):
    text: str
    required_names: Sequence[str]  # The names that a solution must define.


def fingerprint_sources(
    requests: Iterable[FingerprintRequest], mapper: ParallelMapper = SERIAL_MAPPER
) -> Iterator[list[CodeFragment]]:
    """Yield the fragments for each of `requests`, in order. Code that cannot be parsed is fingerprinted by line."""
    truncated_requests = (FingerprintRequest(text[:MAX_SOURCE_LENGTH], names) for text, names in requests)
    return mapper.map_batches(_fingerprint_batch, truncated_requests, _BATCH_SIZE)


def _fingerprint_batch(requests: list[FingerprintRequest]) -> list[list[CodeFragment]]:
    """Return the fragments for each of `requests`, and restart the subprocess after each crash."""
    responses: list[list[CodeFragment] | None] = []
    while len(responses) < len(requests):
        responses += _run_parser_process(requests[len(responses) :])
        if len(responses) < len(requests):
            responses.append(None)  # For the request that crashed the subprocess.
    return [
        fingerprint_text_lines(request.text)[:_MAX_FRAGMENTS] if fragments is None else fragments
        for request, fragments in zip(requests, responses, strict=True)
    ]


def _run_parser_process(requests: list[FingerprintRequest]) -> list[list[CodeFragment] | None]:
    """Return the responses to `requests` up to the first crash, with None for code that cannot be parsed."""
    # With -I, nothing is imported from the working directory, which may be a learner's.
    command = [sys.executable, "-I", "-S", "-W", "ignore", "-c", _BOOTSTRAP_CODE, str(Path(__file__).parents[2])]
    process = subprocess.run(command, input=json.dumps(requests).encode(), capture_output=True)
    first_line, *lines = process.stdout.split(b"\n")
    if first_line != _READY:
        stderr = process.stderr.decode(errors="replace")[-500:]
        raise GraderError(f"The subprocess that compares solutions failed to start: {stderr}")
    return [_decode_response(line) for line in lines[:-1]]  # The last line is empty or incomplete.


def _decode_response(line: bytes) -> list[CodeFragment] | None:
    fragments = json.loads(line)
    if fragments is None:
        return None
    return [CodeFragment(tuple(lines), shape_hash, tuple(hashes)) for lines, shape_hash, hashes in fragments]


def serve_requests() -> None:
    """The entry point of the subprocess. It exits if one request takes more than `_TIMEOUT_SECONDS`."""
    requests = json.load(sys.stdin.buffer)
    _write_line(_READY)
    for text, required_names in requests:
        faulthandler.dump_traceback_later(_TIMEOUT_SECONDS, exit=True)
        try:
            fragments = fingerprint_code(text, required_names)[:_MAX_FRAGMENTS]
        except SyntaxError, ValueError, RecursionError, MemoryError:
            fragments = None
        _write_line(json.dumps(fragments).encode())


def _write_line(line: bytes) -> None:
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()
