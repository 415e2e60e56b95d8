"""A `SandboxProcess` that runs its `GuestRunner` in the judge's own interpreter. It confines nothing.

It is only for a learner's own code: on the practice site, and in `grader.check`.
"""

import contextvars
import io
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, redirect_stderr, redirect_stdout

from grader.sandbox import frames
from grader.sandbox.guest.runner import GuestRunner
from grader.sandbox.protocol import ExitStatus
from grader.utils.errors import SandboxError


class EmulatedProcess[Runner: GuestRunner]:
    """Handles one queued request synchronously in each call of `receive`."""

    data_directory = ""

    def __init__(self, create_runner: Callable[[Callable[[bytes], object]], Runner]) -> None:
        """`create_runner` takes the function to which the runner sends its reply frames."""
        self.runner = create_runner(self.handle_reply_frame)
        self.cleanup = ExitStack()  # Unwound by `close`.
        self._pending_requests: deque[bytes] = deque()
        self._reply_frames: list[bytes] = []
        # NumPy's error and print settings and decimal's precision are context variables.
        self._context = contextvars.copy_context()

    def send(self, data: bytes) -> None:
        offset = 0
        while offset < len(data):
            _, body_size = frames.HEADER.unpack_from(data, offset)
            frame_end = offset + frames.HEADER.size + body_size
            self._pending_requests.append(data[offset:frame_end])
            offset = frame_end

    def receive(self, timeout_seconds: float) -> bytes:
        self.handle_request(self._pending_requests.popleft())
        return self.take_replies()

    def take_replies(self) -> bytes:
        """Returns the frames that the runner has sent since the last call."""
        reply = b"".join(self._reply_frames)
        self._reply_frames.clear()
        return reply

    def handle_request(self, request: bytes) -> None:
        """Runs the frame `request`, which results in calls of `handle_reply_frame`."""
        self.run_in_solution_context(lambda runner: runner.serve(io.BytesIO(request).read))

    def handle_reply_frame(self, frame: bytes) -> None:
        self._reply_frames.append(frame)

    def run_in_solution_context[Result](self, function: Callable[[Runner], Result]) -> Result:
        """Calls `function` on the runner, with the solution's output stream and context variables."""
        output_stream = self.runner.console.stdout
        with redirect_stdout(output_stream), redirect_stderr(output_stream):
            return self._context.run(function, self.runner)

    def get_cpu_seconds(self) -> float:
        return 0.0

    def is_asleep(self) -> bool:
        return False

    def get_exit_status(self) -> ExitStatus:
        raise SandboxError("The runner gave no reply.")

    def close(self) -> None:
        self.cleanup.close()
