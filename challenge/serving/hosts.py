"""The addresses at which the site is reachable, and the Host headers that it accepts."""

import fcntl
import ipaddress
import socket
import sys
from collections.abc import Iterable
from contextlib import suppress
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.http.request import split_domain_port, validate_host

SIOCGIFADDR = 0x8915 if sys.platform == "linux" else 0xC0206921  # macOS and the BSDs
UNKNOWN_HOST_MESSAGE = (
    b"This site is not served under the host name in this URL. Use the URL that the organizers "
    b"gave you. To serve it under this name, its operator sets HELDOUT_URL and restarts it.\n"
)


def list_network_addresses() -> list[str]:
    """This machine's IPv4 addresses that other machines can connect to, in interface order."""
    addresses = []
    with socket.socket(type=socket.SOCK_DGRAM) as handle:
        for _, interface in socket.if_nameindex():
            with suppress(OSError):  # the interface has no IPv4 address
                ifreq = fcntl.ioctl(handle, SIOCGIFADDR, interface.encode().ljust(40, b"\0"))
                addresses.append(ipaddress.IPv4Address(ifreq[20:24]))
    return [str(each) for each in addresses if not (each.is_loopback or each.is_link_local)]


def restrict_hosts(application: WSGIApplication, allow_any_address: bool) -> WSGIApplication:
    """Wrap `application` to reject an unknown Host header with a message that gives the fix.

    `allow_any_address` adds this machine's names and every IP address, since a container cannot
    know its host's. Other names stay rejected: links and DNS rebinding could abuse them.
    """
    allowed_hosts = list(settings.ALLOWED_HOSTS)
    if allow_any_address:
        hostname = socket.gethostname()
        short_name = hostname.partition(".")[0]
        allowed_hosts += [hostname, short_name, f"{short_name}.local"]
        settings.ALLOWED_HOSTS = ["*"]  # Django's patterns cannot express "any IP address"

    def check_host(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        host, _ = split_domain_port(environ.get("HTTP_HOST") or environ["SERVER_NAME"])
        if validate_host(host, allowed_hosts) or (allow_any_address and _is_ip_address(host)):
            return application(environ, start_response)
        start_response("400 Bad Request", [("Content-Type", "text/plain")])
        return [UNKNOWN_HOST_MESSAGE]

    return check_host


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return False
    return True
