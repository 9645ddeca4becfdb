import sys
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import get_context

import pytest
from celery.platforms import set_pdeathsig

from challenge.serving.workers import _prepare_job_process


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux signals the death of a parent")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_job_process_outlives_the_thread_that_forked_it():
    context = get_context("fork")
    is_prepared = context.Event()

    def run_job():
        set_pdeathsig("SIGKILL")  # as Celery's pool does
        _prepare_job_process()
        is_prepared.set()
        time.sleep(0.2)

    def start_process():
        process = context.Process(target=run_job)
        process.start()
        assert is_prepared.wait(30)
        return process

    with ThreadPoolExecutor(1) as pool:
        process = pool.submit(start_process).result()
    process.join(30)
    assert process.exitcode == 0
