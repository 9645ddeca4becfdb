from typing import Any

from django.db import migrations

from challenge.markdown import render_markdown


def render_existing_text(apps: Any, schema_editor: Any) -> None:
    for challenge in apps.get_model("challenge", "Challenge").objects.all():
        for name, text in challenge.pages.items():
            challenge.rendered_pages.create(name=name, html=render_markdown(text))
        for announcement in challenge.announcements.all():
            announcement.html = render_markdown(announcement.text)
            announcement.save(update_fields=["html"])


class Migration(migrations.Migration):
    dependencies = [("challenge", "0013_rendered_html")]

    operations = [migrations.RunPython(render_existing_text, migrations.RunPython.noop)]
