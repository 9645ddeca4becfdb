from datetime import timedelta

import time_machine
from django.utils import timezone

from challenge.queue import receipts


def test_requests_are_pending_until_every_watermark_passes(db):
    close, second = timezone.now(), timedelta(seconds=1)
    assert not receipts.has_pending_requests(close)
    receipts.report_watermark("host-a", close + second)
    receipts.report_watermark("host-b", close - second)
    assert receipts.has_pending_requests(close)
    receipts.report_watermark("host-b", close)
    assert not receipts.has_pending_requests(close)


def test_dead_process_has_no_pending_requests(db):
    close = timezone.now()
    receipts.report_watermark("host-a", close - timedelta(seconds=1))
    with time_machine.travel(timezone.now() + receipts.HEARTBEAT_TIMEOUT):
        assert not receipts.has_pending_requests(close)
