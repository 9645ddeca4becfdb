"""Challenge directories of any task type and size, and the charts on a page."""

import json
import re

import numpy as np
from plotly import graph_objects

from datasets.spec import parse_spec
from datasets.writer import Features, create_directory
from tests.support.challenges import make_client

CLASSES = np.array(
    ["setosa", "<b>virginica</b>", "versicolor", "a name that goes on and on and on"]
)


def write_task_directory(target, task, metrics, *, test_rows=200, seed=0, **settings):
    """One learnable dataset, `data`, in one track."""
    datasets = [{"name": "data", "task": task, "metrics": metrics}]
    spec = parse_spec({"slug": task, "title": task.capitalize(), "datasets": datasets} | settings)
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, 100, (500 + test_rows, 8))
    signal = rows @ np.arange(8) + rng.normal(0, 100, len(rows))
    quarter = np.searchsorted(np.quantile(signal, [0.25, 0.5, 0.75]), signal)
    labels = {
        "binary": np.where(quarter > 1, 1, -1),
        "multiclass": CLASSES[quarter],
        "regression": signal.round(1),
    }[task]
    examples = np.split(np.arange(len(rows)), [400, 500])
    splits = dict(zip(["train", "valid", "test"], examples, strict=True))
    with create_directory(target, spec) as directory:
        directory.add_view("main", "data", Features("dense", rows, "Numbers."), labels, splits, rng)
    return target


def get_loaded_page(user, url):
    """A page's HTML, followed by that of the fragments which it requests on loading."""
    client = make_client(user)
    page = client.get(url).text
    fragment_urls = re.findall(r'hx-get="([^"]*)" hx-trigger="load"', page)
    return page + "".join(client.get(each).text for each in fragment_urls)


def parse_figures(page):
    """Each chart's figure, by its label. plotly's classes reject any unknown setting."""
    figures = {}
    pattern = r'<plotly-chart [^>]*aria-label="([^"]*)"><script[^>]*>(.*?)</script>'
    for label, text in re.findall(pattern, page):
        graph_objects.Figure(json.loads(text))
        figures[label.strip()] = json.loads(text)
    return figures
