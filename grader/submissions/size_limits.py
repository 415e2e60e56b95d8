"""The size limits for each kind of submitted file."""

MAX_CODE_BYTES = 2**20
MAX_NOTEBOOK_BYTES = 32 * 2**20  # A notebook also stores its plots.
MAX_ARCHIVE_BYTES = 64 * 2**20  # For one learner's archive.
MAX_METADATA_BYTES = 512 * 2**20  # Gradescope's metadata contains the autograder's output for every attempt.


def format_size_limit_message(max_bytes: int) -> str:
    """Return the message for a file that exceeds the limit `max_bytes`."""
    message = f"It is larger than the limit of {max_bytes // 2**20} MB"
    if max_bytes == MAX_NOTEBOOK_BYTES:  # This limit also applies to a file whose kind is not yet known.
        message += f" for a notebook, and the limit of {MAX_CODE_BYTES // 2**20} MB for code"
    return f"{message}."
