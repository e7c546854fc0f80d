"""Queries that skip the ORM's compiler, which for a small one takes several times as long as the database."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, Model, QuerySet
from django.db.transaction import TransactionManagementError, mark_for_rollback_on_error

P = ParamSpec("P")
Row = TypeVar("Row")


def compiled(build: Callable[P, QuerySet[Any, Row]]) -> Callable[P, list[Row]]:
    """The function then gives the rows of its query, which are read anew at each call.

    It is itself called once for a connection, with a placeholder for each positional argument. So it must only hand
    those to lookups, and read no clock or setting. They are integers, strings, times, or collections of these for
    `__in`. None and an empty collection match no row, even in `exclude`. Keyword arguments are passed as they are, and
    choose among a few queries.
    """

    @wraps(build)
    def rows(*arguments: P.args, **named: P.kwargs) -> list[Row]:
        connection = connections[DEFAULT_DB_ALIAS]
        statements = vars(connection).setdefault("compiled_statements", {})
        if (key := (build, *named.items())) not in statements:
            placeholders: Any = map(Placeholder, range(len(arguments)))
            statements[key] = Statement(build(*placeholders, **named), connection)
        return statements[key].rows(arguments)

    return rows


def rows_update(model: type[Model], ids: Collection[int], values: Mapping[str, Any], **having: Any) -> int:
    """As `filter(pk__in=ids, **having).update(**values)`, for plain values. None in `having` matches no row."""
    if not (ids and values):
        return 0
    connection, meta = connections[DEFAULT_DB_ALIAS], model._meta
    quote, terms, prepared = connection.ops.quote_name, [], []
    for name, value in (*values.items(), *having.items()):
        field: Any = meta.get_field(name)
        terms.append(f"{quote(field.column)} = %s")
        prepared.append(field.get_db_prep_save(value, connection))
    chosen = [*terms[len(values) :], f"{quote(meta.pk.column)} IN ({', '.join(['%s'] * len(ids))})"]
    sql = f"UPDATE {quote(meta.db_table)} SET {', '.join(terms[: len(values)])} WHERE {' AND '.join(chosen)}"
    with mark_for_rollback_on_error(), connection.cursor() as cursor:
        cursor.execute(sql, [*prepared, *ids])
        return cursor.rowcount


def row_save(row: Model, names: Collection[str]) -> None:
    """As `save(update_fields=names)`, for a model that adds nothing to that."""
    rows_update(type(row), [row.pk], {name: getattr(row, name) for name in names})


class Placeholder(Expression):
    def __init__(self, position: int) -> None:
        super().__init__(output_field=Field())
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return "%s", [self]


class Statement:
    """A queryset whose compiler remembers its work. Django's own code still converts the values and makes the rows."""

    def __init__(self, queryset: Any, connection: Any) -> None:
        self.queryset, self.connection = queryset.all(), connection
        if queryset._prefetch_related_lookups:
            raise TypeError("A compiled query cannot prefetch.")
        self.compiler = compiler = self.queryset.query.get_compiler(connection=connection)
        try:
            self.sql, self.parameters = compiler.as_sql()
        except EmptyResultSet:
            self.sql = ""
            return
        columns = [column[0] for column in compiler.select[: compiler.col_count]]
        converters, is_composite = compiler.get_converters(columns), compiler.has_composite_fields(columns)
        compiler.get_converters, compiler.has_composite_fields = lambda _: converters, lambda _: is_composite
        self.queryset.query.get_compiler = lambda *_, **__: compiler

    def rows(self, arguments: tuple[Any, ...]) -> list[Any]:
        if not self.sql:
            return []
        locks = self.queryset.query.select_for_update and self.connection.features.has_select_for_update
        if locks and self.connection.get_autocommit():
            raise TransactionManagementError("select_for_update cannot be used outside of a transaction.")
        marks, values = [], []
        for parameter in self.parameters:
            if isinstance(parameter, Placeholder):
                given = arguments[parameter.position]
                is_one = isinstance(given, str) or not isinstance(given, Collection)
                adapted = [self._adapted(value) for value in ([given] if is_one else given or [None])]
            else:
                adapted = [parameter]
            marks.append(", ".join(["%s"] * len(adapted)))
            values += adapted
        # Percent signs that the SQL has escaped must stay so.
        sql = self.sql.replace("%%", "%%%%") % tuple(marks)
        with self.connection.cursor() as cursor:
            cursor.execute(sql, values)
            batches = [[row[: self.compiler.col_count] for row in cursor.fetchall()]]
        self.compiler.execute_sql = lambda *_, **__: [batches.pop()]
        return list(self.queryset._iterable_class(self.queryset))

    def _adapted(self, value: Any) -> Any:
        if isinstance(value, datetime):
            return self.connection.ops.adapt_datetimefield_value(value)
        if isinstance(value, int):
            return value if abs(value) < 2**63 else None  # SQLite would raise an error
        if value is None or isinstance(value, str):
            return value
        raise TypeError(f"A compiled query takes no {type(value).__name__}.")
