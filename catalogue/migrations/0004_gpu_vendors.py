import catalogue.partitions
import catalogue.vendors
from django.db import migrations, models


def name_vendors(apps, schema_editor):
    """An estate could describe AMD's cards for a simulated pool, though no back end could run them."""
    models_of_amd = apps.get_model("catalogue", "GpuModel").objects.filter(name__iregex=r"(^|[^a-z])MI[0-9]{3}")
    models_of_amd.update(vendor="amd")


class Migration(migrations.Migration):

    dependencies = [
        ('catalogue', '0003_architectures_cliques_and_dra'),
    ]

    operations = [
        migrations.AddField(
            model_name='gpumodel',
            name='partitions',
            field=models.JSONField(blank=True, default=dict, help_text='More MIG profiles or partition modes, such as {"1g.10gb": {"slices": 1, "of": 8}}.', validators=[catalogue.partitions.validate_partitions]),
        ),
        migrations.AddField(
            model_name='gpumodel',
            name='vendor',
            field=models.CharField(default='nvidia', max_length=30, validators=[catalogue.vendors.validate_vendor]),
        ),
        migrations.AddField(
            model_name='service',
            name='gpu_vendor',
            field=models.CharField(blank=True, help_text="Its images run only on this vendor's GPUs. Empty leaves that to each order.", max_length=30, validators=[catalogue.vendors.validate_vendor], verbose_name='GPU vendor'),
        ),
        migrations.RunPython(name_vendors, migrations.RunPython.noop),
    ]
