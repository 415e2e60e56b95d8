"""Allocates the tool ids of `sys.monitoring`."""

import sys

_TOOL_IDS = (4, 3, 5, 2, 1, 0)  # Python reserves no purpose for the first two.


def acquire_monitoring_tool() -> int:
    """Return the id of a `sys.monitoring` tool that was free. The caller must free it."""
    tool_id = next(tool_id for tool_id in _TOOL_IDS if sys.monitoring.get_tool(tool_id) is None)
    sys.monitoring.use_tool_id(tool_id, "grader")
    return tool_id
