"""Drive the roster preview as a browser does."""

from bs4 import BeautifulSoup
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.challenges import make_client

COURSE_URL = "/c/toy/manage/course/"


class RosterPreview:
    def __init__(self, toy, content):
        self.client = make_client(toy.organizer)
        file = SimpleUploadedFile("roster.csv", content)
        self.response = self.client.post(COURSE_URL, {"file": file}, follow=True)
        self.url = self.response.wsgi_request.get_full_path()

    @property
    def text(self):
        return " ".join(BeautifulSoup(self.response.text, "html.parser").get_text().split())

    def submit(self, button=None, **fields):
        """Post the page's form, with `fields` changed, by the button named `button`."""
        form = BeautifulSoup(self.response.text, "html.parser").select_one("main form")
        data = {each["name"]: each["value"] for each in form.select("input[type=hidden]")}
        for option in form.select("option[selected]"):
            data[option.parent["name"]] = option["value"]
        if button and (button_element := form.select_one(f"button[name={button}]")):
            data[button] = button_element.get("value", "")
        self.response = self.client.post(self.url, data | fields, follow=True)
        return self.text
