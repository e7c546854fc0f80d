"""Inserts many rows, and merges those that exist. The ORM's upsert can replace a value but not add to it."""

import json
from collections.abc import Sequence
from typing import Any

from django.db import connection, models


def upsert(
    model: type[models.Model],
    columns: Sequence[str],
    rows: Sequence[Sequence[Any]],
    *,
    unique: Sequence[str],
    replace: Sequence[str] = (),
    add: Sequence[str] = (),
) -> None:
    """In their order. Values are those that JSON has, and no two rows share their `unique` columns."""
    if not rows:
        return
    quote = connection.ops.quote_name
    table, names = quote(model._meta.db_table), ", ".join(map(quote, columns))
    changes = [f"{name} = excluded.{name}" for name in map(quote, replace)]
    changes += [f"{name} = {table}.{name} + excluded.{name}" for name in map(quote, add)]
    into = f"INSERT INTO {table} ({names})"
    conflict = f"ON CONFLICT ({', '.join(map(quote, unique))}) DO UPDATE SET {', '.join(changes)}"
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # as one parameter, since the driver is slow over thousands
            records = json.dumps([dict(zip(columns, row, strict=True)) for row in rows])
            cursor.execute(
                f"{into} SELECT {names} FROM json_populate_recordset(NULL::{table}, %s) {conflict}", [records]
            )
        else:
            cursor.executemany(f"{into} VALUES ({', '.join(['%s'] * len(columns))}) {conflict}", rows)
