"""The report's time, memory and size: `HELDOUT_DATA=DATA python -m benchmarks.report`.

`python -m benchmarks.site --seed-only --mode sqlite --cache DIR` writes such a directory.
"""

import os
import resource
import time

import django


def main() -> None:
    from challenge.management.base import migrate_database
    from challenge.models import Challenge
    from challenge.usecases.leaderboards import update_leaderboards
    from challenge.usecases.reports import compute_report

    migrate_database()
    challenge = Challenge.objects.get()
    update_leaderboards(challenge)
    started = time.process_time()
    report = compute_report(challenge)
    print(f"{challenge.entries.count():,} entries: {time.process_time() - started:.1f} s of CPU")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    print(f"Page size: {len(report.body) / 1e6:.2f} MB")


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "challenge.settings"
    django.setup()
    main()
