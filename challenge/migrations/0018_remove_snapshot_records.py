from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("challenge", "0017_existing_snapshots")]

    operations = [migrations.RemoveField(model_name="snapshot", name="records")]
