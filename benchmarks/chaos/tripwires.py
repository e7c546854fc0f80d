"""Faults that no kill could be aimed at: the database cuts a connection in the middle of a chosen transaction."""

from collections import Counter

from tests.services.postgres import Postgres

# Each trips at its first write, and then not for a while, so that the next try gets through.
PAUSE_S = 180
WRITES = {
    "a schedule's firing": ("UPDATE", "scheduling_schedule", "NEW.next_at > OLD.next_at"),
    "a chain's step being let in": ("UPDATE", "scheduling_order", "OLD.deferred <> '' AND NEW.deferred = ''"),
    "an extension": ("UPDATE", "scheduling_order", "NEW.time_limit_s > OLD.time_limit_s"),
    "a log's append": ("INSERT", "scheduling_logchunk", "true"),
    "a transfer's end": ("UPDATE", "scheduling_transfer", "OLD.done_at IS NULL AND NEW.done_at IS NOT NULL"),
}
# A sequence holds the time of the last trip, since it is not rolled back.
TRIP = f"""
CREATE FUNCTION trip() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE now_s bigint := extract(epoch FROM clock_timestamp());
BEGIN
    IF now_s > coalesce(pg_sequence_last_value(TG_NAME::text::regclass), 0) + {PAUSE_S} THEN
        PERFORM setval(TG_NAME::text::regclass, now_s);
        RAISE LOG 'tripped %.', TG_NAME;
        PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5);
    END IF;
    RETURN NULL;
END $$;
"""
TRIPWIRES = TRIP + "".join(
    f"""CREATE SEQUENCE wire_{number};
    CREATE TRIGGER wire_{number} AFTER {event} ON {table} FOR EACH ROW WHEN ({when}) EXECUTE FUNCTION trip();"""
    for number, (event, table, when) in enumerate(WRITES.values())
)


def tripped(postgres: Postgres) -> Counter[str]:
    """Since the server was made."""
    log = postgres.process.output()
    return Counter({name: log.count(f"tripped wire_{number}.") for number, name in enumerate(WRITES)})
