import accounts.models.base
import catalogue.models.services
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.comparison
import django.utils.timezone
from decimal import Decimal
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('accounts', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='GpuModel',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100, unique=True)),
                ('memory_mib', models.PositiveIntegerField(help_text='0 if it is not known.', verbose_name='memory (MiB)')),
                ('products', models.JSONField(blank=True, default=list, help_text='More product names under which nodes report this model.', validators=[accounts.models.base.validate_names])),
            ],
            options={
                'verbose_name': 'GPU model',
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Site',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('slug', models.CharField(max_length=63, unique=True, validators=[django.core.validators.RegexValidator('^[a-z0-9]([a-z0-9-]*[a-z0-9])?\\Z', 'Use lower-case letters, digits and hyphens between them.')])),
                ('name', models.CharField(max_length=200)),
                ('country', models.CharField(max_length=2, validators=[django.core.validators.RegexValidator('^[A-Z]{2}\\Z', 'Use a two-letter code, such as DE.')])),
                ('residency', models.JSONField(blank=True, default=list, help_text='The residency zones that it is in, beside its country.', validators=[accounts.models.base.validate_names])),
            ],
            options={
                'ordering': ['slug'],
            },
        ),
        migrations.CreateModel(
            name='Service',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('slug', models.CharField(max_length=63, unique=True, validators=[django.core.validators.RegexValidator('^[a-z0-9]([a-z0-9-]*[a-z0-9])?\\Z', 'Use lower-case letters, digits and hyphens between them.')])),
                ('name', models.CharField(max_length=200)),
                ('description', models.TextField(blank=True)),
                ('kind', models.CharField(choices=[('job', 'Training job'), ('notebook', 'Notebook'), ('inference', 'Inference service'), ('container', 'Container'), ('workspace', 'Kubernetes workspace'), ('vm', 'Virtual machine'), ('machine', 'Whole machine'), ('volume', 'Storage volume'), ('network', 'Private network')], default='job', max_length=20)),
                ('workload', models.CharField(choices=[('training', 'Training'), ('inference', 'Inference'), ('general', 'General')], default='general', max_length=20)),
                ('gpus', models.JSONField(blank=True, default=list, help_text='The sizes of a replica, the default first. Below 1 is a share of a card. Empty allows all.', validators=[catalogue.models.services.validate_gpu_counts], verbose_name='GPUs')),
                ('mig_profiles', models.JSONField(blank=True, default=list, help_text='The MIG profiles on offer. Empty allows all.', validators=[accounts.models.base.validate_names], verbose_name='MIG profiles')),
                ('sizes', models.JSONField(blank=True, default=dict, help_text='Named sizes; an order picks one.', validators=[catalogue.models.services.validate_sizes])),
                ('max_replicas', models.PositiveIntegerField(default=1, validators=[django.core.validators.MinValueValidator(1)])),
                ('cpus_per_gpu', models.DecimalField(decimal_places=3, default=Decimal('4'), max_digits=9, validators=[django.core.validators.MinValueValidator(0)], verbose_name='CPUs per GPU')),
                ('memory_gib_per_gpu', models.DecimalField(decimal_places=3, default=Decimal('16'), max_digits=9, validators=[django.core.validators.MinValueValidator(0)], verbose_name='memory per GPU (GiB)')),
                ('image', models.CharField(blank=True, help_text='The default image.', max_length=500)),
                ('allowed_images', models.JSONField(blank=True, default=list, help_text='Patterns such as registry.example/ml/*. Empty allows all.', validators=[accounts.models.base.validate_names])),
                ('default_time_limit_s', models.PositiveIntegerField(blank=True, help_text='Empty is 24 hours for jobs, and open-ended for other kinds.', null=True, validators=[django.core.validators.MinValueValidator(1)])),
                ('max_time_limit_s', models.PositiveIntegerField(blank=True, help_text='Empty is 30 days for jobs, and none for other kinds.', null=True, validators=[django.core.validators.MinValueValidator(1)])),
                ('required_tags', models.JSONField(blank=True, default=list, help_text='It runs only on pools that have all these compliance tags.', validators=[accounts.models.base.validate_names])),
                ('requires_approval', models.BooleanField(default=False)),
                ('is_active', models.BooleanField(default=True, verbose_name='active')),
                ('gpu_models', models.ManyToManyField(blank=True, help_text='None allows all.', related_name='services', to='catalogue.gpumodel', verbose_name='GPU models')),
                ('organisations', models.ManyToManyField(blank=True, related_name='services', to='accounts.organisation', verbose_name='approved for')),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Price',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('meter', models.CharField(choices=[('gpu', 'GPU-hour'), ('mig', 'MIG slice-hour'), ('share', 'GPU-hour in shares'), ('cpu', 'CPU-hour'), ('memory', 'GiB-hour of memory'), ('storage', 'GiB-month of storage'), ('network', 'Network-hour'), ('egress', 'GB of egress')], default='gpu', max_length=10, verbose_name='for each')),
                ('mig_profile', models.CharField(blank=True, max_length=30, verbose_name='MIG profile')),
                ('plan', models.CharField(blank=True, choices=[('on-demand', 'On-demand'), ('committed', 'Committed'), ('preemptible', 'Preemptible')], help_text='Committed is the rate offered for new commitments. Empty is all plans, except for GPUs.', max_length=20)),
                ('burst_pool', models.CharField(blank=True, help_text='The rented pool that this price is for.', max_length=63, validators=[django.core.validators.RegexValidator('^[a-z0-9]([a-z0-9-]*[a-z0-9])?\\Z', 'Use lower-case letters, digits and hyphens between them.')])),
                ('rate', models.BigIntegerField(blank=True, help_text='Empty ends a negotiated rate.', null=True, validators=[django.core.validators.MinValueValidator(0, 'A rate cannot be negative.'), django.core.validators.MaxValueValidator(1000000000000, 'A rate is at most 1,000,000.')])),
                ('valid_from', models.DateTimeField()),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('gpu_model', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='prices', to='catalogue.gpumodel', verbose_name='GPU model')),
                ('organisation', models.ForeignKey(blank=True, help_text='Set for a negotiated rate. Empty is the list price.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='prices', to='accounts.organisation')),
                ('site', models.ForeignKey(blank=True, help_text='Empty is all sites.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='prices', to='catalogue.site')),
            ],
            options={
                'ordering': ['meter', 'gpu_model__name', 'plan', 'valid_from'],
                'constraints': [models.UniqueConstraint(models.F('meter'), django.db.models.functions.comparison.Coalesce('gpu_model', 0), models.F('mig_profile'), models.F('plan'), django.db.models.functions.comparison.Coalesce('site', 0), django.db.models.functions.comparison.Coalesce('organisation', 0), models.F('burst_pool'), models.F('valid_from'), name='one_price_at_a_time', violation_error_message='Another price for the same thing starts at that time.')],
            },
        ),
    ]
