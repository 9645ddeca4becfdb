"""From references and metadata to a scored translation, in a browser."""

import numpy as np
import pytest
import sacrebleu
from playwright.sync_api import expect

from tests.support.wizard_browser import (
    continue_to,
    download_file,
    log_in,
    open_submit_page,
    upload_files,
)

RNG = np.random.default_rng(0)


def make_segments():
    return [" ".join(RNG.choice(["The", "cat", "sat", "on", "a", "Mat"], 12)) for _ in range(60)]


@pytest.mark.full_size
def test_references_give_sacrebleu_value_with_chosen_options(migrated_site, page, tmp_path):
    files = {name: make_segments() for name in ("source.txt", "refA.txt", "refB.txt", "mine.txt")}
    files["documents.tsv"] = [f"{['news', 'speech'][n % 2]}\tdoc{n // 3}" for n in range(60)]
    for name, lines in files.items():
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
    with migrated_site.serve():
        log_in(page, migrated_site.login_link)
        upload_files(page, migrated_site, [tmp_path / name for name in files])
        expect(page.get_by_role("region", name="mine.txt").get_by_label("Role")).to_have_value(
            "unused"
        )
        continue_to(page, "target")
        expect(page.get_by_label("Task type")).to_have_value("text")
        with page.expect_response("**/?step=target"):
            page.get_by_label("Ignore letter case").check()
        continue_to(page, "splits")
        expect(page.get_by_label("Draw public and private")).to_be_checked()
        expect(page.get_by_label("Group column")).to_have_value("column 2")
        page.get_by_label("Validation only").check()
        expect(page.get_by_label("Public rows")).to_have_count(0)
        continue_to(page, "columns")
        continue_to(page, "details")
        page.get_by_label("Title").fill("Translation")
        page.get_by_role("button", name="Create the draft").click()
        page.get_by_role("button", name="Launch the challenge").click()
        expect(page.get_by_text("The challenge is launched.")).to_be_visible()
        assert download_file(page, "source.txt") == (tmp_path / "source.txt").read_bytes()
        expect(page.get_by_role("main")).not_to_contain_text("refB")

        open_submit_page(page)
        page.set_input_files("input[type=file]", tmp_path / "mine.txt")
        page.get_by_role("button", name="Submit", exact=True).click()
        references = [files["refA.txt"], files["refB.txt"]]
        expected = sacrebleu.corpus_bleu(files["mine.txt"], references, lowercase=True).score
        expect(page.get_by_role("main")).to_contain_text(f"{expected:.2f}", timeout=60_000)
