from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("scheduling", "0026_reports")]

    operations = [
        migrations.CreateModel(
            name="SharedValue",
            fields=[
                (
                    "digest",
                    models.CharField(
                        help_text="Of its project and its value.", max_length=64, primary_key=True, serialize=False
                    ),
                ),
                ("value", models.JSONField()),
            ],
        ),
    ]
