import accounts.models.base
import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

from common.triggers import triggers_dropped


def users_name(apps, editor):
    """Fills the new columns of meters and ledger lines. No amount changes, and no file of a closed month."""
    meters, lines = (apps.get_model("billing", name).objects for name in ("Meter", "LedgerLine"))
    if not meters.exists():
        return
    with triggers_dropped(editor.connection):
        for source, column, only in (("Order", "order_id", {}), ("Reservation", "reservation_id", {"order_id": None})):
            made = apps.get_model("scheduling", source).objects.filter(created_by__isnull=False)
            name = made.filter(pk=models.OuterRef(column)).order_by().values("created_by__username")
            for rows in (meters, lines):
                rows.filter(**{f"{column}__in": made.values("pk")}, **only).update(user=models.Subquery(name))
        editor.connection.check_constraints()  # or PostgreSQL refuses later changes to these tables


class Migration(migrations.Migration):

    dependencies = [
        ('billing', '0008_reports'),
        ('accounts', '0007_project_tree'),
        ('scheduling', '0025_steering'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RunPython(users_name, migrations.RunPython.noop),
        migrations.CreateModel(
            name='OpenRun',
            fields=[
                ('placement', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='scheduling.placement')),
                ('summed_s', models.BigIntegerField()),
                ('wait_s', models.BigIntegerField()),
                ('had_started', models.BooleanField()),
                ('was_released', models.BooleanField()),
            ],
        ),
        migrations.CreateModel(
            name='SumsMark',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('line', models.BigIntegerField(default=0, help_text='The sums hold ledger lines up to this one.')),
                ('run', models.BigIntegerField(default=0, help_text='And placements up to this one.')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='OrderDay',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('day', models.DateField()),
                ('ancestry', models.CharField(blank=True, default='', editable=False, help_text='The projects that were above its project that day.', max_length=127)),
                ('user', models.CharField(max_length=150)),
                ('cost_centre', models.CharField(max_length=100)),
                ('service', models.CharField(max_length=63)),
                ('site', models.CharField(max_length=63)),
                ('gpu_model', models.CharField(max_length=100)),
                ('plan', models.CharField(max_length=63)),
                ('tags', models.TextField(help_text='A line of name=value for each, with a line break at both ends.')),
                ('amount', models.BigIntegerField(help_text='What is billed, with the rounding of statements.')),
                ('steady', models.BigIntegerField(help_text='The part of it that a forecast continues.')),
                ('billed', models.BigIntegerField(help_text='The GPU time on statements.')),
                ('unused', models.BigIntegerField(help_text='The part of it that was reserved or committed, and ran nothing.')),
                ('unused_cost', models.BigIntegerField()),
                ('allocated', models.BigIntegerField(help_text='The GPU time that runs held.')),
                ('measured', models.BigIntegerField(help_text='The part of it for which compute is known.')),
                ('busy', models.BigIntegerField()),
                ('idle_worth', models.BigIntegerField()),
                ('energy_j', models.BigIntegerField()),
                ('failures', models.IntegerField()),
                ('preemptions', models.IntegerField()),
                ('completed', models.IntegerField(help_text='Jobs that succeeded.')),
                ('job_cost', models.BigIntegerField(help_text='The whole cost of the runs of jobs that ended that day.')),
                ('unfinished_cost', models.BigIntegerField(help_text='The part of it for runs that did not succeed.')),
                ('waits', models.TextField(help_text="Each run's in seconds, with commas between them.", null=True)),
                ('key', models.CharField(max_length=40, unique=True)),
                ('order_id', models.BigIntegerField(null=True)),
                ('placement_id', models.BigIntegerField(db_index=True, null=True)),
                ('reservation_id', models.BigIntegerField(null=True)),
                ('statement_row', models.BigIntegerField(help_text='A digest. Empty for what a run did.', null=True)),
                ('rounding', models.BigIntegerField(help_text='Of that row, if this was its first charge.')),
                ('effective', models.BigIntegerField(help_text="The amount, with a bundle's price moved onto its hours.")),
                ('ends_job', models.BooleanField()),
                ('organisation', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='accounts.organisation')),
                ('project', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='accounts.project')),
            ],
            options={
                'indexes': [models.Index(fields=['day', 'project'], name='order_days'), models.Index(condition=models.Q(('statement_row__isnull', False)), fields=['statement_row'], name='days_of_row'), models.Index(condition=models.Q(('reservation_id__isnull', False)), fields=['reservation_id'], name='days_of_reservation')],
            },
        ),
        migrations.CreateModel(
            name='SavedReport',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('slug', models.CharField(help_text='Such as idle-gpus.', max_length=63, validators=[django.core.validators.RegexValidator('^[a-z0-9]([a-z0-9-]*[a-z0-9])?\\Z', 'Use lower-case letters, digits and hyphens between them.')], verbose_name='name')),
                ('by', models.CharField(default='project', help_text='Groupings, with commas between them.', max_length=300)),
                ('period', models.CharField(default='this-month', help_text='Such as last-week, this-year, 2027-03 or 2027-03-01..2027-03-15.', max_length=30)),
                ('owner', models.CharField(blank=True, help_text='An organisation or project. Empty is all that its user may see.', max_length=127)),
                ('where', models.JSONField(blank=True, default=list, help_text='Conditions, such as user=ann or tag:grant=g-17.', validators=[accounts.models.base.validate_names])),
                ('sort', models.CharField(default='cost', help_text='The figure that orders it, such as idle.', max_length=20)),
                ('mail', models.CharField(choices=[('never', 'Never'), ('weekly', 'Weekly, on Mondays'), ('monthly', 'Monthly, on the first')], default='never', max_length=10)),
                ('mailed_on', models.DateField(editable=False, help_text='The last date that it is not due for.', null=True)),
                ('retry_at', models.DateTimeField(editable=False, help_text='Set while it is being sent.', null=True)),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='reports', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'ordering': ['slug', 'id'],
                'constraints': [models.UniqueConstraint(fields=('user', 'slug'), name='report_name_once', violation_error_message='There is a saved report of that name.')],
            },
        ),
        migrations.CreateModel(
            name='TenantDay',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('day', models.DateField()),
                ('ancestry', models.CharField(blank=True, default='', editable=False, help_text='The projects that were above its project that day.', max_length=127)),
                ('user', models.CharField(max_length=150)),
                ('cost_centre', models.CharField(max_length=100)),
                ('service', models.CharField(max_length=63)),
                ('site', models.CharField(max_length=63)),
                ('gpu_model', models.CharField(max_length=100)),
                ('plan', models.CharField(max_length=63)),
                ('tags', models.TextField(help_text='A line of name=value for each, with a line break at both ends.')),
                ('amount', models.BigIntegerField(help_text='What is billed, with the rounding of statements.')),
                ('steady', models.BigIntegerField(help_text='The part of it that a forecast continues.')),
                ('billed', models.BigIntegerField(help_text='The GPU time on statements.')),
                ('unused', models.BigIntegerField(help_text='The part of it that was reserved or committed, and ran nothing.')),
                ('unused_cost', models.BigIntegerField()),
                ('allocated', models.BigIntegerField(help_text='The GPU time that runs held.')),
                ('measured', models.BigIntegerField(help_text='The part of it for which compute is known.')),
                ('busy', models.BigIntegerField()),
                ('idle_worth', models.BigIntegerField()),
                ('energy_j', models.BigIntegerField()),
                ('failures', models.IntegerField()),
                ('preemptions', models.IntegerField()),
                ('completed', models.IntegerField(help_text='Jobs that succeeded.')),
                ('job_cost', models.BigIntegerField(help_text='The whole cost of the runs of jobs that ended that day.')),
                ('unfinished_cost', models.BigIntegerField(help_text='The part of it for runs that did not succeed.')),
                ('waits', models.TextField(help_text="Each run's in seconds, with commas between them.", null=True)),
                ('organisation', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='accounts.organisation')),
                ('project', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='accounts.project')),
            ],
            options={
                'indexes': [models.Index(fields=['day', 'project'], name='tenant_days'), models.Index(fields=['organisation', 'day'], name='days_of_organisation')],
            },
        ),
    ]
