from django.db import migrations, models
from django.db.models.functions import Upper


class Migration(migrations.Migration):
    dependencies = [("scheduling", "0027_shared_values")]

    operations = [
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                models.OrderBy(models.F("id"), descending=True),
                models.F("project"),
                models.F("created_by"),
                models.F("name"),
                Upper("name"),
                condition=models.Q(("kind", "volume"), _negated=True),
                name="listed_orders",
            ),
        ),
    ]
