"""Which Host headers the web server accepts with and without `allow_any_address`."""

import socket

import httpx
import pytest
from django.core.wsgi import get_wsgi_application

from challenge.serving.hosts import restrict_hosts


@pytest.mark.parametrize(
    ("host", "allow_any_address", "expected_status"),
    [
        ("localhost:8000", False, 200),
        ("192.0.2.7:8000", False, 400),
        ("192.0.2.7:8000", True, 200),
        ("[2001:db8::7]", True, 200),
        (socket.gethostname(), True, 200),
        ("192.0.2.7.other.example", True, 400),
        ("192.0.2.7@other.example", True, 400),
    ],
    ids=["loopback", "ipv4-off", "ipv4", "ipv6", "own-name", "other-name", "userinfo"],
)
@pytest.mark.django_db(transaction=True)
def test_host_header_is_checked(settings, host, allow_any_address, expected_status):
    settings.ALLOWED_HOSTS = ["localhost"]
    transport = httpx.WSGITransport(restrict_hosts(get_wsgi_application(), allow_any_address))
    with httpx.Client(transport=transport) as client:
        response = client.get("http://localhost/api/v1/openapi.json", headers={"Host": host})
    assert response.status_code == expected_status
    assert ("HELDOUT_URL" in response.text) == (expected_status == 400)
