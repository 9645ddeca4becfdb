"""Progress reporting for long jobs, to a terminal or to a page."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

Progress = Callable[[str, float], None]
"""Called with the current step and the share of the whole job that is done, from 0 to 1."""


def ignore_progress(step: str, done: float) -> None:
    """The default `Progress`, which does nothing."""


@contextmanager
def show_progress_bar() -> Iterator[Progress]:
    """A bar on standard error; a line per step where that is not a terminal."""
    from rich import progress  # slow to import, and most commands show no bar
    from rich.console import Console

    console = Console(stderr=True)
    label = progress.TextColumn("{task.description}", markup=False)
    columns = label, progress.BarColumn(), progress.TimeElapsedColumn()
    bar = progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    )
    with nullcontext() if bar.disable else bar:  # rich 13 ends even a disabled bar with a newline
        task = bar.add_task("", total=1)

        def update_bar(step: str, done: float) -> None:
            if bar.disable and step != bar.tasks[0].description:
                console.out(f"{done:4.0%} {step}", highlight=False)
            bar.update(task, description=step, completed=done)

        yield update_bar
