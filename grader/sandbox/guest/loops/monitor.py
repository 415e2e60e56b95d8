"""Reports which loop has been running for long, and stops one that is proved never to end.

There are two proofs. Either the loop returns to an earlier state, apart from variables that it only adds to, or nothing
in it can change what its condition reads. Both require that `StateSnapshot` supports all that the loop can reach.
"""

import ast
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import chain, repeat, starmap
from types import FrameType, ModuleType
from typing import Any

from grader.sandbox import frames, guest
from grader.sandbox.guest.errors import EndlessLoop, format_location
from grader.sandbox.guest.loops.facts import LoopFacts, analyze_loop
from grader.sandbox.guest.loops.instrumentation import instrument_loops
from grader.sandbox.guest.loops.snapshot import StateSnapshot, UnsupportedStateError
from grader.utils.text import join_with_and

# The first check of a loop only reports its location. After that, each of a series of growing intervals is followed by
# a burst of checks on consecutive iterations.
_ITERATIONS_BEFORE_REPORT = 100
_BURST_INTERVALS = tuple(2000 * 4**power for power in range(9))
_CHECKS_PER_BURST = 40
_SKIP_SCHEDULE = [  # Each entry is whether to skip the check, and for how many iterations.
    (True, _ITERATIONS_BEFORE_REPORT),
    (False, 1),
    *[*[(True, interval), (False, _CHECKS_PER_BURST)] for interval in _BURST_INTERVALS],
]
# The snapshots of a burst share a budget that grows with its interval, so that they cost little beside the loop itself.
_BASE_OBJECT_BUDGET = 4000
_ITERATIONS_PER_OBJECT = 16
_CONDITION_PROOF_OBJECT_BUDGET = 50_000
_MAX_LISTED_VARIABLES = 5


class LoopMonitor:
    def __init__(self, solution_builtins: dict[str, Any], send: Callable[[bytes], object]) -> None:
        """The hooks of instrumented loops are defined in `solution_builtins`."""
        self.builtins = solution_builtins
        self.file_indices: Mapping[str, int] = {}
        self.endless_loop_error: EndlessLoop | None = None  # Set if it stopped a loop during the current case.
        self._send = send
        self._sources: list[str] = []  # Of all the files, and lastly of the current case's script.
        self._long_running_locations: list[str] = []  # Innermost last.
        self._loops: list[_MonitoredLoop] = []

    def reset_for_solution(self, file_indices: Mapping[str, int], sources: list[str]) -> None:
        """Drops the previous solution's loops. `sources` are the texts of the new solution's files."""
        self.file_indices = file_indices
        self._sources = [*sources, ""]
        self._loops = []

    def instrument_statement(self, statement: ast.stmt) -> ast.stmt:
        """Returns a copy of `statement` whose loops report to this monitor."""
        instrumented: ast.stmt = instrument_loops(statement, self._register_loop)
        return instrumented

    def _register_loop(self, node: ast.While | ast.For) -> str:
        hook_prefix = f"_grader_{len(self._loops)}_"
        self._loops.append(_MonitoredLoop(self, node, hook_prefix))
        return hook_prefix

    def start_case(self, script: str = "") -> None:
        """Resets the iteration counts, so that no result depends on earlier cases. `script` is the case's source."""
        self.endless_loop_error = None
        self._sources[-1] = script
        for loop in self._loops:
            loop.reset_schedule()

    def may_catch_exceptions(self, frame: FrameType) -> bool:
        """Whether an exception in `frame` may be caught, by the solution or by a library that called it.

        An exception is then a normal way to leave a loop.
        """
        caller: FrameType | None = frame
        while caller and caller.f_code.co_filename in self.file_indices:
            caller = caller.f_back
        is_called_by_guest = caller is not None and caller.f_globals.get("__package__") == guest.__name__
        return not is_called_by_guest or any(map(_may_contain_exception_handler, self._sources))

    def report_long_running_loop(self, location: str) -> None:
        self._long_running_locations.append(location)
        self._send_innermost_location()

    def report_loop_exit(self, location: str) -> None:
        self._long_running_locations.remove(location)
        self._send_innermost_location()

    def _send_innermost_location(self) -> None:
        location = self._long_running_locations[-1] if self._long_running_locations else "-"
        self._send(frames.pack_frame(frames.LOOP, location.encode(errors="replace")))


class _LoopRun:
    """One execution of a loop statement, from entry to exit."""

    def __init__(self) -> None:
        self.state_timestamps: dict[object, int] = {}  # When each snapshot was first taken.
        self.check_count = 0
        self.is_reported = False


class _MonitoredLoop:
    """The hooks of one loop statement, which are the builtins whose names start with `hook_prefix`."""

    def __init__(self, monitor: LoopMonitor, node: ast.While | ast.For, hook_prefix: str) -> None:
        self._monitor = monitor
        self._node = node
        self._hook_prefix = hook_prefix
        self._active_runs: dict[FrameType, _LoopRun] = {}  # Only those that have been checked.
        monitor.builtins[f"{hook_prefix}check"] = self.check_iteration
        monitor.builtins[f"{hook_prefix}exit"] = self.handle_loop_exit
        monitor.builtins[f"{hook_prefix}active_runs"] = self._active_runs
        self.reset_schedule()

    def reset_schedule(self) -> None:
        self._check_count = self._object_budget = 0
        should_skip = chain(chain.from_iterable(starmap(repeat, _SKIP_SCHEDULE)), repeat(True))
        self._monitor.builtins[f"{self._hook_prefix}skip_check"] = should_skip.__next__

    @cached_property
    def _facts(self) -> LoopFacts | None:
        return analyze_loop(self._node)

    def check_iteration(self) -> None:
        """Reports the calling loop as long-running, and raises EndlessLoop if it is proved never to end."""
        frame = sys._getframe(1)
        is_first_check = self._check_count == 0
        burst_index, index_in_burst = divmod(self._check_count - 1, _CHECKS_PER_BURST)
        self._check_count += 1
        with suppress(RecursionError, MemoryError):
            run = self._active_runs.setdefault(frame, _LoopRun())
            run.check_count += 1
            # Iterations are counted over all runs, so this may be a short run of an inner loop, which is not the cause.
            if not run.is_reported and (is_first_check or run.check_count >= _CHECKS_PER_BURST):
                run.is_reported = True
                self._monitor.report_long_running_loop(self._format_location(frame))
            starts_burst = index_in_burst == 0
            if starts_burst:
                self._object_budget = _BASE_OBJECT_BUDGET + _BURST_INTERVALS[burst_index] // _ITERATIONS_PER_OBJECT
            if self._object_budget <= 0 or not self._facts:
                return
            if reason := self._prove_nontermination(frame, self._facts, starts_burst=starts_burst):
                self._monitor.endless_loop_error = EndlessLoop(f"This loop never ends: {reason}.")
                raise self._monitor.endless_loop_error

    def handle_loop_exit(self) -> None:
        """Drops the calling run's snapshots, since a later run may repeat one of its states and still end."""
        frame = sys._getframe(1)
        run = self._active_runs.pop(frame, None)
        if run and run.is_reported:
            self._monitor.report_loop_exit(self._format_location(frame))

    def _format_location(self, frame: FrameType) -> str:
        file_index = self._monitor.file_indices.get(frame.f_code.co_filename, 0)
        return format_location(file_index, self._node.lineno, frame.f_code)

    def _prove_nontermination(self, frame: FrameType, facts: LoopFacts, *, starts_burst: bool) -> str:
        """Returns the reason why the loop in `frame` never ends, or an empty string if there is no proof."""
        namespaces = dict(frame.f_locals), frame.f_globals, frame.f_builtins
        values = {name: scope[name] for scope in reversed(namespaces) for name in facts.names if name in scope}
        accumulators = self._find_unread_accumulators(frame, facts, values)
        names = [name for name in facts.names if name not in accumulators]
        snapshot = self._create_snapshot(self._object_budget)
        try:
            constants = (constant for constant in frame.f_code.co_consts if isinstance(constant, str | int | float))
            snapshot.add_value(tuple(constants))
            snapshot.add_variables(names, facts.attributes, *namespaces)
            for name in accumulators:
                if type(values[name]) is list and id(values[name]) in snapshot.object_indices:
                    raise UnsupportedStateError  # The loop reads the list through an alias.
                snapshot.add_value(type(values[name]))
            state = snapshot.to_hashable(may_shrink_sets=facts.may_shrink_sets)
        except UnsupportedStateError:
            self._object_budget = 0
            return ""
        self._object_budget = snapshot.object_budget

        variables = [name for name in facts.condition_names or names if name in values and _is_data(values[name])]
        if starts_burst and self._is_condition_invariant(frame, facts, values):
            if facts.condition_names and variables:
                return f"nothing in it changes {_format_names(variables)}"
            return "nothing in it leads out of it"
        # Timestamps are consecutive within a burst, and skip one between bursts.
        timestamp = self._check_count + (self._check_count - 2) // _CHECKS_PER_BURST
        first_timestamp = self._active_runs[frame].state_timestamps.setdefault(state, timestamp)
        if first_timestamp == timestamp:
            return ""
        if first_timestamp < timestamp - 1 or not variables:
            return "it keeps coming back to a state that it was in before"
        verb = "change" if len(variables) > 1 else "changes"
        return f"{_format_names(variables)} never {verb} from one turn to the next"

    def _find_unread_accumulators(self, frame: FrameType, facts: LoopFacts, values: Mapping[str, Any]) -> list[str]:
        """Returns the accumulators that no code can read while the loop runs, so that their growth cannot end it."""
        code = frame.f_code
        local_names = facts.accumulators.intersection(code.co_varnames).difference(code.co_cellvars)
        names = [name for name in sorted(local_names) if type(values.get(name)) in (int, float, list, str, tuple)]
        return names if names and not self._monitor.may_catch_exceptions(frame) else []

    def _is_condition_invariant(self, frame: FrameType, facts: LoopFacts, values: Mapping[str, Any]) -> bool:
        """Whether the loop mutates no object that its condition reads. `values` are those of its variables."""
        mutated_names = facts.mutated_names
        if mutated_names is None or not all(name in values for name in [*facts.condition_names, *mutated_names]):
            return False
        if self._monitor.may_catch_exceptions(frame) or "next" in facts.names:
            return False
        condition_state = self._create_snapshot(_CONDITION_PROOF_OBJECT_BUDGET)
        loop_state = self._create_snapshot(_CONDITION_PROOF_OBJECT_BUDGET)
        try:
            condition_state.add_value([values[name] for name in facts.condition_names])
            loop_state.add_value(list(values.values()))
        except UnsupportedStateError:
            return False
        mutated_values = [values[name] for name in mutated_names]
        if loop_state.has_indirect_effects or condition_state.has_arrays or any(map(callable, mutated_values)):
            return False
        return not any(id(value) in condition_state.object_indices for value in mutated_values if _is_mutable(value))

    def _create_snapshot(self, object_budget: int) -> StateSnapshot:
        return StateSnapshot(object_budget, self._monitor.builtins["print"], self._monitor.file_indices)


@lru_cache(maxsize=64)
def _may_contain_exception_handler(source: str) -> bool:
    """Whether `source` may catch an exception.

    Besides `try` and `with`, iteration catches the IndexError of `__getitem__`, and `getattr` catches AttributeError.
    """
    return bool(re.search(r"(?m)^[ \t]*(try|(async +)?with)\b|__getitem__|getattr|hasattr", source))


def _format_names(names: list[str]) -> str:
    return join_with_and([f"`{name}`" for name in names[:_MAX_LISTED_VARIABLES]])


def _is_data(value: object) -> bool:
    return not (callable(value) or isinstance(value, ModuleType))


def _is_mutable(value: object) -> bool:
    return not isinstance(value, int | float | complex | str | bytes | tuple)
