import django.db.models.deletion
import django.db.models.functions.comparison
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('accounts', '0007_project_tree'),
        ('catalogue', '0002_service_command'),
        ('scheduling', '0020_chains_and_schedules'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name='quota',
            name='one_quota_a_scope',
        ),
        migrations.AddField(
            model_name='quota',
            name='per_user',
            field=models.BooleanField(default=False, help_text='It limits each person there, not their sum.'),
        ),
        migrations.AddField(
            model_name='quota',
            name='user',
            field=models.ForeignKey(blank=True, help_text='Makes it an exception: for this person, its limits replace those of the per-user quota.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddConstraint(
            model_name='quota',
            constraint=models.UniqueConstraint(models.F('organisation'), django.db.models.functions.comparison.Coalesce('project', 0, output_field=models.BigIntegerField()), django.db.models.functions.comparison.Coalesce('gpu_model', 0, output_field=models.BigIntegerField()), models.F('per_user'), django.db.models.functions.comparison.Coalesce('user', 0, output_field=models.BigIntegerField()), name='one_quota_a_scope', violation_error_message='This tenant has a quota for that already.'),
        ),
    ]
