from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("scheduling", "0021_per_user_quotas")]

    operations = [
        migrations.AddField(
            model_name="order",
            name="gpu_models",
            field=models.JSONField(
                default=list,
                help_text="Several names, in place of one model. Any of them will do.",
                verbose_name="GPU models",
            ),
        ),
    ]
