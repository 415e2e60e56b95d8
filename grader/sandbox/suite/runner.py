"""Runs a test suite against the reference, to record it, and then against any number of solutions."""

import json
import marshal
import re
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from grader.models.suite import TestSuite
from grader.sandbox import frames
from grader.sandbox.execution_result import ExecutionResult
from grader.sandbox.protocol import Program, Sandbox
from grader.sandbox.suite.outcomes import ReferenceRun, SuiteRun, TestOutcome
from grader.sandbox.suite.permissions import GlobalName, Permissions
from grader.sandbox.suite.recording import (
    Recording,
    Transcript,
    count_transcript_bytes,
    pack_recording,
    unpack_recording,
)
from grader.sandbox.suite.sessions import PytestSession, SolutionSession

_MAX_GLOBALS_BYTES = 2**22
_MAX_TRANSCRIPTS = 64
_MAX_TOTAL_TRANSCRIPT_BYTES = 2**25
# With these, a test may judge more than the solution's replies.
_MEASUREMENT_PATTERN = re.compile(rb"\b(import time|from time |timeit|perf_counter|process_time|datetime\.now)\b")


def collect_tests(sandbox: Sandbox, program: Program, suite: TestSuite) -> ReferenceRun:
    """Lists the tests of `suite`, with the reference `program` as the solution. It runs none of them."""
    return record_reference(sandbox, program, suite, [])


def record_reference(sandbox: Sandbox, program: Program, suite: TestSuite, node_ids: Sequence[str]) -> ReferenceRun:
    """Runs `node_ids` against the reference `program`, which may use whatever the bridge can carry."""
    with SolutionSession(sandbox, program._replace(max_result_bytes=_MAX_GLOBALS_BYTES), suite) as session:
        request = marshal.dumps((suite.module, _list_words(suite)))
        (description,) = session.run_calls([frames.pack_frame(frames.DESCRIBE_GLOBALS, request)])
        load_result = session.load_program()
    if description.status != "returned":
        return ReferenceRun(description, [], [], _stop_all_tests(node_ids, description), b"")
    global_names = {
        module: [GlobalName(*fields) for fields in names]
        for module, names in json.loads(str(description.value)).items()
    }
    recording = Recording(Permissions(global_names, []), None, {}, {})
    program = program._replace(skipped_statements=session.program.skipped_statements)
    with PytestSession(sandbox, program, suite, recording, {}, is_reference=True) as pytest_session:
        outcomes = pytest_session.run_tests(node_ids)
        if not node_ids:
            pytest_session.collect_tests()
    relays = pytest_session.relays
    if not relays:
        return ReferenceRun(pytest_session.load_program(), [], [], outcomes, b"")
    for relay in relays:
        recording.permissions.uses.extend(relay.uses)
        recording.calls.update(relay.calls)
        recording.message_counts.update(relay.message_counts)
    recording = recording._replace(transcript=_get_passing_transcript(pytest_session, outcomes))
    first_relay = relays[0]
    read_paths = frozenset(path for relay in relays for path in relay.read_paths)
    return ReferenceRun(
        load_result,
        first_relay.collected_tests,
        first_relay.collection_errors,
        outcomes,
        pack_recording(recording),
        read_paths,
        {**relay.scripts for relay in relays},
        frozenset(path for relay in relays for path in relay.probed_paths),
    )


@runtime_checkable
class InProcessTestHost(Protocol):
    """A `Sandbox` that runs the tests in the solution's own process. Only `grader.check` has one."""

    def run_tests(
        self, program: Program, suite: TestSuite, node_ids: Sequence[str], recording: Recording
    ) -> SuiteRun: ...


class SuiteRunner:
    """Runs `node_ids` against solutions. `recording` is from `record_reference` for the same tests.

    The tests' verdicts depend only on the solution's replies. So a solution whose replies are those of the reference,
    or of an earlier solution that passed every test, passes without pytest being started.
    """

    def __init__(self, suite: TestSuite, node_ids: Sequence[str], recording: bytes) -> None:
        self.suite = suite
        self.node_ids = node_ids
        self.recording = unpack_recording(recording)
        self._transcripts = [] if self.recording.transcript is None else [self.recording.transcript]
        self._compiled_files: dict[str, dict[str, bytes]] = {}  # By sandbox name.

    def run_tests(self, sandbox: Sandbox, program: Program) -> SuiteRun:
        if isinstance(sandbox, InProcessTestHost):
            return sandbox.run_tests(program, self.suite, self.node_ids, self.recording)
        compiled_files = self._compiled_files.setdefault(sandbox.name, {})
        with PytestSession(sandbox, program, self.suite, self.recording, compiled_files) as pytest_session:
            load_result = pytest_session.load_program()
            if load_result.status != "returned":
                return SuiteRun(load_result, _stop_all_tests(self.node_ids, load_result))
            if self._transcripts and (results := pytest_session.replay_transcripts(self._transcripts)) is not None:
                return SuiteRun(load_result, [_build_passed_outcome(node_id, results) for node_id in self.node_ids])
            outcomes = pytest_session.run_tests(self.node_ids)
        if (transcript := _get_passing_transcript(pytest_session, outcomes)) is not None:
            self._cache_transcript(transcript)
        return SuiteRun(load_result, outcomes)

    def _cache_transcript(self, transcript: Transcript) -> None:
        transcripts = [*self._transcripts, transcript]
        total_bytes = sum(map(count_transcript_bytes, transcripts))
        if len(transcripts) <= _MAX_TRANSCRIPTS and total_bytes <= _MAX_TOTAL_TRANSCRIPT_BYTES:
            self._transcripts = transcripts


def _list_words(suite: TestSuite) -> list[str]:
    """Returns the identifiers in the Python files and doctests of `suite`, including those inside strings."""
    sources = [source for path, source in suite.files if path.endswith(".py") or path in suite.targets]
    return sorted({*re.findall(r"\w+", source.decode(errors="replace")) for source in sources})


def _get_passing_transcript(session: PytestSession, outcomes: list[TestOutcome]) -> Transcript | None:
    """Returns the transcript of `session`, if any solution that repeats its replies would pass every test."""
    if len(session.relays) != 1 or any(outcome.status != "passed" for outcome in outcomes):
        return None
    if any(_MEASUREMENT_PATTERN.search(source) for path, source in session.suite.files if path.endswith(".py")):
        return None
    return session.relays[0].transcript


def _build_passed_outcome(node_id: str, results: dict[str, ExecutionResult]) -> TestOutcome:
    return TestOutcome(node_id, "passed", execution=results.get(node_id, ExecutionResult("returned")))


def _stop_all_tests(node_ids: Sequence[str], result: ExecutionResult) -> list[TestOutcome]:
    return [TestOutcome(node_id, "stopped", execution=result) for node_id in node_ids]
