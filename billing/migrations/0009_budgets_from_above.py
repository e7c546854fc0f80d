from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('billing', '0008_reports'),
    ]

    operations = [
        migrations.AddField(
            model_name='budget',
            name='set_by_parent',
            field=models.BooleanField(default=False, help_text="Of the tenant's admins, only those above its project may change it."),
        ),
    ]
