"""What grader keeps of the reference's run of a suite. An answer key stores it."""

import hashlib
import zlib
from typing import NamedTuple

from grader.sandbox.suite.bridge.wire import pack_document, unpack_document
from grader.sandbox.suite.permissions import GlobalName, Permissions

RECORDING_VERSION = 1
MAX_RECORDING_BYTES = 2**26  # Uncompressed.
_MAX_STORED_TRANSCRIPT_BYTES = 2**22
_MAX_STORED_RESULT_BYTES = 2**22


class Exchange(NamedTuple):
    """A message to the solution, and its reply."""

    node_id: str  # Empty during collection.
    request: bytes
    reply_digest: str


class LoggedCall(NamedTuple):
    text: str
    result: bytes  # Encoded by `models.codec`.


type Transcript = list[Exchange]


class Recording(NamedTuple):
    permissions: Permissions
    transcript: Transcript | None  # Of a run in which every test passed, if those replies alone imply a pass.
    calls: dict[str, list[LoggedCall]]  # By node id.
    message_counts: dict[str, int]  # By node id.


def compute_reply_digest(reply: bytes) -> str:
    return hashlib.blake2b(reply, digest_size=16).hexdigest()


def count_transcript_bytes(transcript: Transcript) -> int:
    return sum(len(exchange.request) + len(exchange.reply_digest) for exchange in transcript)


def pack_recording(recording: Recording) -> bytes:
    """Omits a transcript, and the calls of later tests, that would make an answer key slow to load."""
    blobs: list[bytes] = []

    def add_blob(content: bytes) -> int:
        blobs.append(content)
        return len(blobs) - 1

    calls, result_bytes = {}, 0
    for node_id, logged_calls in recording.calls.items():
        result_bytes += sum(len(call.result) + len(call.text) for call in logged_calls)
        if result_bytes <= _MAX_STORED_RESULT_BYTES:
            calls[node_id] = [(text, add_blob(result)) for text, result in logged_calls]
    exchanges = None
    if (
        recording.transcript is not None
        and count_transcript_bytes(recording.transcript) <= _MAX_STORED_TRANSCRIPT_BYTES
    ):
        exchanges = [(node_id, add_blob(request), digest) for node_id, request, digest in recording.transcript]
    document = {
        "version": RECORDING_VERSION,
        "global_names": recording.permissions.global_names,
        "uses": recording.permissions.uses,
        "transcript": exchanges,
        "calls": calls,
        "message_counts": recording.message_counts,
    }
    return zlib.compress(pack_document(document, blobs))


def unpack_recording(data: bytes) -> Recording:
    document, blobs = unpack_document(zlib.decompressobj().decompress(data, MAX_RECORDING_BYTES))
    if document["version"] != RECORDING_VERSION:
        raise ValueError(f"the recording has version {document['version']}, and not {RECORDING_VERSION}")
    global_names = {
        module: [GlobalName(*fields) for fields in names] for module, names in document["global_names"].items()
    }
    transcript = None
    if document["transcript"] is not None:
        transcript = [Exchange(node_id, blobs[index], digest) for node_id, index, digest in document["transcript"]]
    calls = {
        node_id: [LoggedCall(text, blobs[index]) for text, index in logged_calls]
        for node_id, logged_calls in document["calls"].items()
    }
    return Recording(Permissions(global_names, document["uses"]), transcript, calls, document["message_counts"])
