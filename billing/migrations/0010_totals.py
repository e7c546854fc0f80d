import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('accounts', '0009_lock_counts'),
        ('billing', '0009_budgets_from_above'),
    ]

    operations = [
        migrations.CreateModel(
            name='TermTotal',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('start_s', models.BigIntegerField()),
                ('end_s', models.BigIntegerField()),
                ('through', models.BigIntegerField(help_text='The id of the last line that was looked at.')),
                ('totals', models.JSONField(help_text='A list of charge, meter, quantity and amount.')),
                ('organisation', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='accounts.organisation')),
                ('project', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='accounts.project')),
            ],
        ),
        migrations.CreateModel(
            name='MonthTotal',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('period', models.IntegerField(db_index=True)),
                ('is_late', models.BooleanField()),
                ('lines', models.BigIntegerField()),
                ('quantity', models.BigIntegerField()),
                ('amount', models.BigIntegerField()),
                ('item', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='billing.item')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('item', 'period', 'is_late'), name='one_month_total')],
            },
        ),
    ]
