from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('billing', '0012_meter_indexes'),
        ('catalogue', '0005_discounts'),
        ('scheduling', '0029_statement_row_sums'),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name='placement',
            name='live_placements',
        ),
        migrations.AddIndex(
            model_name='placement',
            index=models.Index(condition=models.Q(('released_at', None)), fields=['released_at', 'pool'], name='live_runs'),
        ),
    ]
