"""Built-in template filters and tags."""

import re
from datetime import UTC, datetime
from functools import partial
from html import unescape
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from django import template
from django.template.defaultfilters import filesizeformat
from django.urls import reverse
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from challenge.change_text import describe_changes
from challenge.files.tabular import format_percent
from challenge.markdown import render_markdown, resolve_image_urls
from challenge.models import Challenge
from challenge.reload_text import describe_reload_error
from challenge.results.leaderboards import Column
from challenge.templatetags.phases import get_phase_path
from challenge.timeline import format_utc
from datasets.spec import ChallengeSpec
from datasets.time_zones import get_zone_label
from scoring.split_names import SPLIT_LABELS
from scoring.standings import Results
from scoring.statistics.error_bars import format_bar
from scoring.tasks import TASKS

UTC_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d UTC")
PAGE_FILE_LINK = re.compile(r'<a href="(?:\./)?([^"/:#]+)\.(?:md|html)(?=["#])')
CODE_SPAN = re.compile(r"`([^`<\n]+)`")  # without "<", so that it cuts through no element
# Links that stay current on the pages below theirs.
SECTION_LABELS = {
    "Manage",
    "Settings",
    "Entry fields",
    "Phases",
    "Pages",
    "People",
    "Review",
    "Forum",
}

register = template.Library()
register.filter("percent", format_percent)
register.filter("reload_text", describe_reload_error)


@register.filter("markdown")
def render_builtin_markdown(text: str) -> SafeString:
    """For text in the source code. Users' text is rendered when it is saved."""
    return mark_safe(render_markdown(text))


@register.filter("page_html")
def get_page_html(challenge: Challenge, name: str) -> SafeString:
    if name not in challenge.pages:
        return mark_safe("")
    html = "".join(challenge.rendered_pages.filter(name=name).values_list("html", flat=True))
    return link_images(PAGE_FILE_LINK.sub(partial(_link_page, challenge), html), challenge)


def _link_page(challenge: Challenge, match: re.Match[str]) -> str:
    """Point a link to another page's file at that page."""
    stem = unquote(unescape(match[1])).casefold()
    name = next((name for name in challenge.pages if name.casefold() == stem), None)
    if name is None:
        return match[0]
    route, args = ("page", [name]) if name in challenge.extra_pages else (name, [])
    return format_html('<a href="{}', reverse(route, args=[challenge.slug, *args]))


@register.filter("with_images")
def link_images(html: str, challenge: Challenge) -> SafeString:
    """For `html` from `render_markdown`, which may show the images of `challenge`."""
    return mark_safe(resolve_image_urls(html, f"{challenge.get_absolute_url()}images/"))


@register.filter("moment")
def render_time(at: datetime, style: str = "") -> SafeString:
    """A time that site.js localizes. `style` may be "short", "seconds", "day" or "relative"."""
    markup = '<time datetime="{}" class="{}">{}</time>'
    return format_html(markup, at.isoformat(), style, format_utc(at))


@register.filter("scheduled")
def render_scheduled_time(at: datetime, spec: ChallengeSpec) -> SafeString:
    """Render a time of the schedule in the viewer's zone, and then in the challenge's."""
    if not (zone := spec.schedule.time_zone):
        return render_time(at)
    local = at.astimezone(ZoneInfo(zone))
    text = f"{local:%b} {local.day}, {local:%H:%M} {get_zone_label(zone)}"
    # site.js removes the outer element in its own zone, so the space is inside it.
    markup = '{}<span data-zone="{}"> <span class="when">({})</span></span>'
    return format_html(markup, render_time(at), zone, text)


@register.filter("local_times")
def render_embedded_times(text: str) -> SafeString:
    """Escape `text`, and render each time that `format_utc` wrote in it with `render_time`."""

    def render_match(match: re.Match[str]) -> str:
        try:
            return render_time(datetime.fromisoformat(match[0][:-4]).replace(tzinfo=UTC))
        except ValueError:  # a user's text with an impossible date
            return match[0]

    return mark_safe(UTC_TIME.sub(render_match, escape(text)))


@register.filter("error_text")
def render_error_text(text: str) -> SafeString:
    """`render_embedded_times`, with `<code>` for the backticks that messages use in terminals."""
    return mark_safe(CODE_SPAN.sub(r"<code>\1</code>", render_embedded_times(text)))


@register.filter("change_text")
def render_changes(text: str, at: datetime | None = None) -> SafeString:
    return render_embedded_times(describe_changes(text, at))


@register.filter("task_label")
def get_task_label(name: str) -> str:
    return TASKS[name].label


@register.filter("size_limit")
def format_size_limit(byte_count: int) -> str:
    return filesizeformat(byte_count).replace(".0", "")


@register.filter("dataset_label")
def get_dataset_label(name: str, spec: ChallengeSpec) -> str:
    return spec.get_dataset_label(name)


@register.filter("cell")
def format_cell(results: Results, column: Column) -> str:
    value = column.get_value(results)
    return "" if value is None else column.metric.format_value(value)


@register.filter("error_bar")
def render_error_bar(bars: Results | float | None, column: Column | None = None) -> str:
    """Render `bars` if it is a number, or else its value for `column`."""
    bar = column.get_value(bars) if column and isinstance(bars, dict) else bars
    if not isinstance(bar, float):
        return ""
    return mark_safe(f' <small class="error-bar">±{format_bar(bar)}</small>')


@register.filter("split_word")
def get_split_label(split: str) -> str:
    return SPLIT_LABELS[split]


@register.simple_tag(takes_context=True, name="nav_link")
def render_link(context: template.Context, label: str, route: str, *args: object) -> SafeString:
    path = reverse(route, args=args)
    covers_pages_below = label in SECTION_LABELS
    own_path = get_phase_path(context)
    is_current = own_path == path or (covers_pages_below and own_path.startswith(path))
    current = "page" if is_current else "false"
    return format_html('<a href="{}" aria-current="{}">{}</a>', path, current, label)
