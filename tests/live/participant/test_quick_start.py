"""The site's own wheel, installed by pip, and the commands on its data page."""

import html
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from email import message_from_bytes
from io import BytesIO
from pathlib import Path

import httpx
import pytest

import client
from tests.support.servers import MANAGE_COMMAND
from tests.support.zoo_challenge import DATASETS, TASKS

pytestmark = pytest.mark.full_size
LIST_IMPORTS = """
import sys, heldout.manage
sys.argv = ["heldout", "leaderboard", "toy"]
try:
    heldout.manage.main()
finally:
    print(*sys.modules)
"""
NOTEBOOK = """
import pandas as pd, polars as pl
from heldout import client
from heldout.client.formats.text import decode_text
from sklearn.linear_model import LogisticRegression

challenge = client.open_challenge("toy/prior")
ant = challenge.dataset("ant")
model = LogisticRegression().fit(ant.features("train"), ant.labels())
values = model.predict(ant.features("valid"))
entries = [challenge.submit({("ant", "valid"): f(values)}) for f in (list, pd.Series, pl.Series)]
print(*(entry["status"] for entry in entries), [decode_text("Größe".encode("cp1252"))])
"""
SUBMIT_FRAMES = """
import polars as pl
frame = pd.read_csv("mine.csv")
frames = frame.sample(frac=1), frame.set_index("id"), frame.set_index("id")["target"]
results = [challenge.submit(each)["results"] for each in (*frames, pl.read_csv("mine.csv"))]
print(entry["status"], *(each["churn"]["valid"]["accuracy"] for each in results))
"""


def get_quick_start_commands(live, slug):
    page = httpx.get(f"{live.url}/c/{slug}/data/").text
    commands = html.unescape(re.search(r'id="quick-start">(.*?)</code>', page, re.DOTALL)[1])
    return [shlex.split(line) for line in commands.splitlines()]


@pytest.fixture(scope="module")
def shell(live, tmp_path_factory):
    """Run a command in the environment that .ci/check-notebook made, or else in a new one."""
    if prepared := os.environ.get("HELDOUT_CLIENT_ENVIRONMENT"):
        root = Path(prepared)
    else:
        root = tmp_path_factory.mktemp("venv")
        venv.create(root, symlinks=True)
        packages = Path(sysconfig.get_path("purelib", vars={"base": root}))
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def run_command(*command, code=0, **environment):
        environment = os.environ | {"PATH": str(root / "bin")} | environment
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.returncode == code, result.stderr
        return result.stdout + result.stderr

    run_command(
        "python", "-m", *get_quick_start_commands(live, "zoo")[0], "--no-index", "--no-compile"
    )
    return run_command


def test_quick_start_scores_every_data_kind_and_task(live, user, home, shell):
    _, *commands = get_quick_start_commands(live, "zoo")
    assert len(commands) == 5
    for command in commands:
        assert "Warning" not in shell(*command, HELDOUT_TOKEN=user.token)

    [entry] = user.api.get("/challenges/zoo/entries", params={"mine": True}).json()["items"]
    assert (entry["counted"], len(entry["results"])) == (True, len(DATASETS))
    for name, results in entry["results"].items():
        valid = results["valid"]
        assert valid.get("ber") == 0 or valid.get("r2", valid.get("ndcg5")) > 0.95, name
        assert valid.get("log_loss", 0) < 0.2
    with zipfile.ZipFile("zoo/main/entry.zip") as archive:
        assert float(archive.read("text-binary.guess")) == 0
    released = client.load_dataset("zoo/main/TEXT-MULTICLASS").labels("valid")
    assert set(released) == set(TASKS["multiclass"][1])


def test_client_wheel_explains_that_it_lacks_site_commands(shell, home):
    assert "participant's client" in shell("heldout", "serve", code=1)
    assert "check_entry" in shell("heldout")


def test_full_help_lists_client_commands(live):
    assert re.search(r"check_entry.*serve", live.run("--help").stdout, re.DOTALL)


def test_commands_need_no_heavy_library_and_no_data_directory(live, heldout, home, shell):
    imported = shell("python", "-c", LIST_IMPORTS).split()
    assert "httpx" in imported
    assert {"click", "django", "numpy", "polars", "pydantic"}.isdisjoint(imported)
    environment = os.environ | {"HELDOUT_DATA": str(home / "data")}
    subprocess.run([*MANAGE_COMMAND, "leaderboard", "toy"], env=environment, check=True)
    assert list(home.iterdir()) == []


def test_client_works_beside_packages_with_the_same_names(heldout, home, shell):
    heldout("download", "toy", "--track", "prior")
    for name in ("datasets", "client", "scoring"):
        Path(f"{name}.py").write_text("WHOSE = 'theirs'")
    script = (
        "import datasets, client as other; from heldout import client; "
        "ant = client.open_challenge('toy/prior').dataset('ant'); "
        "print(datasets.WHOSE, other.WHOSE, ant.features('test').shape)"
    )
    assert shell("python", "-c", script) == "theirs theirs (100, 4)\n"


def test_wheel_requirements_match_its_imports_and_the_project(live, pytestconfig):
    with zipfile.ZipFile(
        BytesIO(httpx.get(get_quick_start_commands(live, "toy")[0][-1]).content)
    ) as wheel:
        files = {Path(name).name: wheel.read(name) for name in wheel.namelist()}
        source = b"\n".join(wheel.read(n) for n in wheel.namelist() if "/client/" in n)
    required = parse_names(message_from_bytes(files["METADATA"]).get_all("Requires-Dist"))
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]
    assert required <= parse_names(project["dependencies"])
    imported = set(re.findall(r"^ *(?:import|from) (\w+)", source.decode(), re.MULTILINE))
    third_party = imported - sys.stdlib_module_names - {"heldout"} | {"pandas", "scikit-learn"}
    assert {"beautifulsoup4" if name == "bs4" else name for name in third_party} == required


def parse_names(requirements):
    return {requirement.partition(">")[0] for requirement in requirements}


def test_notebook_submits_arrays_and_frames(live, heldout, home, shell):
    heldout("download", "toy", "--track", "prior")
    output = shell("python", "-c", NOTEBOOK)
    assert output.splitlines()[-1] == "scored scored scored ['Größe']"


def test_table_challenge_from_joining_to_notebook(live, heldout, user, home, shell):
    assert "--accept-rules" in heldout("join", "tables", code=1)
    assert "heldout join tables --accept-rules" in heldout("download", "tables", code=1)
    for command in get_quick_start_commands(live, "tables")[1:]:
        output = shell(*command, HELDOUT_TOKEN=user.token)
        assert "Warning" not in output
    assert "Counted" in output
    assert "You have joined" in heldout("join", "tables", "--accept-rules")

    cells = user.api.get("/challenges/tables/starter?notebook=true").json()["cells"]
    code = [cell["source"] for cell in cells if cell["cell_type"] == "code"]
    assert code[0].startswith("%pip install")
    live.tables.make_submission(valid=6).write_csv("mine.csv")
    output = shell("python", "-c", "\n".join([*code[1:], SUBMIT_FRAMES]), HELDOUT_TOKEN=user.token)
    assert output.splitlines()[-1] == "scored 0.9 0.9 0.9 0.9"
