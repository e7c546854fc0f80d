from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('accounts', '0009_lock_counts'),
        ('billing', '0011_totalling'),
        ('catalogue', '0005_discounts'),
    ]

    operations = [
        migrations.AddIndex(
            model_name='meter',
            index=models.Index(condition=models.Q(('is_settled', False)), fields=['organisation'], name='organisations_running'),
        ),
        migrations.AddIndex(
            model_name='meter',
            index=models.Index(condition=models.Q(('is_settled', False)), fields=['project'], name='projects_running'),
        ),
        migrations.AddIndex(
            model_name='meter',
            index=models.Index(condition=models.Q(('kind', 'commitment')), fields=['kind', 'organisation'], name='commitments_terms'),
        ),
        migrations.AddIndex(
            model_name='meter',
            index=models.Index(condition=models.Q(('commitment__isnull', False)), fields=['commitment', 'kind', 'end_s'], name='commitments_meters'),
        ),
    ]
