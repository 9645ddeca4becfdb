import gzip
import json
import subprocess

from django.core.management import call_command

from tests.support.servers import MANAGE_COMMAND


def test_json_report_needs_no_data_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HELDOUT_DATA", str(tmp_path / "data"))
    rows = [[f"Łódź {number}", "NA" if number % 2 else "", "yes"] for number in range(25)]
    text = "Shops\nshop,region,sold\n" + "".join(",".join(row) + "\n" for row in rows)
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(text.encode()))
    report = json.loads(subprocess.check_output([*MANAGE_COMMAND, "check_table", path, "--json"]))
    assert report == {
        "columns": ["shop", "region", "sold"],
        "row_count": 25,
        "rows": rows[:20],
        "notes": ["Line 1 is above the header and is left out."],
    }
    assert not (tmp_path / "data").exists()


def test_header_line_option_overrides_detection(tmp_path, capsys):
    (path := tmp_path / "t.csv").write_text("1,2\n5,\x1b[2Jb\n")
    call_command("check_table", path, "--header-line=1")
    header, row, _, summary = capsys.readouterr().out.splitlines()
    assert (header.split(), summary) == (["1", "2"], "Rows: 1. Columns: 2.")
    assert row.startswith("5")
    assert "\x1b" not in row
