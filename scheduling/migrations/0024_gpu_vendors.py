import catalogue.vendors
from django.db import migrations, models


def fill(apps, schema_editor):
    Node, Order, Agent = (apps.get_model("scheduling", name) for name in ("Node", "Order", "Agent"))
    orders = Order.objects.filter(gpus__gt=0)
    orders.update(gpu_vendor="nvidia")
    for model in apps.get_model("catalogue", "GpuModel").objects.all():
        if model.vendor != "nvidia":
            orders.filter(gpu_model=model).update(gpu_vendor=model.vendor)
        # Only a node that has reported its cards can have been taken for another model. Its product stays empty.
        described = models.Q(pool__backend="simulated") | models.Q(pool__backend="baremetal", agent=None)
        Node.objects.filter(described, gpu_model=model).update(product=model.name)
    Agent.objects.update(inventory_digest="")  # so that each sends its inventory again


class Migration(migrations.Migration):

    dependencies = [
        ('catalogue', '0004_gpu_vendors'),
        ('scheduling', '0023_architectures_cliques_and_dra'),
    ]

    operations = [
        migrations.AddField(
            model_name='node',
            name='gpu_memory_mib',
            field=models.PositiveIntegerField(default=0, editable=False, help_text='What it reports for each GPU.', verbose_name='GPU memory (MiB)'),
        ),
        migrations.AddField(
            model_name='node',
            name='product',
            field=models.CharField(blank=True, editable=False, help_text='What it calls its GPUs.', max_length=253),
        ),
        migrations.AddField(
            model_name='order',
            name='gpu_vendor',
            field=models.CharField(blank=True, help_text='What its image needs.', max_length=30, verbose_name='GPU vendor'),
        ),
        migrations.AddField(
            model_name='policy',
            name='default_gpu_vendor',
            field=models.CharField(blank=True, help_text='For an order that does not say, where there are several. Empty is nvidia.', max_length=30, validators=[catalogue.vendors.validate_vendor], verbose_name='default GPU vendor'),
        ),
        migrations.RunPython(fill, migrations.RunPython.noop),
    ]
