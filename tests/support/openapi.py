"""Schemathesis against a running site."""

import json
import subprocess
import sys
from pathlib import Path

import schemathesis


def run_schemathesis(site_url, token, config, *options):
    """Assert that every check passes. Return the labels of the operations that had a success.

    The files are written to the working directory.
    """
    Path("schemathesis.toml").write_text(config)
    schema_url = f"{site_url}/api/v1/openapi.json"
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", schema_url),
        *("--header", f"Authorization: Bearer {token}"),
        *("--checks=all", "--seed=1", "--no-shrink", "--no-color"),
        *("--report-har-path=requests.har", *options),
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr

    exchanges = json.loads(Path("requests.har").read_bytes())["log"]["entries"]
    successful_requests = {
        (each["request"]["method"], each["request"]["url"].partition("?")[0].removeprefix(site_url))
        for each in exchanges
        if 200 <= each["response"]["status"] < 300
    }
    operations = schemathesis.openapi.from_url(schema_url)
    return {operations.find_operation_by_path(*each).label for each in successful_requests}
