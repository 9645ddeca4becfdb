"""From an organizer's files to a scored submission.csv in a browser, with default choices only."""

import gzip
import io
import zipfile

import numpy as np
import polars as pl
import pytest
from PIL import Image
from playwright.sync_api import expect
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score

from tests.support.servers import open_browser_page, wait_until_scored
from tests.support.wizard_browser import (
    create_and_launch,
    download_file,
    log_in,
    open_submit_page,
    upload_files,
)

RNG = np.random.default_rng(0)
SPLITS = {"valid": "Public", "test": "Private"}


def write_kaggle_files(directory, labels, sample_columns):
    """Return the paths of Kaggle's four files, and the solution."""
    rows = pl.DataFrame({"PassengerId": RNG.permutation(600), "Outcome": labels})
    rows = rows.with_columns(Age=RNG.integers(1, 80, 600), Fare=RNG.random(600).round(2))
    usages = RNG.choice(["Public", "Private"], 300)
    files = {
        "train": rows[:300],
        "test": rows[300:].drop("Outcome"),
        "solution": rows[300:].select("PassengerId", "Outcome", Usage=usages),
        "sample_submission": rows[300:].select("PassengerId", **sample_columns),
    }
    for name, frame in files.items():
        frame.write_csv(directory / f"{name}.csv")
    return [directory / f"{name}.csv" for name in files], files["solution"]


def submit_shuffled(site, page, slug, predictions):
    """Submit on the page, and return the results that the organizer's token gets."""
    content = predictions.sample(fraction=1, shuffle=True, seed=0).write_csv().encode()
    open_submit_page(page)
    page.set_input_files(
        "input[type=file]", {"name": "submission.csv", "mimeType": "text/csv", "buffer": content}
    )
    page.get_by_role("button", name="Submit", exact=True).click()
    page.wait_for_url("**/entries/*/")
    with site.open_api(site.create_token(f"judge-{slug}", f"--join={slug}", "--organizer")) as api:
        [results] = wait_until_scored(api, page.url.split("/")[-2])["results"].values()
    return results


@pytest.mark.full_size
def test_kaggle_files_give_scikit_learn_values_for_probabilities(migrated_site, tmp_path):
    site, classes = migrated_site, ["cat", "dog", "owl"]
    with site.serve(), open_browser_page() as page:
        log_in(page, site.login_link)
        paths, solution = write_kaggle_files(tmp_path, RNG.integers(0, 2, 600), {"Outcome": 0.5})
        upload_files(page, site, paths)
        create_and_launch(page, "Binary")
        assert download_file(page, "test.csv") == (tmp_path / "test.csv").read_bytes()
        scores = ((solution["Outcome"].to_numpy() + 3 * RNG.random(300)) / 4).round(2)
        results = submit_shuffled(
            site, page, "binary", solution.select("PassengerId", Outcome=scores)
        )
        for split, usage in SPLITS.items():
            rows = (solution["Usage"] == usage).to_numpy()
            expected = roc_auc_score(solution["Outcome"].to_numpy()[rows], scores[rows])
            assert results[split]["auc"] == pytest.approx(expected, rel=5e-4)

        paths, solution = write_kaggle_files(
            tmp_path, RNG.choice(classes, 600), dict.fromkeys(classes, 1 / 3)
        )
        upload_files(page, site, paths)
        create_and_launch(page, "Classes")
        probabilities = RNG.dirichlet(np.ones(3), 300)
        predictions = pl.DataFrame(probabilities, classes).with_columns(solution["PassengerId"])
        results = submit_shuffled(site, page, "classes", predictions)
        for split, usage in SPLITS.items():
            rows = (solution["Usage"] == usage).to_numpy()
            expected = log_loss(solution["Outcome"].to_numpy()[rows], probabilities[rows])
            assert results[split]["log_loss"] == pytest.approx(expected, rel=5e-4)


def write_mnist_zip(source, target, image_count):
    """Return each image's digit, by its pixels."""
    pixels = gzip.decompress((source / "train-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((source / "train-labels-idx1-ubyte.gz").read_bytes())[8:]
    images = {
        pixels[784 * index : 784 * (index + 1)]: labels[index] for index in range(image_count)
    }
    with zipfile.ZipFile(target, "w") as archive:
        for index, (image, digit) in enumerate(sorted(images.items(), key=lambda item: item[1])):
            Image.frombytes("L", (28, 28), image).save(png := io.BytesIO(), "PNG", compress_level=1)
            archive.writestr(f"mnist/{digit}/{digit}_{index}.png", png.getvalue())
    return images


@pytest.mark.full_size
def test_mnist_images_give_scikit_learn_values(migrated_site, shared, tmp_path):
    site, digits = (
        migrated_site,
        write_mnist_zip(shared / "sources/mnist", tmp_path / "mnist.zip", 20_000),
    )
    with site.serve(), open_browser_page() as page:
        page.set_default_timeout(120_000)
        log_in(page, site.login_link)
        upload_files(page, site, [tmp_path / "mnist.zip"])
        expect(page.get_by_text("20,000 images in 10 classes")).to_be_visible()
        create_and_launch(page, "Digits")
        test = pl.read_csv(download_file(page, "test.csv"))
        with zipfile.ZipFile(io.BytesIO(download_file(page, "images.zip"))) as archive:
            truth = np.array(
                [digits[Image.open(archive.open(name)).tobytes()] for name in test["file"]]
            )
        assert abs(np.corrcoef(truth, test["id"])[0, 1]) < 0.05
        predicted = np.where(RNG.random(len(truth)) < 0.8, truth, RNG.integers(0, 10, len(truth)))
        results = submit_shuffled(site, page, "digits", test.select("id", label=predicted))

        labels_zip = page.request.get(f"{site.url}/c/digits/manage/correction/labels.zip").body()
    with zipfile.ZipFile(io.BytesIO(labels_zip)) as archive:
        solution = pl.read_csv(archive.read(*archive.namelist()))
    usages = test.join(solution, "id", maintain_order="left")["Usage"].to_numpy()
    for split, usage in SPLITS.items():
        expected = 1 - balanced_accuracy_score(truth[usages == usage], predicted[usages == usage])
        assert results[split]["ber"] == pytest.approx(expected, rel=5e-4)
