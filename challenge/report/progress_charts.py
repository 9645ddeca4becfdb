"""An entrant's validation results over time, beside those of the reference entries."""

from functools import cache

from challenge.models import Entrant
from challenge.report import charts
from challenge.report.charts import DASHED, build_line, format_date, format_hover
from challenge.report.elements import Panel
from challenge.results.entrant_history import load_entry_results
from challenge.results.hidden_test_results import VisibleResults
from challenge.timeline import format_utc
from scoring.analysis.history import filter_running_best

MAX_MARKER_COUNT = 100  # in each dataset and track


def build_progress_panel(results: VisibleResults, entrant: Entrant) -> Panel | None:
    """Plot only the values that the entrant was shown, so that the Ladder still applies."""
    rules, own = results.challenge.scheme, load_entry_results(results, [entrant.pk], "valid")
    times = {each.entry: each.received for history in own.values() for each in history}
    if len(times) < 2:
        return None
    first_at, last_at = min(times.values()), max(times.values())
    reference_entrants = results.challenge.entrants.filter(kind=Entrant.Kind.REFERENCE)
    reference_ids = list(reference_entrants.values_list("pk", flat=True))
    references = load_entry_results(results, reference_ids, "valid")
    names = dict(entrant.entries.values_list("pk", "name"))

    @cache  # each dataset's chart has the same entries
    def describe_entry(entry_id: int) -> tuple[str, str]:
        at = times[entry_id]
        return format_date(at), format_hover(names.get(entry_id, ""), format_utc(at))

    plots, legend, has_references, is_truncated = [], {}, False, False
    for dataset, metrics in rules.metrics.items():
        metric = metrics["valid"][0]
        traces = []
        for index, track in enumerate(rules.tracks):
            if not (track_results := [r for r in own[dataset] if r.track == track]):
                continue
            style, steps = charts.get_series_style(index), filter_running_best(track_results)
            legend[index] = (track.capitalize() if len(rules.tracks) > 1 else "Your entry", style)
            x, y, points = [r.received for r in steps], [r.value for r in steps], []
            is_truncated |= len(track_results) > MAX_MARKER_COUNT
            for r in track_results[-MAX_MARKER_COUNT:]:
                date, text = describe_entry(r.entry)
                points.append((date, r.value, f"{metric.format_value(r.value)}<br>{text}"))
            traces.append(charts.build_step_line(x, y, last_at, style))
            traces.append(charts.build_markers(points, style))
            if best := filter_running_best(r for r in references[dataset] if r.track == track):
                period = [format_date(first_at), format_date(last_at)]
                traces.append(build_line(period, [best[-1].value] * 2, style, dash="dash", width=1))
                has_references = True
        if traces:
            xaxis = charts.build_time_axis(last_at)
            yaxis = charts.build_axis(f"Validation {metric.label}")
            title = results.challenge.spec.get_dataset_label(dataset)
            plots.append(charts.build_chart(title, traces, 200, xaxis=xaxis, yaxis=yaxis))
    keys = [legend[index] for index in sorted(legend)]
    keys += [("Best reference entry", DASHED)] * has_references
    caption = "Each mark is an entry, and the solid line is your best so far. Times are in UTC."
    caption += f" Only the latest {MAX_MARKER_COUNT} entries have a mark." * is_truncated
    return Panel("Your progress on validation", caption, plots, keys)
