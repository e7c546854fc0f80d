import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('accounts', '0006_browser_zone'),
    ]

    operations = [
        migrations.AddField(
            model_name='project',
            name='ancestry',
            field=models.CharField(blank=True, default='', editable=False, help_text='The projects above it. Saving keeps it in step with `parent`.', max_length=127),
        ),
        migrations.AddField(
            model_name='project',
            name='ends_at',
            field=models.DateTimeField(blank=True, help_text='It is archived then, with the projects below it.', null=True, verbose_name='ends'),
        ),
        migrations.AddField(
            model_name='project',
            name='moved_s',
            field=models.BigIntegerField(default=0, editable=False, help_text='When its ancestry last changed.'),
        ),
        migrations.AddField(
            model_name='project',
            name='parent',
            field=models.ForeignKey(blank=True, help_text="Its parent's quotas, budgets, contracts, tags and roles hold in it too.", null=True, on_delete=django.db.models.deletion.PROTECT, related_name='children', to='accounts.project'),
        ),
        migrations.AlterField(
            model_name="apitoken",
            name="project",
            field=models.ForeignKey(blank=True, help_text="It reaches only this one, and those below it.", null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.project"),
        ),
        migrations.CreateModel(
            name='ProjectMove',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at_s', models.BigIntegerField()),
                ('ancestry', models.CharField(blank=True, default='', editable=False, help_text='The projects that were above it.', max_length=127)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='moves', to='accounts.project')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
    ]
