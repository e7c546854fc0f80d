"""Inserts many rows, and merges those that exist. The ORM's upsert can replace a value but not add to it."""

from collections.abc import Sequence
from typing import Any

from django.db import connection, models

BATCH = 100


def upsert(
    model: type[models.Model],
    columns: Sequence[str],
    rows: Sequence[Sequence[Any]],
    *,
    unique: Sequence[str],
    replace: Sequence[str] = (),
    add: Sequence[str] = (),
) -> None:
    """No two of the rows may share their `unique` columns."""
    quote = connection.ops.quote_name
    table, placeholders = quote(model._meta.db_table), f"({', '.join(['%s'] * len(columns))})"
    changes = [f"{name} = excluded.{name}" for name in map(quote, replace)]
    changes += [f"{name} = {table}.{name} + excluded.{name}" for name in map(quote, add)]
    into = f"INSERT INTO {table} ({', '.join(map(quote, columns))})"
    conflict = f"ON CONFLICT ({', '.join(map(quote, unique))}) DO UPDATE SET {', '.join(changes)}"
    with connection.cursor() as cursor:
        for start in range(0, len(rows), BATCH):
            batch = rows[start : start + BATCH]
            cursor.execute(
                f"{into} VALUES {', '.join([placeholders] * len(batch))} {conflict}",
                [value for row in batch for value in row],
            )
