"""The sandbox sessions of a solution that is being tested."""

import marshal
from collections.abc import Sequence
from contextlib import closing

from grader.models.suite import TestSuite
from grader.sandbox import frames
from grader.sandbox.execution_result import ExecutionResult
from grader.sandbox.protocol import Program, Sandbox
from grader.sandbox.session import KilledExternallyError, RestartNeededError, SandboxSession
from grader.sandbox.suite.host_channels import ProcessStoppedError, RequestMismatchError, SolutionChannel, TimedChannel
from grader.sandbox.suite.outcomes import TestOutcome
from grader.sandbox.suite.recording import Recording, Transcript, compute_reply_digest
from grader.sandbox.suite.relay import Relay
from grader.sandbox.suite.requests import RunTestsRequest

# The limit on the tests' own time, for each test. It only ends a test that a wrong answer has made endless.
_TEST_TIME_MULTIPLIER = 5
_MIN_TEST_SECONDS = 10.0
_EXTRA_TEST_MEMORY_MB = 512


def get_test_timeout(program: Program) -> float:
    return max(_MIN_TEST_SECONDS, _TEST_TIME_MULTIPLIER * program.cpu_seconds)


class SolutionSession(SandboxSession):
    """Loads a solution in a sandbox that also has pytest, so that one zygote serves it and its tests."""

    def __init__(self, sandbox: Sandbox, program: Program, suite: TestSuite) -> None:
        super().__init__(sandbox, program._replace(imports=(*program.imports, *suite.test_packages)))
        self.suite = suite
        self.solution_imports = program.imports

    def _build_load_request(self, data_directory: str) -> frames.LoadRequest:
        packages = list(dict.fromkeys(name.partition(".")[0] for name in self.solution_imports))
        return super()._build_load_request(data_directory)._replace(packages=packages)


class PytestSession(SolutionSession):
    """Runs tests under pytest. After a crash or a timeout, both processes are replaced for the remaining tests."""

    def __init__(
        self,
        sandbox: Sandbox,
        program: Program,
        suite: TestSuite,
        recording: Recording,
        compiled_files: dict[str, bytes],
        *,
        is_reference: bool = False,
    ) -> None:
        """`compiled_files` is a cache, which is filled if it is empty."""
        super().__init__(sandbox, program, suite)
        self.relays: list[Relay] = []
        self._recording = recording
        self._compiled_files = compiled_files
        self._is_reference = is_reference
        self._outcomes: dict[str, TestOutcome] = {}
        self._rewound_channel: SolutionChannel | None = None

    def _open_channel(self) -> SolutionChannel:
        """Makes the loaded solution serve tests."""
        assert self._process
        self._process.send(frames.pack_frame(frames.SERVE_TESTS, marshal.dumps((self.suite.module, self.suite.seed))))
        message_counts = None if self._is_reference else self._recording.message_counts
        return SolutionChannel(self._process, self.sandbox, self.program.cpu_seconds, message_counts)

    def replay_transcripts(self, transcripts: list[Transcript]) -> dict[str, ExecutionResult] | None:
        """Returns each test's output if the loaded solution's replies are those of one of `transcripts`, or else None.

        A request is sent only if all earlier replies matched, since it may contain a result that the tests expected.
        """
        channel = self._open_channel()
        results = {}
        for index in range(max(map(len, transcripts))):
            if any(len(transcript) == index for transcript in transcripts):
                break
            node_id, request, _ = transcripts[0][index]
            if node_id != channel.node_id:
                channel.start_test(node_id)
            try:
                exchange = node_id, request, compute_reply_digest(channel.exchange_message(request))
            except ProcessStoppedError, KilledExternallyError, RestartNeededError:
                self._discard_process()
                return None
            transcripts = [transcript for transcript in transcripts if transcript[index] == exchange]
            if not transcripts:
                if channel.rewind():  # pytest will send the same requests, so it can continue with this process.
                    self._rewound_channel = channel
                else:
                    self._discard_process()
                return None
            results[node_id] = channel.complete_result(ExecutionResult("returned"))
        return results

    def run_tests(self, node_ids: Sequence[str]) -> list[TestOutcome]:
        results = self.run_calls([node_id.encode(errors="surrogatepass") for node_id in node_ids])
        return [
            self._outcomes.get(node_id)
            or TestOutcome(node_id, "not_run" if result.status == "skipped" else "stopped", execution=result)
            for node_id, result in zip(node_ids, results, strict=True)
        ]

    def collect_tests(self) -> None:
        """Starts pytest without running any test, unless the solution fails to load."""
        while not self.relays and self.load_program().status == "returned":
            self.run_remaining_tests([])
            self._load_result = None  # If the processes had to be restarted, the next one must load the solution.

    def run_remaining_tests(self, node_ids: list[str]) -> dict[str, TestOutcome]:
        """Returns the outcomes of `node_ids`, as far as the first that is stopped, and discards the process."""
        try:
            return self.run_pytest(node_ids).outcomes
        # A request differs if the transcript is from another platform, or the tests are not repeatable.
        except RequestMismatchError, RestartNeededError:
            self.relays.pop()
            self._discard_process()
            return {}

    def run_pytest(self, node_ids: list[str]) -> Relay:
        """Runs `node_ids` against the loaded solution, until they end or one of them is stopped."""
        program, suite, permissions = self.program, self.suite, self._recording.permissions
        solution = self._rewound_channel or self._open_channel()
        test_seconds = get_test_timeout(program)
        test_program = program._replace(cpu_seconds=test_seconds, memory_mb=program.memory_mb + _EXTRA_TEST_MEMORY_MB)
        with closing(self.sandbox.start(test_program)) as test_process:
            request = RunTestsRequest(
                files=dict(suite.files),
                support_files=dict(program.support_files),
                placeholder_paths=suite.placeholder_paths,
                withheld_digests=suite.withheld_digests,
                compiled_files=self._compiled_files,
                targets=suite.targets,
                node_ids=node_ids,
                module=suite.module,
                seed=suite.seed,
                defines=program.defines,
                packages=self.solution_imports,
                data_directory=test_process.data_directory,
                global_names={module: list(map(tuple, names)) for module, names in permissions.global_names.items()},
                uses=None if self._is_reference else permissions.uses,
                describes_failures=program.describes_failures,
            )
            tests = TimedChannel(test_process, self.sandbox, test_seconds)
            relay = Relay(tests, solution, self._recording.calls)
            self.relays.append(relay)
            relay.run(request, stops_at_first_failure=program.stops_at_first_failure)
        self._compiled_files |= relay.compiled_files
        self._discard_process()
        return relay

    def _predicts_limit_failure(self) -> bool:
        """Unlike the cases of one function, the next test may run other code."""
        return False

    def _discard_process(self) -> None:
        self._rewound_channel = None
        super()._discard_process()

    def _run_in_one_process(self, calls: Sequence[bytes], results: list[ExecutionResult]) -> None:
        has_failed_to_load = self._load_result is not None and self._load_result.status != "returned"
        node_ids = [call.decode(errors="surrogatepass") for call in calls[len(results) :]]
        if node_ids and node_ids[0] in self._outcomes:
            self._record_result(self._outcomes[node_ids[0]].execution, results)
        elif has_failed_to_load or self._should_skip_calls():
            super()._run_in_one_process(calls, results)
        elif not self._process:
            self._load_and_send_calls([], results)
        else:
            remaining_ids = [node_id for node_id in node_ids if node_id not in self._outcomes]
            self._outcomes |= self.run_remaining_tests(remaining_ids)
