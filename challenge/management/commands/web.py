import socket
from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from challenge.management.base import URL_FILE, SiteCommand
from challenge.serving.hosts import list_network_addresses
from challenge.serving.supervisor import supervise_processes
from challenge.serving.web import create_listeners, is_on_all_interfaces, list_web_specs


class Command(SiteCommand):
    help = "Run the web server alone."
    is_server = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        supervise_processes(list_web_specs(self.bind_sockets(host, port)), on_start=self.print_urls)

    def bind_sockets(self, host: str, port: int) -> list[socket.socket]:
        listeners = create_listeners(host, port)
        hosts = [f"[{host}]" if ":" in host else host]
        if is_on_all_interfaces(listeners[0]):
            hosts = ["127.0.0.1"] if settings.SITE_URL else [*list_network_addresses(), "127.0.0.1"]
        settings.ALLOWED_HOSTS.append(hosts[0])
        port = listeners[0].getsockname()[1]  # differs if `port` was 0
        main_url, *self.other_urls = (f"http://{each}:{port}" for each in hosts)
        URL_FILE.write_text(main_url)
        return listeners

    def print_urls(self, login_path: str = "") -> None:
        self.stdout.write(f"heldout is at {self.build_url('/')}")
        if login_path:
            self.stdout.write(f"Log in as the organizer, once: {self.build_url(login_path)}")
        if self.other_urls:
            self.stdout.write(
                f"The same paths work at {', '.join(self.other_urls)}. In a container, use its "
                "host's IP address and published port. For a domain name or TLS, set HELDOUT_URL."
            )
        self.stdout.flush()
