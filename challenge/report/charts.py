"""Traces and layouts in plotly's schema, for the report and for the charts on entries' pages.

Web processes use them as they are, without importing plotly. static/charts.js adds the theme."""

import html
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from challenge.report.elements import Chart, Style
from datasets.spec import Schedule

Json = dict[str, Any]
Point = tuple[Any, Any, str]  # x, y and the hover text

SERIES = [
    Style("var(--series-1)", "circle", "●"),
    Style("var(--series-2)", "diamond", "◆"),
    Style("var(--series-3)", "square", "■"),
    Style("var(--series-4)", "triangle-up", "▲"),
]
RING = Style("var(--chart-muted)", "circle-open", "○")
REFERENCE = Style("var(--chart-muted)", "x-thin-open", "×")
DASHED = Style("var(--chart-muted)", "", "╌")
EVENT = Style("var(--chart-muted)", "", "┊")
MAX_LABEL_LENGTH = 22


def get_series_style(index: int) -> Style:
    return SERIES[index % len(SERIES)]


def build_chart(title: str, traces: Iterable[Json], height: int = 230, **layout: Any) -> Chart:
    traces = [trace for trace in traces if trace["x"]]
    for side in "xy":
        values = {value for t in traces if t["type"] == "scatter" for value in t[side]}
        if len(values) == 1 and isinstance(value := values.pop(), float):
            margin = get_margin(value)  # plotly's is 1, whatever the metric's scale
            layout[f"{side}axis"].setdefault("range", [value - margin, value + margin])
    return Chart(title, {"data": traces, "layout": layout}, height)


def get_margin(value: float) -> float:
    return (abs(value) or 1) / 20


def build_axis(title: str, **settings: Any) -> Json:
    return {"title": {"text": escape_label(title)}, **settings}


def escape_label(text: str) -> str:
    """plotly reads tags and entities in every label."""
    return html.escape(text, quote=False)


def format_hover(*lines: str) -> str:
    return "<br>".join(escape_label(truncate_label(line, 48)) for line in lines if line)


def truncate_label(text: str, length: int = MAX_LABEL_LENGTH) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def build_ticks(names: Sequence[str], **settings: Any) -> Json:
    """An axis with names at 0, 1, 2 and so on. As categories, equal names would merge."""
    labels = [escape_label(truncate_label(name)) for name in names]
    return {"tickvals": list(range(len(names))), "ticktext": labels, "showgrid": False, **settings}


def build_markers(points: Iterable[Point], style: Style, size: int = 7) -> Json:
    points = list(points)
    is_dense = len(points) > 200
    marker = {"color": style.color, "symbol": style.symbol, "size": 4 if is_dense else size}
    return {
        "type": "scatter",
        "mode": "markers",
        "x": [point[0] for point in points],
        "y": [point[1] for point in points],
        "hovertext": [point[2] for point in points],
        "hoverinfo": "text",
        "marker": marker | {"opacity": 0.5 if is_dense else 0.85},
        "cliponaxis": False,
    }


def build_line(x: Sequence[Any], y: Sequence[Any], style: Style, **line: Any) -> Json:
    return {
        "type": "scatter",
        "mode": "lines",
        "x": list(x),
        "y": list(y),
        "hoverinfo": "skip",
        "line": {"color": style.color, "width": 1.6, **line},
    }


def build_step_line(x: list[datetime], y: list[float], end: datetime, style: Style) -> Json:
    """Hold each value of `y` until the next time in `x`, and the last one until `end`."""
    return build_line([format_date(at) for at in [*x, end]], [*y, y[-1]], style, shape="hv")


def build_diagonal(values: Sequence[float]) -> Json:
    """Draw y = x, which also gives both axes the same range."""
    ends = [min(values), max(values)] if values else []
    return build_line(ends, ends, DASHED, dash="dash", width=1)


def build_vline(x: Any) -> Json:
    line = {"color": EVENT.color, "width": 1.2, "dash": "dot"}
    return {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper", "line": line}


def format_date(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M:%S}"


def build_time_axis(end: datetime) -> Json:
    """It spans 10 minutes or more, since plotly gives a single point ticks in milliseconds."""
    period = [format_date(end - timedelta(minutes=10)), format_date(end)]
    return {"type": "date", "autorangeoptions": {"include": period}}


def build_event_layout(schedule: Schedule, start: datetime, end: datetime) -> Json:
    """Layout that marks the milestones and the release of validation labels within a period."""
    events = [(at, "Milestone") for at in schedule.milestones]
    events += [(schedule.validation_labels, "Labels")] if schedule.validation_labels else []
    events = [(at, name) for at, name in events if start <= at <= end]
    label = {"y": 1, "yref": "paper", "yanchor": "bottom", "showarrow": False}
    return {
        "margin": {"t": 20},
        "shapes": [build_vline(format_date(at)) for at, _ in events],
        "annotations": [{"x": format_date(at), "text": n, **label} for at, n in events],
    }
