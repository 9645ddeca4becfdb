"""A metric plug-in that kills its worker when every prediction is wrong."""

import os
import signal

from scoring.metrics import Metric


def crash_on_all_wrong(truth, predicted):
    if len(truth) == 60 and (truth != predicted).all():  # the toy's training split
        os.kill(os.getpid(), signal.SIGKILL)
    return 0.0


METRICS = [
    Metric(
        "crash",
        crash_on_all_wrong,
        task="binary",
        label="Crash",
        description="",
        higher_is_better=False,
    )
]
