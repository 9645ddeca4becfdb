"""The time zones that a schedule can have, and how a time is written in one."""

import re
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

ANYWHERE_ON_EARTH = "Etc/GMT+12"  # the sign is POSIX's: this is twelve hours behind UTC


@cache
def get_zones() -> dict[str, str]:
    """Labels by IANA name."""
    names = (name for name in available_timezones() if re.match(r"(?!Etc)[A-Z]\w+/", name))
    return {"UTC": "UTC", ANYWHERE_ON_EARTH: "Anywhere on Earth (AoE, UTC−12)"} | {
        name: name.replace("_", " ") for name in sorted(names)
    }


def resolve_zone_alias(name: object) -> object:
    return ANYWHERE_ON_EARTH if isinstance(name, str) and name.lower() == "aoe" else name


def get_zone_label(zone: str) -> str:
    """The words that follow a time, such as "AoE" or "New York time"."""
    city = zone.rpartition("/")[2].replace("_", " ")
    return {"UTC": "UTC", ANYWHERE_ON_EARTH: "AoE"}.get(zone, f"{city} time")


def format_zoned_time(at: datetime, zone: str | None, with_seconds: bool = False) -> str:
    """Write `at` in `zone`, or in UTC if `zone` is None."""
    zone = zone or "UTC"
    pattern = "%Y-%m-%d %H:%M:%S" if with_seconds else "%Y-%m-%d %H:%M"
    return f"{at.astimezone(ZoneInfo(zone)):{pattern}} {get_zone_label(zone)}"
