"""Commands and background jobs, at two sizes."""

import shutil

from benchmarks.harness import Workspace, measure_seconds, run_in_site, submit_entry
from tests.support.servers import Site, wait_until_scored

# Entrants, entries and complete ones: as in 2006, and ten times that.
SIZES = [(37, 1070, 257), (370, 10_700, 2570)]


def main(workspace: Workspace) -> None:
    site = workspace.create_site("demo")
    _time_command(site, "leaderboard", "--help")

    def start_demo() -> None:
        with site.serve("--demo"):
            pass

    print(f"serve --demo, on an empty site, and stopping it: {measure_seconds(start_demo):.1f} s")
    for entrants, entries, complete in SIZES:
        print(f"With {entries:,} entries, {complete:,} of them complete:")
        site = _create_populated_site(workspace, entrants, entries, complete)
        print(*run_in_site(site, "time_jobs()"), sep="\n")
        _time_command(site, "publish_results", "alvspk")
        print(*run_in_site(site, "run_jobs()"), sep="\n")
        out = workspace.temp_dir / "out"
        out.mkdir()
        _time_command(site, "report", "alvspk", out / "report.html")
        _time_command(site, "export_challenge", "alvspk", out / "archive.zip")
        _time_command(site, "verify", out / "archive.zip")
        _time_command(site, "backup", out / "backup.zip")
        _time_command(workspace.create_site(f"restored-{entries}"), "restore", out / "backup.zip")
        for directory in (out, site.data, workspace.temp_dir / f"restored-{entries}"):
            shutil.rmtree(directory)


def _create_populated_site(
    workspace: Workspace, entrants: int, entries: int, complete: int
) -> Site:
    site = workspace.create_site(f"history-{entries}")
    site.run("load_challenge", workspace.directory)
    token, *_ = run_in_site(site, f"create_entrants({entrants})")
    with site.serve(), site.open_api() as api:
        whole, small = (
            wait_until_scored(api, submit_entry(api, token, u))["id"]
            for u in workspace.uploads.values()
        )
    run_in_site(site, f"copy_entry({whole}, {complete + 1})")
    run_in_site(site, f"copy_entry({small}, {entries})")
    run_in_site(site, "randomize_files()")
    return site


def _time_command(site: Site, *arguments: object) -> None:
    title = " ".join(each for each in arguments[:2] if isinstance(each, str))
    print(f"{title}: {measure_seconds(lambda: site.run(*arguments)):.1f} s", flush=True)
