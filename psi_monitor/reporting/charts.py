"""Computes the geometry of time-series charts, which pages draw as SVG, and renders it as PNG for email."""

import io
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from psi_monitor.domain.periods import Period
from psi_monitor.records.reports import TrendPoint

# Coordinates are SVG user units. The chart macro in parts.html.j2 repeats the canvas size and the plot's edges.
_CANVAS_WIDTH = 400
_CANVAS_HEIGHT = 164
PLOT_LEFT = 42
PLOT_RIGHT = 392
PLOT_TOP = 26
PLOT_BOTTOM = 142
_MAX_X_TICKS = 4
_MIN_Y_TICK_DISTANCE = 11

STATUS_COLOURS = {"stable": "#2e7d55", "watch": "#d9a400", "warning": "#d9640a", "critical": "#b3202c"}
FOREGROUND_COLOUR = "#1c2733"
NEUTRAL_COLOUR = "#7b8593"
_THRESHOLD_BAND_COLOURS = {"watch": "#fdf6dc", "warning": "#fde8d4", "critical": "#fbe0e2"}

# The PSI axis ends at this multiple of the critical threshold, so that one outlier cannot compress the bands.
_MAX_AXIS_TO_CRITICAL_RATIO = 8

_PNG_PIXELS_PER_UNIT = 3
# The PNG omits the space that the SVG's title takes.
_PNG_TOP_CROP = PLOT_TOP - 16
# A label centred further right than this would be clipped.
_PNG_MAX_LABEL_X = 378
_PNG_DASH_LENGTH = 3
_PNG_PALETTE_SIZE = 64


class Rectangle(NamedTuple):
    colour: str
    x: int
    y: int
    width: int
    height: int


class Marker(NamedTuple):
    """A data point. `off_scale_label` is its formatted value if that exceeds the y axis, and is otherwise empty."""

    x: int
    y: int
    colour: str
    off_scale_label: str


Polyline = list[tuple[int, int]]


@dataclass
class Chart:
    """The shapes and ticks of one chart. `y_label_key` is the message key of the y axis label."""

    y_label_key: str
    periods: Sequence[Period]
    y_min: float
    y_max: float
    value_formatter: Callable[[float], str]
    rectangles: list[Rectangle] = field(default_factory=list)
    markers: list[Marker] = field(default_factory=list)
    solid_lines: list[Polyline] = field(default_factory=list)
    dashed_lines: list[Polyline] = field(default_factory=list)
    y_ticks: list[tuple[int, str]] = field(default_factory=list)

    def compute_x(self, period: Period, offset: float = 0) -> int:
        """Return the x coordinate of the centre of `period`, moved by `offset` period widths."""
        period_width = (PLOT_RIGHT - PLOT_LEFT) / len(self.periods)
        return round(PLOT_LEFT + period_width * (self.periods.index(period) + 0.5 + offset))

    def compute_y(self, value: float) -> int:
        """Return the y coordinate of `value`, clamped to the plot."""
        fraction = (value - self.y_min) / (self.y_max - self.y_min)
        clamped_fraction = min(max(fraction, 0), 1)
        return round(PLOT_BOTTOM - (PLOT_BOTTOM - PLOT_TOP) * clamped_fraction)

    @property
    def x_ticks(self) -> list[tuple[int, Period]]:
        """Evenly spaced periods with their x coordinates, from the latest period backwards."""
        # Floor division of the negated length rounds the step's magnitude up, so there are at most `_MAX_X_TICKS`.
        negative_step = -len(self.periods) // _MAX_X_TICKS
        return [(self.compute_x(period), period) for period in self.periods[::negative_step]]

    def add_y_ticks(self, values: Iterable[float]) -> None:
        """Add a tick for each of `values`, unless its label would overlap an earlier tick's."""
        for value in values:
            y = self.compute_y(value)
            if all(abs(y - tick_y) >= _MIN_Y_TICK_DISTANCE for tick_y, _ in self.y_ticks):
                self.y_ticks.append((y, self.value_formatter(value)))

    def plot_series(
        self, points: Mapping[Period, tuple[float, str]], baseline_change_periods: Collection[Period] = ()
    ) -> None:
        """Add a marker for each (value, status) pair in `points`, and the lines between them.

        The line is interrupted at a period with no point, and at a baseline change, which also gets a vertical rule.
        """
        line: Polyline = []
        for period in self.periods:
            if period in baseline_change_periods:
                rule_x = self.compute_x(period, -0.5)
                self.solid_lines.append([(rule_x, PLOT_TOP), (rule_x, PLOT_BOTTOM)])
                line = []
            if period not in points:
                line = []
                continue
            value, status = points[period]
            x = self.compute_x(period)
            y = self.compute_y(value)
            off_scale_label = self.value_formatter(value) if value > self.y_max else ""
            self.markers.append(Marker(x, y, STATUS_COLOURS.get(status, NEUTRAL_COLOUR), off_scale_label))
            if not line:
                self.solid_lines.append(line)
            line.append((x, y))

    def build_step_lines(self, values: Mapping[Period, float | None]) -> list[Polyline]:
        """Build one horizontal line for each sequence of consecutive periods whose values share a y coordinate."""
        y_by_period = {period: self.compute_y(value) for period, value in values.items() if value is not None}
        lines = []
        for y, group in groupby(self.periods, y_by_period.get):
            if y is not None:
                periods = list(group)
                lines.append([(self.compute_x(periods[0], -0.5), y), (self.compute_x(periods[-1], 0.5), y)])
        return lines


def build_psi_chart(
    periods: Sequence[Period],
    points: Mapping[Period, TrendPoint],
    baseline_change_periods: Collection[Period],
    log_base_factor: float = 1,
) -> Chart:
    """Build a PSI trend chart with threshold bands and a dashed noise floor.

    `log_base_factor` converts the axis labels from natural logarithms to the configured base.
    """
    trend = {period: points[period] for period in periods if period in points}
    max_critical = max(point.critical for point in trend.values())
    max_psi = max(point.psi or 0 for point in trend.values())
    # Leave 20% of headroom above the critical threshold, and 8% above the highest PSI.
    padded_max = max(1.2 * max_critical, 1.08 * max_psi)
    y_max = min(padded_max, _MAX_AXIS_TO_CRITICAL_RATIO * max_critical)

    chart = Chart("psi", periods, 0, y_max, lambda psi: f"{psi * log_base_factor:.2f}")
    _add_threshold_bands(chart, trend)
    series = {period: (point.psi, point.status) for period, point in trend.items() if point.psi is not None}
    chart.plot_series(series, baseline_change_periods)
    chart.dashed_lines = chart.build_step_lines({period: point.noise_floor for period, point in trend.items()})

    latest_point = list(trend.values())[-1]
    chart.add_y_ticks([0, latest_point.critical, latest_point.watch])
    if max_psi > max_critical:
        chart.add_y_ticks([min(max_psi, y_max)])
    return chart


def _add_threshold_bands(chart: Chart, trend: Mapping[Period, TrendPoint]) -> None:
    """Shade the watch, warning and critical ranges of each sequence of periods with equal thresholds."""
    thresholds_by_period = {period: (point.watch, point.warning, point.critical) for period, point in trend.items()}
    for thresholds, group in groupby(trend, thresholds_by_period.__getitem__):
        periods = list(group)
        left = chart.compute_x(periods[0], -0.5)
        right = chart.compute_x(periods[-1], 0.5)
        upper_bounds = (*thresholds[1:], chart.y_max)
        for colour, lower, upper in zip(_THRESHOLD_BAND_COLOURS.values(), thresholds, upper_bounds, strict=True):
            top = chart.compute_y(upper)
            bottom = chart.compute_y(lower)
            chart.rectangles.append(Rectangle(colour, left, top, right - left, bottom - top))


def build_rate_chart(
    periods: Sequence[Period],
    rates: Mapping[Period, tuple[float, str]],
    development_rate: float | None,
    baseline_change_periods: Collection[Period],
) -> Chart:
    """Build a pass rate chart. A dashed line shows `development_rate` from the latest baseline change onwards."""
    chart = Chart("pass_rate_unit", periods, 0, 1, lambda rate: f"{rate:.0%}")
    chart.plot_series(rates, baseline_change_periods)
    current_baseline_periods = [
        period for period in periods if all(period >= change_period for change_period in baseline_change_periods)
    ]
    chart.dashed_lines = chart.build_step_lines(dict.fromkeys(current_baseline_periods, development_rate))
    if development_rate:
        chart.add_y_ticks([development_rate])
    chart.add_y_ticks([0, 1, 0.5])
    return chart


def render_png(chart: Chart) -> bytes:
    """Render `chart` as a PNG image.

    The image contains only numbers and period codes, which Pillow's default font covers. The localized axis label
    is part of the email's HTML.
    """
    from PIL import Image, ImageDraw, ImageFont

    scale = _PNG_PIXELS_PER_UNIT
    image = Image.new("RGB", (_CANVAS_WIDTH * scale, (_CANVAS_HEIGHT - _PNG_TOP_CROP) * scale), "white")
    draw = ImageDraw.Draw(image)
    font = ImageFont.load_default(9 * scale)

    for rectangle in chart.rectangles:
        top_left = _convert_to_pixels(rectangle.x, rectangle.y)
        bottom_right = _convert_to_pixels(rectangle.x + rectangle.width, rectangle.y + rectangle.height)
        draw.rectangle((top_left, bottom_right), rectangle.colour)
    axes = [(PLOT_LEFT, PLOT_TOP), (PLOT_LEFT, PLOT_BOTTOM), (PLOT_RIGHT, PLOT_BOTTOM)]
    draw.line([_convert_to_pixels(*point) for point in axes], NEUTRAL_COLOUR, width=2)
    for (start_x, y), (end_x, _) in chart.dashed_lines:
        for x in range(start_x, end_x, 2 * _PNG_DASH_LENGTH):
            draw.line([_convert_to_pixels(x, y), _convert_to_pixels(x + _PNG_DASH_LENGTH, y)], NEUTRAL_COLOUR, width=2)
    for line in chart.solid_lines:
        draw.line([_convert_to_pixels(*point) for point in line], FOREGROUND_COLOUR, width=scale)
    for marker in chart.markers:
        draw.circle(_convert_to_pixels(marker.x, marker.y), 3.5 * scale, fill=marker.colour, outline="white", width=2)
        draw.text(
            _convert_to_pixels(marker.x, marker.y - 6), marker.off_scale_label, FOREGROUND_COLOUR, font, anchor="ms"
        )
    for y, label in chart.y_ticks:
        draw.text(_convert_to_pixels(PLOT_LEFT - 5, y), label, FOREGROUND_COLOUR, font, anchor="rm")
    for x, period in chart.x_ticks:
        draw.text(
            _convert_to_pixels(min(x, _PNG_MAX_LABEL_X), PLOT_BOTTOM + 7), period, FOREGROUND_COLOUR, font, anchor="mt"
        )

    buffer = io.BytesIO()
    image.quantize(_PNG_PALETTE_SIZE).save(buffer, "PNG")
    return buffer.getvalue()


def _convert_to_pixels(x: float, y: float) -> tuple[float, float]:
    return x * _PNG_PIXELS_PER_UNIT, (y - _PNG_TOP_CROP) * _PNG_PIXELS_PER_UNIT
