"""The exceptions that prevent grading. None of them is a verdict on a learner's work."""

import sys
from collections.abc import Iterable
lazy import difflib


class GraderError(Exception):
    """Grading is impossible. The message is shown to the user, and the exit status is 2."""


class ProblemError(GraderError):
    """A problem file or a published copy is invalid."""


class SandboxError(GraderError):
    """No sandbox is available, or the one in use has failed."""


class PlatformLimitError(GraderError):
    """A solution failed in a way that it might not under plain Python on Linux, so it has no verdict."""


class GraderWarning(UserWarning):
    """A class was graded, but the instructor should check something before relying on the grades."""


def format_os_error(error: OSError) -> str:
    """Return a message for the user that names the file and the cause of `error`."""
    reason = f"{(error.strerror or str(error)).rstrip('.')}."
    if not error.filename:
        return reason
    if sys.platform == "win32" and isinstance(error, PermissionError):
        reason += " If it is open in another program, such as Excel, close it there and run the same command again."
    return f"{error.filename}: {reason}"


def suggest_close_match(word: str, candidates: Iterable[str]) -> str:
    """Return a sentence to append to a message, which suggests the candidate closest to `word`, or "" if none is."""
    matches = difflib.get_close_matches(word, list(candidates), n=1)
    return f" Did you mean `{matches[0]}`?" if matches else ""
