from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('billing', '0007_terms_and_charges'),
    ]

    operations = [
        migrations.AddField(
            model_name='closedmonth',
            name='names_users',
            field=models.BooleanField(default=False, editable=False, help_text='Its files have a column for the user.'),
        ),
        # Months that are closed already keep their columns.
        migrations.AlterField(
            model_name='closedmonth',
            name='names_users',
            field=models.BooleanField(default=True, editable=False, help_text='Its files have a column for the user.'),
        ),
        migrations.AddField(
            model_name='ledgerline',
            name='user',
            field=models.CharField(blank=True, help_text='The name of who ordered or booked it.', max_length=150),
        ),
        migrations.AddField(
            model_name='meter',
            name='user',
            field=models.CharField(blank=True, help_text='The name of who ordered or booked it.', max_length=150),
        ),
    ]
