from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('billing', '0004_budget_names'),
    ]

    operations = [
        migrations.AddField(
            model_name='item',
            name='ancestry',
            field=models.CharField(blank=True, default='', editable=False, help_text='The projects that were above its project at the time that it charges for.', max_length=127),
        ),
    ]
