import billing.models.contracts
import billing.models.settings
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('accounts', '0001_initial'),
        ('catalogue', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='BillingSettings',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('currency', models.CharField(default='USD', max_length=3, validators=[billing.models.settings.validate_currency])),
                ('time_zone', models.CharField(default='UTC', help_text='Months begin in this zone.', max_length=64, validators=[billing.models.settings.validate_time_zone])),
                ('provider', models.CharField(default='Berth', help_text='Who issues the statements, and is credited in the journal.', max_length=200)),
                ('provider_cost_centre', models.CharField(blank=True, max_length=100)),
                ('expense_account', models.CharField(default='6000', help_text='Debited for each consumer.', max_length=50)),
                ('revenue_account', models.CharField(default='4000', help_text='Credited for the provider. It may be the expense account.', max_length=50)),
                ('commitment_notice_days', models.PositiveSmallIntegerField(default=30, help_text='How long before a commitment or bundle ends its owners are told.')),
            ],
            options={
                'verbose_name': 'billing settings',
                'verbose_name_plural': 'billing settings',
            },
        ),
        migrations.CreateModel(
            name='ClosedMonth',
            fields=[
                ('currency', models.CharField(default='USD', max_length=3, validators=[billing.models.settings.validate_currency])),
                ('time_zone', models.CharField(default='UTC', help_text='Months begin in this zone.', max_length=64, validators=[billing.models.settings.validate_time_zone])),
                ('provider', models.CharField(default='Berth', help_text='Who issues the statements, and is credited in the journal.', max_length=200)),
                ('provider_cost_centre', models.CharField(blank=True, max_length=100)),
                ('expense_account', models.CharField(default='6000', help_text='Debited for each consumer.', max_length=50)),
                ('revenue_account', models.CharField(default='4000', help_text='Credited for the provider. It may be the expense account.', max_length=50)),
                ('period', models.IntegerField(primary_key=True, serialize=False)),
                ('closed_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('closed_by', models.CharField(max_length=150)),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Repricing',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('last_price_id', models.BigIntegerField(default=0, help_text='The ledger reflects all prices up to this one.')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='TaskStatus',
            fields=[
                ('name', models.CharField(choices=[('metering', 'Metering'), ('verify', 'Reconciliation')], max_length=20, primary_key=True, serialize=False)),
                ('ran_at', models.DateTimeField()),
                ('passed_at', models.DateTimeField(null=True)),
                ('problems', models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name='Bundle',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('slug', models.CharField(max_length=63, validators=[django.core.validators.RegexValidator('^[a-z0-9]([a-z0-9-]*[a-z0-9])?\\Z', 'Use lower-case letters, digits and hyphens between them.')])),
                ('rate', models.BigIntegerField(help_text='For each GPU-hour.', validators=[django.core.validators.MinValueValidator(0, 'A rate cannot be negative.'), django.core.validators.MaxValueValidator(1000000000000, 'A rate is at most 1,000,000.')])),
                ('starts_at', models.DateTimeField()),
                ('ends_at', models.DateTimeField()),
                ('gpu_hours', models.PositiveIntegerField(validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(100000000)], verbose_name='GPU-hours')),
                ('hard_stop', models.BooleanField(default=False, help_text='On-demand work on this model starts only if the hours left cover it.')),
                ('gpu_model', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='%(class)ss', to='catalogue.gpumodel', verbose_name='GPU model')),
                ('organisation', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='%(class)ss', to='accounts.organisation')),
                ('project', models.ForeignKey(blank=True, help_text='Empty is the whole organisation.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='%(class)ss', to='accounts.project')),
            ],
            options={
                'ordering': ['organisation__slug', 'slug'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Commitment',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('slug', models.CharField(max_length=63, validators=[django.core.validators.RegexValidator('^[a-z0-9]([a-z0-9-]*[a-z0-9])?\\Z', 'Use lower-case letters, digits and hyphens between them.')])),
                ('rate', models.BigIntegerField(help_text='For each GPU-hour.', validators=[django.core.validators.MinValueValidator(0, 'A rate cannot be negative.'), django.core.validators.MaxValueValidator(1000000000000, 'A rate is at most 1,000,000.')])),
                ('starts_at', models.DateTimeField()),
                ('ends_at', models.DateTimeField()),
                ('gpus', models.PositiveIntegerField(validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(1000000)], verbose_name='GPUs')),
                ('state', models.CharField(choices=[('requested', 'Requested'), ('approved', 'Approved'), ('rejected', 'Rejected'), ('withdrawn', 'Withdrawn')], default='approved', max_length=10)),
                ('note', models.CharField(blank=True, help_text="The operator's word on a request.", max_length=500)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('gpu_model', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='%(class)ss', to='catalogue.gpumodel', verbose_name='GPU model')),
                ('organisation', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='%(class)ss', to='accounts.organisation')),
                ('project', models.ForeignKey(blank=True, help_text='Empty is the whole organisation.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='%(class)ss', to='accounts.project')),
                ('requested_by', models.ForeignKey(blank=True, editable=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('site', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='commitments', to='catalogue.site')),
            ],
            options={
                'ordering': ['organisation__slug', 'slug'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Item',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('charge', models.CharField(choices=[('usage', 'Usage'), ('reservation-used', 'Reservation, used'), ('reservation-unused', 'Reservation, unused'), ('commitment-unused', 'Commitment, unused'), ('bundle-purchase', 'Hour bundle, bought'), ('bundle-expired', 'Hour bundle, expired'), ('credit', 'Credit')], max_length=20)),
                ('meter', models.CharField(blank=True, max_length=10)),
                ('organisation_slug', models.CharField(max_length=63)),
                ('organisation_name', models.CharField(max_length=200)),
                ('project_path', models.CharField(blank=True, max_length=127)),
                ('cost_centre', models.CharField(blank=True, max_length=100)),
                ('site', models.CharField(blank=True, max_length=63)),
                ('site_name', models.CharField(blank=True, max_length=200)),
                ('service', models.CharField(max_length=63)),
                ('service_name', models.CharField(max_length=200)),
                ('gpu_model', models.CharField(blank=True, max_length=100)),
                ('mig_profile', models.CharField(blank=True, max_length=30)),
                ('plan', models.CharField(blank=True, max_length=20)),
                ('burst_pool', models.CharField(blank=True, max_length=63)),
                ('contract', models.CharField(blank=True, help_text="The commitment's or bundle's slug.", max_length=63)),
                ('list_rate', models.BigIntegerField(default=0)),
                ('agreed_rate', models.BigIntegerField(default=0, help_text='After negotiation, before any contract.')),
                ('rate', models.BigIntegerField(default=0)),
                ('is_unpriced', models.BooleanField(default=False, help_text='GPUs ran at a time for which no price is set.')),
                ('bundle', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='billing.bundle')),
                ('commitment', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='billing.commitment')),
                ('organisation', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='accounts.organisation')),
                ('project', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='accounts.project')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Meter',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('run', 'Run'), ('hold', 'Hold'), ('commitment', 'Commitment')], default='run', max_length=10)),
                ('placement_id', models.BigIntegerField(null=True, unique=True)),
                ('order_id', models.BigIntegerField(db_index=True, null=True)),
                ('reservation_id', models.BigIntegerField(db_index=True, null=True)),
                ('plan', models.CharField(max_length=20)),
                ('burst_pool', models.CharField(blank=True, max_length=63)),
                ('tags', models.TextField(blank=True, help_text='Cost tags as a JSON object.')),
                ('gpu_measure', models.CharField(default='gpu', max_length=10)),
                ('gpus', models.BigIntegerField(default=0, help_text='In thousandths.')),
                ('mig_profile', models.CharField(blank=True, max_length=30)),
                ('slices', models.IntegerField(default=0)),
                ('cpus', models.BigIntegerField(default=0, help_text='In thousandths.')),
                ('memory_mib', models.BigIntegerField(default=0)),
                ('storage_gib', models.BigIntegerField(default=0)),
                ('networks', models.IntegerField(default=0)),
                ('rate', models.BigIntegerField(help_text="A commitment's own rate.", null=True)),
                ('start_s', models.BigIntegerField()),
                ('end_s', models.BigIntegerField(null=True)),
                ('through_s', models.BigIntegerField(help_text='The ledger holds its charges up to here.')),
                ('revision', models.IntegerField(default=0, help_text='How often its lines have been corrected.')),
                ('is_settled', models.BooleanField(default=False, help_text='It is charged up to its end.')),
                ('commitment', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='meters', to='billing.commitment')),
                ('gpu_model', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='catalogue.gpumodel')),
                ('organisation', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='accounts.organisation')),
                ('project', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='accounts.project')),
                ('service', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='catalogue.service')),
                ('site', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='catalogue.site')),
            ],
        ),
        migrations.CreateModel(
            name='LedgerLine',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=220, unique=True)),
                ('period', models.IntegerField(help_text='The month whose statement it is on.')),
                ('order_id', models.BigIntegerField(db_index=True, null=True)),
                ('placement_id', models.BigIntegerField(null=True)),
                ('reservation_id', models.BigIntegerField(null=True)),
                ('tags', models.TextField(blank=True)),
                ('start_s', models.BigIntegerField()),
                ('end_s', models.BigIntegerField()),
                ('quantity', models.BigIntegerField(help_text="In the meter's smallest steps: see billing/units.py.")),
                ('amount', models.BigIntegerField(help_text='What is billed.')),
                ('effective', models.BigIntegerField(help_text="The amount, with a bundle's price moved onto its hours.")),
                ('is_reversal', models.BooleanField(default=False, help_text='It cancels its cause.')),
                ('is_late', models.BooleanField(default=False, help_text='It concerns a month that was closed.')),
                ('note', models.CharField(blank=True, max_length=300)),
                ('cause', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='corrections', to='billing.ledgerline')),
                ('item', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='lines', to='billing.item')),
                ('meter', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='lines', to='billing.meter')),
            ],
        ),
        migrations.CreateModel(
            name='Statement',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.CharField(max_length=20, unique=True)),
                ('organisation_name', models.CharField(max_length=200)),
                ('showback', models.BooleanField()),
                ('total', models.BigIntegerField()),
                ('closing', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='statements', to='billing.closedmonth')),
                ('organisation', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='statements', to='accounts.organisation')),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Budget',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('slug', models.CharField(max_length=63, validators=[django.core.validators.RegexValidator('^[a-z0-9]([a-z0-9-]*[a-z0-9])?\\Z', 'Use lower-case letters, digits and hyphens between them.')])),
                ('unit', models.CharField(choices=[('money', 'Money'), ('gpu-hours', 'GPU-hours')], default='money', max_length=10)),
                ('limit', models.BigIntegerField(validators=[django.core.validators.MinValueValidator(0, 'A limit cannot be negative.')])),
                ('window', models.CharField(choices=[('month', 'Each month'), ('quarter', 'Each quarter'), ('year', 'Each year')], default='month', max_length=10)),
                ('thresholds', models.JSONField(blank=True, default=billing.models.contracts.usual_thresholds, help_text='The percentages at which admins are told.', validators=[billing.models.contracts.validate_thresholds])),
                ('hard', models.BooleanField(default=False, help_text='Work starts only if the most that it can cost fits.', verbose_name='hard limit')),
                ('set_by_tenant', models.BooleanField(default=False, help_text="The tenant's admins may change it. Otherwise only operators and finance may.")),
                ('organisation', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='%(class)ss', to='accounts.organisation')),
                ('project', models.ForeignKey(blank=True, help_text='Empty is the whole organisation.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='%(class)ss', to='accounts.project')),
            ],
            options={
                'ordering': ['organisation__slug', 'slug'],
                'abstract': False,
                'constraints': [models.UniqueConstraint(fields=('organisation', 'slug'), name='budget_slug_once')],
            },
        ),
        migrations.AddConstraint(
            model_name='bundle',
            constraint=models.UniqueConstraint(fields=('organisation', 'slug'), name='bundle_slug_once'),
        ),
        migrations.AddConstraint(
            model_name='commitment',
            constraint=models.UniqueConstraint(fields=('organisation', 'slug'), name='commitment_slug_once'),
        ),
        migrations.AddIndex(
            model_name='meter',
            index=models.Index(condition=models.Q(('is_settled', False)), fields=['through_s'], name='meters_running'),
        ),
        migrations.AddConstraint(
            model_name='meter',
            constraint=models.CheckConstraint(condition=models.Q(('end_s', None), ('end_s__gte', models.F('start_s')), _connector='OR'), name='meter_runs_forwards'),
        ),
        migrations.AddIndex(
            model_name='ledgerline',
            index=models.Index(fields=['period', 'id'], name='lines_in_order'),
        ),
        migrations.AddIndex(
            model_name='ledgerline',
            index=models.Index(fields=['item', 'period'], name='lines_of_item'),
        ),
        migrations.AddIndex(
            model_name='ledgerline',
            index=models.Index(fields=['meter', 'end_s'], name='lines_of_meter'),
        ),
        migrations.AddConstraint(
            model_name='statement',
            constraint=models.UniqueConstraint(fields=('closing', 'organisation'), name='one_statement_a_month'),
        ),
    ]
