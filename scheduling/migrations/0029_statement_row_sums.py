from django.db import migrations, models

ADD_UP = """
INSERT INTO scheduling_statementrowsum (statement_row, exact, first_key)
SELECT sums.statement_row, sums.exact, earliest.key FROM (
    SELECT statement_row, sum(amount - rounding) AS exact, min(id) AS first_id
    FROM scheduling_orderday WHERE statement_row IS NOT NULL GROUP BY statement_row
) sums JOIN scheduling_orderday earliest ON earliest.id = sums.first_id
"""


class Migration(migrations.Migration):

    dependencies = [
        ('scheduling', '0028_listed_orders'),
    ]

    operations = [
        migrations.CreateModel(
            name='StatementRowSum',
            fields=[
                ('statement_row', models.BigIntegerField(primary_key=True, serialize=False)),
                ('exact', models.BigIntegerField(help_text='Without the rounding.')),
                ('first_key', models.CharField(help_text='Of the `OrderDay` that carries the rounding.', max_length=40)),
            ],
        ),
        migrations.RunSQL(ADD_UP, migrations.RunSQL.noop),
    ]
