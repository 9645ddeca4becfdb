"""Submit HTML forms as a browser does, with the values that the page rendered."""

import re
from html import unescape
from html.parser import HTMLParser

from django.core.files.uploadedfile import SimpleUploadedFile


class Form(HTMLParser):
    """The first form in `response` that has a control named `control_name`."""

    def __init__(self, client, response, control_name="seen"):
        super().__init__()
        self.client, self.forms, self.open_control = client, [], None
        self.feed(response.content.decode())
        form = next(form for form in self.forms if control_name in form["names"])
        self.values, self.buttons = form["values"], form["buttons"]
        self.action = form["action"] or response.request["PATH_INFO"]

    @classmethod
    def fetch(cls, client, url, control_name="seen"):
        return cls(client, client.get(url, follow=True), control_name)

    def submit(self, button=None, headers=None, **changes):
        """A value of None in `changes` omits the field, as an unchecked box does."""
        button_data = {button: self.buttons[button]} if button else {}
        data = {k: v for k, v in (self.values | changes | button_data).items() if v is not None}
        return self.client.post(self.action, data, headers=headers)

    def handle_starttag(self, tag, attributes):
        attrs = dict(attributes)
        name, kind = attrs.get("name"), attrs.get("type")
        if tag == "form":
            form = {"action": attrs.get("action"), "names": set(), "values": {}, "buttons": {}}
            self.forms.append(form)
        if not self.forms:
            return
        form = self.forms[-1]
        form["names"].add(name)
        if tag == "button" or kind == "submit":
            form["buttons"][name] = attrs.get("value", "")
        elif tag in ("select", "textarea"):
            self.open_control, form["values"][name] = (tag, name), []
        elif tag == "option" and ("selected" in attrs or not form["values"][self.open_control[1]]):
            form["values"][self.open_control[1]] = [attrs["value"]]
        elif tag == "input" and (kind not in ("checkbox", "radio", "file") or "checked" in attrs):
            default = "on" if kind == "checkbox" else ""
            form["values"].setdefault(name, []).append(attrs.get("value", default))

    def handle_data(self, text):
        if self.open_control and self.open_control[0] == "textarea":
            value = text.removeprefix("\n").replace("\n", "\r\n")
            self.forms[-1]["values"][self.open_control[1]] = [value]

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.open_control = None


def get_page_text(response):
    return " ".join(unescape(re.sub(r"<[^>]*>", "", response.content.decode())).split())


def make_upload(name, content):
    return SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)
