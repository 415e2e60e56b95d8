"""Computes the geometry of a chart that shows expected and actual values on one scale.

A `Plot` represents non-finite values as strings.
"""

from collections.abc import Sequence
from typing import NamedTuple

from grader.models.results import Plot

_WIDTH, _HEIGHT = 400, 170
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 396, 8, 138  # The edges of the plot area.
_LABEL_HEIGHT = 14
_MAX_LABEL_LENGTH = 6


class AxisLabel(NamedTuple):
    text: str
    x: float
    y: float
    anchor: str  # SVG's `text-anchor`.


class ChartScale:
    """The range of the finite values in a plot."""

    def __init__(self, plot: Plot) -> None:
        finite_values = [value for value in plot["expected"] + plot["got"] if not isinstance(value, str)]
        self.low = min(finite_values, default=0.0)
        self.high = max(finite_values, default=0.0)

    def normalize_value(self, value: float) -> float:
        """Map `value` to the interval [0, 1]. The operands are halved so that subtraction cannot overflow."""
        return (value / 2 - self.low / 2) / (self.high / 2 - self.low / 2 or 1)


def compute_svg_geometry(plot: Plot) -> dict[str, object]:
    """Return the SVG view `box`, an accessible `description`, path data by CSS class (`paths`) and axis `labels`."""
    scale = ChartScale(plot)
    last_index = plot["length"] - 1
    x_coordinates = [round(_LEFT + (_RIGHT - _LEFT) * index / last_index, 1) for index in plot["t"]]
    grid_lines = {value: _compute_y_coordinate(scale, value) for value in _choose_grid_values(scale)}
    mismatch_ticks = [
        f"M{x:g} {_BOTTOM + 8}v5" for x, is_wrong in zip(x_coordinates, plot["wrong"], strict=True) if is_wrong
    ]

    labels = [AxisLabel(_format_axis_label(value), _LEFT - 6, y + 3, "end") for value, y in grid_lines.items()]
    labels.append(AxisLabel("0", _LEFT, _HEIGHT - 4, "start"))
    labels.append(AxisLabel(str(last_index), _RIGHT, _HEIGHT - 4, "end"))

    description = f"Expected and got over {plot['length']:,} entries."
    if mismatch_ticks:
        description += f" {len(mismatch_ticks)} of {len(x_coordinates)} sampled entries differ."
    return {
        "box": f"0 0 {_WIDTH} {_HEIGHT}",
        "description": description,
        "paths": {
            "grid": "".join(f"M{_LEFT} {y:g}H{_RIGHT}" for y in grid_lines.values()),
            "expected": _build_line_path(scale, x_coordinates, plot["expected"]),
            "got": _build_line_path(scale, x_coordinates, plot["got"]),
            "differs": "".join(mismatch_ticks),
        },
        "labels": labels,
    }


def _compute_y_coordinate(scale: ChartScale, value: float) -> float:
    return round(_BOTTOM - (_BOTTOM - _TOP) * scale.normalize_value(value), 1)


def _choose_grid_values(scale: ChartScale) -> list[float]:
    """Return the minimum, a middle value and the maximum. The middle is zero if its label overlaps neither."""
    if scale.low < 0 < scale.high and _TOP + _LABEL_HEIGHT < _compute_y_coordinate(scale, 0) < _BOTTOM - _LABEL_HEIGHT:
        return [scale.low, 0, scale.high]
    return [scale.low, scale.low / 2 + scale.high / 2, scale.high]


def _build_line_path(scale: ChartScale, x_coordinates: Sequence[float], values: Sequence[float | str]) -> str:
    """Return SVG path data that connects `values`, with a gap at each non-finite value."""
    commands = []
    starts_segment = True
    for x, value in zip(x_coordinates, values, strict=True):
        if isinstance(value, str):
            starts_segment = True
            continue
        point = f"{x:g} {_compute_y_coordinate(scale, value):g}"
        commands.append(f"M{point}h0" if starts_segment else f"L{point}")
        starts_segment = False
    return "".join(commands)


def _format_axis_label(value: float) -> str:
    label = f"{value:.3g}"
    return label if len(label) <= _MAX_LABEL_LENGTH else f"{value:.0e}"
