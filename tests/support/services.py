"""The servers that a production site uses, started on loopback for the duration of a test."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.servers import find_free_port, require_program, wait_until

DISCARD_OUTPUT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Redis(ExitStack):
    def __enter__(self):
        self.binary, self.port = require_program("redis-server"), find_free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.start()
        self.callback(self.stop)
        return self

    def start(self):
        options = ["--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self.process = subprocess.Popen([self.binary, *options], stdout=subprocess.PIPE)
        next(line for line in self.process.stdout if b"Ready to accept" in line)

    def stop(self):
        self.process.kill()
        self.process.communicate()

    @contextmanager
    def suspend(self):
        self.process.send_signal(signal.SIGSTOP)
        yield
        self.process.send_signal(signal.SIGCONT)


class PostgreSQL(ExitStack):
    def __init__(self, parent=None):
        super().__init__()
        self.parent = parent

    def __enter__(self):
        debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), reverse=True)
        self.binaries, self.port = Path(require_program(*debian, "initdb")).parent, find_free_port()
        self.url = f"postgres://heldout@127.0.0.1:{self.port}/postgres"
        self.owner = "postgres" if os.geteuid() == 0 else None  # initdb does not run as root
        self.directory = self.enter_context(tempfile.TemporaryDirectory(dir=self.parent))
        if self.owner:
            shutil.chown(self.directory, self.owner)
        self._run("initdb", "--username=heldout", "--auth=trust", "--encoding=UTF8", "--no-sync")
        self.start()
        self.callback(self.stop)
        return self

    def start(self):
        options = f"--options=-h 127.0.0.1 -p {self.port} -k {self.directory}"
        self._run("pg_ctl", "start", "--wait", f"--log={self.directory}/log", options)

    def stop(self):
        """Stop without a checkpoint, as a crash does."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def _run(self, name, *arguments):
        command = [self.binaries / name, f"--pgdata={self.directory}/data", *arguments]
        subprocess.run(command, user=self.owner, cwd=self.directory, check=True, **DISCARD_OUTPUT)


@contextmanager
def serve_s3_bucket():
    """SeaweedFS. Yields the settings that put a site's files in a new bucket."""
    import boto3

    weed, port = require_program("weed"), find_free_port()
    endpoint, keys = f"http://127.0.0.1:{port}", {"accessKey": "tests", "secretKey": "tests"}
    ports = {
        f"{server_name}.port": find_free_port() for server_name in ("master", "volume", "filer")
    }
    ports |= {
        f"{server_name}.port.grpc": find_free_port()
        for server_name in ("master", "volume", "filer", "s3")
    }
    with tempfile.TemporaryDirectory() as directory:
        identity = {"name": "tests", "credentials": [keys], "actions": ["Admin", "Read", "Write"]}
        Path(directory, "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = ports | {
            "dir": directory,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.raftHashicorp": "true",  # elects itself at once
            "master.electionTimeout": "1s",
            "master.volumeSizeLimitMB": 256,
            "s3.port": port,
            "s3.port.iceberg": 0,
            "s3.config": f"{directory}/s3.json",
        }
        command = [weed, "server", "-s3", *(f"-{key}={value}" for key, value in options.items())]
        with subprocess.Popen(command, cwd=directory, **DISCARD_OUTPUT) as server:
            try:
                wait_until(lambda: is_responding(endpoint))
                boto3.client(
                    "s3",
                    endpoint_url=endpoint,
                    aws_access_key_id="tests",
                    aws_secret_access_key="tests",
                ).create_bucket(Bucket="heldout")
                yield {
                    "HELDOUT_STORAGE": "s3://heldout/site",
                    "AWS_ENDPOINT_URL": endpoint,
                    "AWS_ACCESS_KEY_ID": "tests",
                    "AWS_SECRET_ACCESS_KEY": "tests",
                    "AWS_EC2_METADATA_DISABLED": "true",
                }
            finally:
                server.kill()


def is_responding(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, timeout=30).status_code < 500
    return False
