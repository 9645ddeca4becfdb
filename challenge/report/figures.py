"""The report's figures, as plotly objects. Web processes do not import this module."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from plotly import graph_objects

from challenge.report.charts import Json, build_chart
from challenge.report.elements import Chart

MAX_POINTS = 400  # in one chart, apart from reference entries


def build_figure(title: str, traces: Iterable[Json], height: int = 230, **layout: Any) -> Chart:
    return serialize_figure(
        title, graph_objects.Figure(build_chart(title, traces, **layout).figure), height
    )


def serialize_figure(title: str, figure: graph_objects.Figure, height: int) -> Chart:
    content = figure.to_plotly_json()
    content["layout"].pop("template", None)  # charts.js supplies one that follows the page's theme
    return Chart(title, content, height)


def sample_evenly[T](items: Sequence[T]) -> list[T]:
    """At most MAX_POINTS evenly spaced items, the first and the last among them."""
    indices = np.linspace(0, len(items) - 1, min(len(items), MAX_POINTS)).round()
    return [items[int(index)] for index in indices]
