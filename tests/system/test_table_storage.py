"""A table dataset's files survive a backup, and work in S3."""

import hashlib
import io
import zipfile

from tests.support.servers import Site, wait_until_scored
from tests.support.services import serve_s3_bucket
from tests.support.table_datasets import make_csv_upload, write_table_challenge


def test_table_dataset_is_restored_into_s3_and_reloaded(site, tmp_path):
    challenge = write_table_challenge(tmp_path / "source", has_sample=False)
    (challenge.root / "public/images").mkdir()
    for number in range(60):
        (challenge.root / f"public/images/{number}.png").write_text(str(number))
    site.run("load_challenge", challenge.root)
    token = site.create_token("ann", "--join=tables")
    site.run("backup", tmp_path / "backup.zip")

    with serve_s3_bucket() as storage:
        restored = Site(tmp_path / "restored", **storage)
        restored.run("restore", tmp_path / "backup.zip")
        (challenge.root / "public/images/0.png").write_text("new")
        assert "Replaced the public files" in restored.run("load_challenge", challenge.root).stdout
        with restored.serve(), restored.open_api(token) as api:
            [item] = api.get("/challenges/tables/data").json()["items"]
            contents = {}
            for file in item["files"]:
                content = contents[file["path"]] = api.get(restored.url + file["url"]).content
                assert hashlib.sha256(content).hexdigest() == file["sha256"]
            upload = make_csv_upload(challenge.make_submission(valid=6))
            entry = api.post("/challenges/tables/entries", files={"file": upload}).json()
            assert (
                wait_until_scored(api, entry["id"])["results"]["churn"]["valid"]["accuracy"] == 0.9
            )
        restored.run("export_challenge", "tables", tmp_path / "export.zip")
    assert len(contents) == 4
    with zipfile.ZipFile(io.BytesIO(contents["data-files.zip"])) as archive:
        assert (len(archive.namelist()), archive.read("images/0.png")) == (60, b"new")
    site.run("verify", tmp_path / "export.zip")
