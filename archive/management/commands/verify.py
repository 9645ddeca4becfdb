import re
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from archive.verification import VerificationReport, verify_archive
from client.api import sanitize_text
from client.progress import show_progress_bar
from datasets.sandbox_arguments import add_limit_arguments, build_sandbox
from datasets.time_zones import format_zoned_time

MAX_FINDINGS_SHOWN = 10
INCOMPLETE_EXIT_STATUS = 3


class Command(BaseCommand):
    help = "Recompute every score and rank in a challenge's archive, offline."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("archive", type=Path, help="what export_challenge wrote")
        parser.add_argument(
            "--receipt",
            action="append",
            default=[],
            metavar="SHA256",
            help="look for the entry with this hash; may be repeated",
        )
        add_limit_arguments(parser)

    def handle(self, *args: Any, archive: Path, receipt: list[str], **options: Any) -> None:
        hashes = [each.strip().lower() for each in receipt]
        if not all(re.fullmatch("[0-9a-f]{64}", each) for each in hashes):
            raise CommandError("A receipt's hash has 64 hexadecimal digits. Copy all of them.")
        with show_progress_bar() as progress:
            report = verify_archive(archive, progress, build_sandbox(options))

        self.write_line(
            f"Recomputed {report.entry_count:,} entries and {report.rank_count:,} ranks."
        )
        self.write_line("The check is valid only if these fingerprints match the public ones:")
        for name, value in report.fingerprints.items():
            self.write_line(f"  {name:8}{value}")
        for each in report.metadata.fingerprints[1:]:
            self.write_line(
                f"Change declared at {format_zoned_time(each.at, 'UTC')}: {each.change}."
            )
        for sha256 in hashes:
            self.check_receipt(sha256, report)
        for cause, findings in report.findings.items():
            for finding in findings[:MAX_FINDINGS_SHOWN]:
                self.write_line(f"Altered {cause}: {finding}")
            if (hidden_count := len(findings) - MAX_FINDINGS_SHOWN) > 0:
                self.write_line(f"Altered {cause}: and {hidden_count:,} more.")
        for note in report.notes:
            self.write_line(note)
        for subject in report.unchecked:
            self.write_line(f"Not checked: {subject}")
        if not report.is_valid:
            raise CommandError("The archive failed verification.")
        if report.unchecked:
            message = (
                "The check is incomplete. Those results were taken as stated; the rest agrees."
            )
            raise CommandError(message, returncode=INCOMPLETE_EXIT_STATUS)
        self.write_line("Every score and rank follows from the labels, the rules and the entries.")

    def check_receipt(self, sha256: str, report: VerificationReport) -> None:
        names = {entrant.id: entrant.name for entrant in report.metadata.entrants}
        entries = [entry for entry in report.metadata.entries if entry.sha256 == sha256]
        if not entries:
            report.findings["entry"].append(f"No entry has the hash {sha256}.")
        for entry in entries:
            state = "" if entry.scored_at else ", and not scored"
            received = format_zoned_time(entry.received_at, "UTC", with_seconds=True)
            self.write_line(
                f"Receipt {sha256[:12]} is entry {entry.id} by {names.get(entry.entrant)}, "
                f"received at {received}{state}."
            )

    def write_line(self, line: str) -> None:
        self.stdout.write(sanitize_text(line))
