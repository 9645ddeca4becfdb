"""The best result so far on the final split, against time."""

from datetime import datetime

from challenge.report import charts
from challenge.report.data import ReportData
from challenge.report.elements import Chart, Panel, Section
from challenge.report.figures import build_figure, sample_evenly
from challenge.timeline import format_utc
from scoring.analysis.history import EntryResult


def build_section(data: ReportData) -> Section | None:
    steps = {
        dataset: {track: each.list_steps() for track, each in tracks.items() if each.losses}
        for dataset, tracks in data.history.items()
    }
    if not data.last_received:
        return None
    closes = data.spec.schedule.closes if data.challenge.published_at else None
    start = min(each[0].received for tracks in steps.values() for each in tracks.values())
    end = max(data.last_received, closes or start)
    plots = [_plot_curves(data, d, tracks, start, end) for d, tracks in steps.items() if tracks]
    caption = (
        "Each mark is an entry that beat all before it, whether or not it counted in the end. "
    )
    caption += "Entrants saw none of these values at the time. " * (data.split == "test")
    title = f"The best {data.split_label} {data.get_metric_label()} so far"
    panel = Panel(title, f"{caption}Times are in UTC.", plots, data.build_track_legend())
    return Section("Learning curves", panels=[panel])


def _plot_curves(
    data: ReportData,
    dataset: str,
    tracks: dict[str, list[EntryResult]],
    start: datetime,
    end: datetime,
) -> Chart:
    metric, traces = data.get_metric(dataset), []
    for track, all_steps in tracks.items():
        steps, style = sample_evenly(all_steps), data.styles[track]
        names = data.load_entry_names(step.entry for step in steps)
        x, y = [step.received for step in steps], [metric.round_value(s.value) for s in steps]
        points = []
        for step, value in zip(steps, y, strict=True):
            hover = charts.format_hover(
                data.get_entrant_name(step.entrant),
                names[step.entry],
                f"{metric.label} {metric.format_value(step.value)}",
                format_utc(step.received),
            )
            points.append((charts.format_date(step.received), value, hover))
        traces += [charts.build_step_line(x, y, end, style), charts.build_markers(points, style)]
    yaxis = charts.build_axis(f"{data.split_label.capitalize()} {metric.label}")
    events = charts.build_event_layout(data.spec.schedule, start, end)
    return build_figure(
        data.get_label(dataset), traces, xaxis=charts.build_time_axis(end), yaxis=yaxis, **events
    )
