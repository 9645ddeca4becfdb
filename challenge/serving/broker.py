"""The embedded broker: kombu's filesystem transport, with atomic message writes."""

import time
from pathlib import Path
from typing import Any
from uuid import uuid4

from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps


class Channel(filesystem.Channel):
    # Routes stay in memory; kombu's shared routing files can be read while still empty.
    supports_fanout = False
    get_table = virtual.Channel.get_table

    def _put(self, queue: str, payload: Any, **kwargs: Any) -> None:  # type: ignore[override]
        directory = Path(self.data_folder_out)
        path = directory / f"{time.time_ns()}_{uuid4()}"
        path.write_text(dumps(payload))
        path.rename(f"{path}.{queue}.msg")


class Transport(filesystem.Transport):
    Channel = Channel
