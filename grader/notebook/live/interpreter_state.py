"""Restores the process-wide state that the runner or a case changes, so that the caller's kernel is unaffected."""

import logging
import operator
import os
import random
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from grader.sandbox.guest.seeding import SEEDER

_DEFAULT_RECURSION_LIMIT = 1000
_JEDI_RECURSION_LIMIT = 3000  # A notebook's code completion sets this when it is imported.
_MAX_RECURSION_LIMIT = 2**31 - 1


@contextmanager
def preserve_interpreter_state() -> Iterator[None]:
    """Restore the global random generators, torch's settings, and the state of `warnings`, `logging`, `os` and `sys`.

    The settings of NumPy and `decimal` are context variables, which `EmulatedProcess` isolates.
    """
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        stack.callback(sys.settrace, sys.gettrace())
        stack.callback(setattr, sys, "stdin", sys.stdin)
        stack.callback(operator.setitem, sys.path, slice(None), list(sys.path))
        stack.callback(_restore_environment, dict(os.environ))
        with suppress(FileNotFoundError):  # The working directory has been deleted.
            stack.callback(os.chdir, os.getcwd())
        # `logging.warning` would add a handler that writes to a case's output.
        stack.callback(setattr, logging.root, "handlers", list(logging.root.handlers))
        stack.callback(logging.root.setLevel, logging.root.level)
        _adjust_recursion_limit(stack)
        _suspend_event_loop(stack)
        _preserve_random_state(stack)
        _preserve_torch_state(stack)
        _discard_figures(stack)
        yield


def _restore_environment(saved: dict[str, str]) -> None:
    for name in os.environ.keys() - saved.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in saved.items() if os.environ.get(name) != value})


def _adjust_recursion_limit(stack: ExitStack) -> None:
    """Give a solution the depth that it has in a sandbox, where no kernel's frames are below it."""
    limit = sys.getrecursionlimit()
    stack.callback(sys.setrecursionlimit, limit)
    if limit == _JEDI_RECURSION_LIMIT and "jedi" in sys.modules:
        limit = _DEFAULT_RECURSION_LIMIT
    caller_depth = sum(1 for _ in traceback.walk_stack(sys._getframe()))
    sys.setrecursionlimit(min(limit + caller_depth, _MAX_RECURSION_LIMIT))


def _suspend_event_loop(stack: ExitStack) -> None:
    """A kernel runs each cell inside an event loop, where `asyncio.run` would refuse to start another."""
    asyncio: Any = sys.modules.get("asyncio")
    if loop := asyncio and asyncio._get_running_loop():
        if task := asyncio.current_task():
            asyncio._leave_task(loop, task)
            stack.callback(asyncio._enter_task, loop, task)
        stack.callback(asyncio.set_event_loop, loop)
        stack.callback(asyncio._set_running_loop, loop)
        asyncio._set_running_loop(None)


def _preserve_random_state(stack: ExitStack) -> None:
    stack.callback(random.setstate, random.getstate())
    stack.callback(np.random.set_state, np.random.get_state(legacy=False))
    # The seeder replaces these, to make unseeded generators deterministic.
    for owner, name in ((random, "seed"), (random.Random, "seed"), (np.random.bit_generator, "randbits")):
        stack.callback(setattr, owner, name, getattr(owner, name))
    if SEEDER not in sys.meta_path:
        sys.meta_path.insert(0, SEEDER)
        stack.callback(sys.meta_path.remove, SEEDER)


def _discard_figures(stack: ExitStack) -> None:
    """A solution that plots would otherwise display a figure for each case, or wait for its window to be closed."""
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        stack.callback(setattr, pyplot, "show", pyplot.show)
        vars(pyplot)["show"] = lambda *args, **options: None
    stack.callback(_close_figures, set(pyplot.get_fignums() if pyplot else ()))


def _close_figures(retained_numbers: set[int]) -> None:
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        for number in set(pyplot.get_fignums()) - retained_numbers:
            pyplot.close(number)


def _preserve_torch_state(stack: ExitStack) -> None:
    torch: Any = sys.modules.get("torch")
    if torch is None:
        stack.callback(_randomize_torch_seed)
        return
    stack.callback(torch.set_rng_state, torch.get_rng_state())
    stack.callback(torch.set_default_dtype, torch.get_default_dtype())
    stack.enter_context(torch.enable_grad())  # A case's script decides whether it needs gradients.


def _randomize_torch_seed() -> None:
    """Undo the seeding of torch, if a case was the first to import it."""
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
