"""Triggers that refuse an overfilled device. They are installed after every migration, because SQLite
drops a table's triggers when a migration rebuilds it."""

from django.db import connections

MESSAGE = "a device cannot be held twice"
OVERFILLED = """EXISTS (
    SELECT 1 FROM scheduling_allocation WHERE device_id = NEW.device_id
    GROUP BY device_id HAVING SUM(share) > 1000
) OR EXISTS (
    SELECT 1 FROM scheduling_allocation
    WHERE device_id = NEW.device_id AND id <> NEW.id AND (mig_slices & NEW.mig_slices) <> 0
)"""
STATEMENTS = {
    "sqlite": [
        f"CREATE TRIGGER IF NOT EXISTS allocation_fits_{event} AFTER {event} ON scheduling_allocation"
        f" WHEN {OVERFILLED} BEGIN SELECT RAISE(ABORT, '{MESSAGE}'); END"
        for event in ("insert", "update")
    ],
    "postgresql": [
        f"""CREATE OR REPLACE FUNCTION allocation_fits() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            -- Waits for a competing transaction, whose rows the check then sees.
            PERFORM 1 FROM scheduling_device WHERE id = NEW.device_id FOR NO KEY UPDATE;
            IF {OVERFILLED} THEN RAISE EXCEPTION '{MESSAGE}' USING ERRCODE = 'check_violation'; END IF;
            RETURN NULL;
        END $$""",
        "CREATE OR REPLACE TRIGGER allocation_fits AFTER INSERT OR UPDATE ON scheduling_allocation"
        " FOR EACH ROW EXECUTE FUNCTION allocation_fits()",
    ],
}


def install_guards(using: str, **_: object) -> None:
    connection = connections[using]
    if "scheduling_allocation" in connection.introspection.table_names():
        with connection.cursor() as cursor:
            for statement in STATEMENTS[connection.vendor]:
                cursor.execute(statement)
