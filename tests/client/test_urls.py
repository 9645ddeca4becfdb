import pytest

import client
from client.urls import normalize_site_url


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (" HTTPS://Example.org:443/c/toy/?x=1 ", "https://example.org"),
        ("example.org", "https://example.org"),
        ("localhost:8000", "http://localhost:8000"),
        ("[::1]:8000/", "http://[::1]:8000"),
        ("http://ann@example.org:443", "http://example.org:443"),
    ],
)
def test_site_url_is_normalized(url, expected):
    assert normalize_site_url(url) == expected


@pytest.mark.parametrize("url", ["", "ftp://example.org", "http://a:b", "a b", "http://["])
def test_invalid_site_url_is_rejected(url):
    with pytest.raises(client.InputError, match="not a site's URL"):
        normalize_site_url(url)
