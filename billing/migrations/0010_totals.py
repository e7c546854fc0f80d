import django.db.models.deletion
from django.db import migrations, models

INTO = "INSERT INTO billing_monthtotal (item_id, period, is_late, lines, quantity, amount)"
SUMS = "SELECT item_id, period, is_late, count(*), sum(quantity), sum(amount) FROM {} GROUP BY 1, 2, 3"
ADDING = "ON CONFLICT (item_id, period, is_late) DO UPDATE SET " + ", ".join(
    f"{name} = billing_monthtotal.{name} + excluded.{name}" for name in ("lines", "quantity", "amount")
)
TRIGGER = "CREATE TRIGGER billing_ledgerline_totalled AFTER INSERT ON billing_ledgerline"
STATEMENTS = {
    "sqlite": [
        f"{TRIGGER} BEGIN {INTO} VALUES (NEW.item_id, NEW.period, NEW.is_late, 1, NEW.quantity, NEW.amount)"
        f" {ADDING}; END",
    ],
    "postgresql": [
        f"""CREATE OR REPLACE FUNCTION billing_add_to_totals() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            {INTO} {SUMS.format("posted")} {ADDING};
            RETURN NULL;
        END $$""",
        f"{TRIGGER} REFERENCING NEW TABLE AS posted FOR EACH STATEMENT EXECUTE FUNCTION billing_add_to_totals()",
    ],
}


def add_up(apps, editor):
    """The trigger comes first, since it keeps out any process that still posts until the totals are whole."""
    for statement in (*STATEMENTS[editor.connection.vendor], f"{INTO} {SUMS.format('billing_ledgerline')}"):
        editor.execute(statement, None)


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
        migrations.RunPython(add_up),
    ]
