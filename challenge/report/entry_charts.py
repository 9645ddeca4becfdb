"""Charts of one entry's test results, for its entrant and the organizers."""

from collections.abc import Sequence

from challenge.report import charts
from challenge.report.charts import DASHED, RING, build_axis, build_chart, build_line, build_markers
from challenge.report.elements import Chart, Panel
from challenge.results.diagnostics import Diagnosis, get_diagnoses
from challenge.results.entry_reports import EntryReport
from challenge.results.hidden_test_results import VisibleResults
from scoring.analysis.diagnostics import FALSE_POSITIVE_RATES, CoarseConfusion, CoarseRoc
from scoring.metrics import Metric
from scoring.split_names import SPLIT_LABELS

MAX_ANNOTATED_CLASSES = 6  # classes whose shares still fit in their cells
ACTUAL = charts.get_series_style(0)


def list_charted_datasets(results: VisibleResults, report: EntryReport) -> list[str]:
    """The datasets with a result on the final split, if the viewer may see the entry's charts."""
    viewer, rules = results.viewer, results.challenge.scheme
    if not results.can_view_test or not (viewer.owns_entry(report.entry) or viewer.is_organizer):
        return []
    return [name for name in rules.metrics if rules.final_split in report.results.get(name, {})]


def build_entry_panels(results: VisibleResults, report: EntryReport) -> tuple[list[Panel], str]:
    """Return the panels, and the reason if any are withheld. Reads predictions and labels."""
    viewer, rules = results.viewer, results.challenge.scheme
    metrics, split, label = rules.metrics, rules.final_split, SPLIT_LABELS[rules.final_split]
    tested = {name: report.results[name] for name in list_charted_datasets(results, report)}
    if not tested:
        return [], ""
    diagnoses = get_diagnoses(results, report)
    shifts, guesses, get_label = [], [], viewer.challenge.spec.get_dataset_label
    for dataset, values in tested.items():
        metric = metrics[dataset][rules.splits[0]][0]
        valid, test = (values.get(each, {}).get(metric.name) for each in ("valid", "test"))
        if valid is not None and test is not None and dataset not in report.held_at:
            shifts.append((get_label(dataset), metric, valid, test))
        pair, guess = find_guess_metrics(metrics[dataset][split]), diagnoses[dataset].guess
        if pair and guess is not None:
            guesses.append((get_label(dataset), pair[0], guess, values[split][pair[0].name]))

    diagnoses = {get_label(dataset): each for dataset, each in diagnoses.items()}
    panels = [
        Panel(
            "Expectation and outcome",
            "Each line runs from what could be expected to the result on the test split.",
            _plot_against_test("Validation", shifts) + _plot_against_test("Guess", guesses),
            [("Validation or guess" if guesses else "Validation", RING), ("Test", ACTUAL)],
        ),
        Panel(
            f"ROC curves on the {label} split",
            f"Measured at {len(FALSE_POSITIVE_RATES)} points, and rounded.",
            [_plot_roc(dataset, each.roc) for dataset, each in diagnoses.items() if each.roc],
            [("Chance", DASHED)],
        ),
        Panel(
            f"Confusion matrices on the {label} split",
            "How the examples of each true class were predicted, as rounded percentages.",
            [_plot_confusion(d, each.confusion) for d, each in diagnoses.items() if each.confusion],
        ),
    ]
    return [panel for panel in panels if panel.charts], _get_withheld_reason(report, diagnoses)


def find_guess_metrics(metrics: Sequence[Metric]) -> tuple[Metric, Metric] | None:
    """Of a dataset's test metrics, the one that entrants guess, and the error of that guess."""
    pairs = ((m, e) for m in metrics for e in metrics if e.takes_guess and e.name in m.companions)
    return next(pairs, None)


def _get_withheld_reason(report: EntryReport, diagnoses: dict[str, Diagnosis]) -> str:
    withheld = [name for name, each in diagnoses.items() if each.is_withheld]
    if not withheld:
        return ""
    start = "Charts of errors could give away test labels, so until those are released"
    if report.counted:
        condition = "the split is small or has no training labels"
        return f"{start}, some are left out where {condition}: {', '.join(withheld)}."
    return f"{start}, only counted entries have them."


def _plot_against_test(label: str, rows: list[tuple[str, Metric, float, float]]) -> list[Chart]:
    """A line from expectation to outcome for each dataset. One chart per metric."""
    plots = []
    for metric in dict.fromkeys(row[1] for row in rows):
        own = [(d, a, metric.round_value(b)) for d, m, a, b in rows if m == metric]
        traces = []
        for y, (name, before, after) in enumerate(own):
            values = f"{label} {metric.format_value(before)}, test {metric.format_value(after)}"
            text = charts.format_hover(name, values)
            traces += [
                build_line([before, after], [y, y], RING, width=1),
                build_markers([(before, y, text)], RING, size=11),
                build_markers([(after, y, text)], ACTUAL),
            ]
        yaxis = charts.build_ticks([row[0] for row in own], range=[len(own) - 0.5, -0.5])
        height, title = 90 + 24 * len(own), f"{label} against test"
        plots.append(
            build_chart(title, traces, height, xaxis=build_axis(metric.label), yaxis=yaxis)
        )
    return plots


def _plot_roc(dataset: str, roc: CoarseRoc) -> Chart:
    x, y = FALSE_POSITIVE_RATES, roc.true_positive_rates
    texts = (f"{b:.0%} of positives at {a:.0%} of negatives" for a, b in zip(x, y, strict=True))
    markers = build_markers(zip(x, y, map(charts.format_hover, texts), strict=True), ACTUAL, size=5)
    traces = [charts.build_diagonal([0, 1]), build_line([0, *x, 1], [0, *y, 1], ACTUAL), markers]
    xaxis = build_axis("False positive rate", range=[0, 1], dtick=0.25)
    yaxis = build_axis("True positive rate", range=[0, 1.02], dtick=0.25)
    return build_chart(dataset, traces, 240, xaxis=xaxis, yaxis=yaxis)


def _plot_confusion(dataset: str, matrix: CoarseConfusion) -> Chart:
    names, size = matrix.classes, len(matrix.classes)
    shares: list[list] = [row or [None] * size for row in matrix.shares]
    texts = [["" if share is None else f"{share:.0%}" for share in row] for row in shares]
    heatmap = {
        "type": "heatmap",
        "x": list(range(size)),
        "y": list(range(size)),
        "z": shares,
        "zmin": 0,
        "zmax": 1,
        "xgap": 2,
        "ygap": 2,
        "colorscale": [[0, "var(--chart-wash)"], [1, "var(--chart-fill)"]],
        "showscale": False,
        "hoverinfo": "text",
        "hovertext": [
            [
                charts.format_hover(f"True {true}", f"Predicted {name}", text)
                for name, text in zip(names, row, strict=True)
            ]
            for true, row in zip(names, texts, strict=True)
        ],
    }
    if size <= MAX_ANNOTATED_CLASSES:
        heatmap |= {
            "text": texts,
            "texttemplate": "%{text}",
            "textfont": {"color": "var(--chart-ink)"},
        }
    ticks = charts.build_ticks(names, showline=False, ticks="")
    xaxis = build_axis("Predicted", **ticks)
    yaxis = build_axis("True", **ticks, autorange="reversed")
    height = min(520, 130 + 28 * size)
    return build_chart(dataset, [heatmap], height, xaxis=xaxis, yaxis=yaxis)
