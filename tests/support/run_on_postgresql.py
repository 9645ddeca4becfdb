"""Run pytest on a temporary PostgreSQL: `python -m tests.support.run_on_postgresql [ARGS]`."""

import os
import subprocess
import sys

from tests.support.services import PostgreSQL

if __name__ == "__main__":
    with PostgreSQL() as server:
        command = [sys.executable, "-m", "pytest", *sys.argv[1:]]
        sys.exit(subprocess.call(command, env=os.environ | {"TEST_DATABASE_URL": server.url}))
