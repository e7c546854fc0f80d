"""The table in which `common.locking` counts. It holds nothing worth keeping, so it has no model and is in no backup."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("accounts", "0008_support_and_suspension")]

    operations = [
        migrations.RunSQL(
            "CREATE TABLE IF NOT EXISTS common_lockcount (name varchar(20) PRIMARY KEY, times bigint NOT NULL)",
            "DROP TABLE common_lockcount",
        )
    ]
