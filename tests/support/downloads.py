"""Readers for file responses."""

import csv
import io


def read_download(response):
    assert response.status_code == 200, response.content
    return response.getvalue().decode("utf-8-sig")


def read_csv_rows(response):
    return list(csv.DictReader(io.StringIO(read_download(response))))
