"""A terminal progress bar for long jobs."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import MofNCompleteColumn, Progress

_REFRESH_INTERVAL_SECONDS = 0.1


@contextmanager
def show_progress_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a bar on standard error if that is a terminal. Yield a function that advances it by a number of items."""
    if not sys.stderr.isatty():
        yield lambda item_count: None
        return
    progress = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        auto_refresh=False,  # It would start a thread, and workers are forked while the bar is shown.
        transient=True,
        redirect_stdout=False,
    )
    with progress:
        task_id = progress.add_task(label, total=total)
        last_refresh_time = 0.0

        def advance_bar(item_count: int) -> None:
            nonlocal last_refresh_time
            progress.advance(task_id, item_count)
            if time.monotonic() - last_refresh_time > _REFRESH_INTERVAL_SECONDS:
                last_refresh_time = time.monotonic()
                progress.refresh()

        yield advance_bar
