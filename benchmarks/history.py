"""Makes a long history out of a short, real one, by copying its finished orders inside PostgreSQL."""

from typing import Any

import psycopg
from psycopg import sql

ORDER, RUN, METER = "scheduling_order", "scheduling_placement", "billing_meter"
# For each table, the column that names its order, and the tables that its other columns point to.
LINKS = {
    ORDER: ("id", {"placement_id": RUN}),
    RUN: ("order_id", {"order_id": ORDER}),
    "scheduling_orderevent": ("order_id", {"order_id": ORDER}),
    METER: ("order_id", {"order_id": ORDER, "placement_id": RUN}),
    "billing_ledgerline": ("order_id", {"order_id": ORDER, "placement_id": RUN, "meter_id": METER}),
}
DAYS = "scheduling_orderday"  # this and the tables below are not in the release
MONTH_TOTALS = """
TRUNCATE billing_monthtotal;
INSERT INTO billing_monthtotal (item_id, period, is_late, lines, quantity, amount)
SELECT item_id, period, is_late, count(*), sum(quantity), sum(amount) FROM billing_ledgerline GROUP BY 1, 2, 3
"""
SUMS_MARK = f"""
UPDATE scheduling_sumsmark SET line = (SELECT max(id) FROM billing_ledgerline), run = (SELECT max(id) FROM {RUN})
"""


def keeps_sums(connection: psycopg.Connection[Any]) -> bool:
    return bool(_number(connection, "SELECT count(to_regclass(%s))", [DAYS]))


def history_multiply(connection: psycopg.Connection[Any], total: int, *, models: int = 2000) -> int:
    """Copies the first `models` finished orders, with their runs, events, meters and ledger lines, until
    there are at least `total` orders. Returns the new count.

    Needs a superuser, and nothing else writing. The daily sums must be up to date, and are so afterwards.
    """
    tables = LINKS | (
        {DAYS: ("order_id", {"order_id": ORDER, "placement_id": RUN})} if keeps_sums(connection) else {}
    )
    with connection.transaction():
        # The copies are consistent by construction, and checking each row would take most of the time.
        connection.execute("SET LOCAL session_replication_role = replica")
        finished = (
            f"SELECT id FROM {ORDER} WHERE ended_at IS NOT NULL AND parent_id IS NULL ORDER BY id LIMIT %s"
        )
        orders = [pk for (pk,) in connection.execute(finished, [models])]
        have = _number(connection, f"SELECT count(*) FROM {ORDER}")
        copies = max(0, -((have - total) // len(orders)))
        shifts = {table: _shift(connection, table, owner, orders) for table, (owner, _) in tables.items()}
        for table, (owner, links) in tables.items():
            moved = {name: f"{name} + {shifts[target]}" for name, target in {"id": table, **links}.items()}
            unique = {"idempotency_key": "''", "key": f"'copy:' || ({moved['id']})"}
            # A statement's row is rounded once, however many charges it has.
            unrounded = {"amount": "amount - rounding", "rounding": "0"} if table == DAYS else {}
            changed = unique | moved | unrounded
            values = [
                changed.get(name, sql.Identifier(name).as_string()) for name in _columns(connection, table)
            ]
            connection.execute(
                f"INSERT INTO {table} SELECT {', '.join(values)} FROM generate_series(%s::bigint, %s) copy, {table}"
                f" WHERE {owner} = ANY(%s) ORDER BY 1",
                [0, copies - 1, orders],
            )
            connection.execute(
                f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}"
            )
        # Real history has been counted for the metrics as it happened.
        newest = _number(connection, "SELECT max(id) FROM scheduling_orderevent")
        connection.execute("UPDATE portal_tallymark SET counted = %s, seen = %s", [newest, newest])
        if DAYS in tables:
            for statement in (MONTH_TOTALS, _tenant_days(connection), SUMS_MARK):
                connection.execute(statement)
    connection.execute("VACUUM ANALYZE")
    return have + copies * len(orders)


def _tenant_days(connection: psycopg.Connection[Any]) -> str:
    """The statement that adds up each subject's days again."""
    subject = 'day, organisation_id, project_id, ancestry, "user", cost_centre, service, site, gpu_model, plan, tags'
    named = {"id", "waits", *subject.replace('"', "").split(", ")}
    sums = [name for name in _columns(connection, "scheduling_tenantday") if name not in named]
    return (
        f"TRUNCATE scheduling_tenantday; INSERT INTO scheduling_tenantday ({subject}, waits, {', '.join(sums)})"
        f" SELECT {subject}, string_agg(waits, ','), sum({'), sum('.join(sums)}) FROM {DAYS} GROUP BY {subject}"
    )


def _columns(connection: psycopg.Connection[Any], table: str) -> list[str]:
    return [column.name for column in connection.execute(f"TABLE {table} LIMIT 0").description or ()]


def _shift(connection: psycopg.Connection[Any], table: str, owner: str, orders: list[int]) -> str:
    """What is added to an id to give that of its row's copy."""
    span = f"SELECT coalesce(max(id), 0) FROM {table} WHERE {owner} = ANY(%s)"
    last = _number(connection, f"SELECT coalesce(max(id), 0) FROM {table}")
    return f"{last} + copy * {_number(connection, span, [orders])}"


def _number(connection: psycopg.Connection[Any], query: str, parameters: list[Any] | None = None) -> int:
    return (connection.execute(query, parameters).fetchone() or (0,))[0]
