import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('accounts', '0006_browser_zone'),
        ('scheduling', '0019_claims'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RenameField(model_name="order", old_name="not_before", new_name="backoff_until"),
        migrations.AddField(
            model_name='order',
            name='after',
            field=models.JSONField(default=list, help_text='The ids of orders and sweeps that must succeed first.'),
        ),
        migrations.AddField(
            model_name='order',
            name='deferred',
            field=models.CharField(blank=True, choices=[('paused', 'Paused'), ('dependency', 'Dependency'), ('not_before', 'Not Before')], max_length=20),
        ),
        migrations.AddField(
            model_name='order',
            name='eligible_at',
            field=models.DateTimeField(help_text='When it last stopped being deferred.', null=True),
        ),
        migrations.AddField(
            model_name='order',
            name='not_before',
            field=models.DateTimeField(help_text='Its earliest start.', null=True),
        ),
        migrations.AddField(
            model_name='order',
            name='paused',
            field=models.BooleanField(default=False, help_text='It waits until it is released.'),
        ),
        migrations.AlterField(
            model_name='order',
            name='backoff_until',
            field=models.DateTimeField(null=True),
        ),
        migrations.CreateModel(
            name='Chain',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(blank=True, max_length=100)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('idempotency_key', models.CharField(blank=True, max_length=255)),
                ('request_digest', models.CharField(blank=True, max_length=64)),
                ('body', models.JSONField(help_text='As `POST chains/` takes it.')),
                ('steps', models.JSONField(default=list, help_text="Each one's name, the steps that it follows, and its latest orders.")),
                ('state', models.CharField(choices=[('active', 'Active'), ('succeeded', 'Succeeded'), ('failed', 'Failed'), ('cancelled', 'Cancelled')], db_index=True, default='active', max_length=20)),
                ('attempt', models.PositiveIntegerField(default=1, help_text='Rises each time it is run again.')),
                ('ended_at', models.DateTimeField(null=True)),
                ('created_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='chains', to='accounts.project')),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.AddField(
            model_name='order',
            name='chain',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='orders', to='scheduling.chain'),
        ),
        migrations.CreateModel(
            name='Dependency',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('on_sweep', models.UUIDField(null=True)),
                ('on_order', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='scheduling.order')),
                ('order', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='dependencies', to='scheduling.order')),
            ],
            options={
                'verbose_name_plural': 'dependencies',
            },
        ),
        migrations.CreateModel(
            name='Schedule',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('cron', models.CharField(max_length=200)),
                ('time_zone', models.CharField(max_length=64)),
                ('overlap', models.BooleanField(default=False, help_text='It runs while an earlier run has not ended.')),
                ('catch_up', models.BooleanField(default=False, help_text='Times that were missed are run late.')),
                ('paused', models.JSONField(help_text='A code: why it is paused.', null=True)),
                ('next_at', models.DateTimeField(db_index=True, help_text='The first due time that has no run. Empty while it is paused.', null=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('owner', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='schedules', to='accounts.project')),
                ('template', models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, related_name='schedules', to='scheduling.ordertemplate')),
            ],
            options={
                'ordering': ['name', 'id'],
            },
        ),
        migrations.CreateModel(
            name='ScheduleRun',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('due_at', models.DateTimeField()),
                ('outcome', models.CharField(choices=[('ordered', 'Ordered'), ('skipped', 'Skipped'), ('missed', 'Missed'), ('refused', 'Refused')], max_length=10)),
                ('reason', models.JSONField(null=True)),
                ('chain', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='scheduling.chain')),
                ('order', models.ForeignKey(help_text='Of a sweep, the first.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='scheduling.order')),
                ('schedule', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='runs', to='scheduling.schedule')),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.AddConstraint(
            model_name='chain',
            constraint=models.UniqueConstraint(condition=models.Q(('idempotency_key', ''), _negated=True), fields=('created_by', 'idempotency_key'), name='one_chain_a_key'),
        ),
        migrations.AddConstraint(
            model_name='dependency',
            constraint=models.CheckConstraint(condition=models.Q(('on_order', None), ('on_sweep', None), _connector='XOR'), name='depends_on_an_order_or_a_sweep'),
        ),
        migrations.AddConstraint(
            model_name='schedule',
            constraint=models.UniqueConstraint(fields=('project', 'name'), name='schedule_name_once'),
        ),
        migrations.AddConstraint(
            model_name='schedulerun',
            constraint=models.UniqueConstraint(fields=('schedule', 'due_at'), name='one_run_a_due_time'),
        ),
    ]
