"""The trigger that keeps each month's totals.

It is apart from their table, whose foreign keys lock other tables and could deadlock with a process that still posts.
"""

from django.db import migrations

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
    dependencies = [("billing", "0010_totals")]
    operations = [migrations.RunPython(add_up)]
