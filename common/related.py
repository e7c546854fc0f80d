"""Loads what a list's rows point to, with one small query for each relation that any of them has.

Joins repeat a shared row for each of the list's, and the database plans them even for an empty list.
`prefetch_related` does neither, but takes several times as long to build each query.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from django.db.models.query import ModelIterable

from common.compiled import compiled

Rows = TypeVar("Rows", bound=QuerySet[Any])

BATCH = 1000
NEVER_LISTED = {"kubeconfig"}


def with_related(rows: Rows, *paths: str) -> Rows:
    """As `prefetch_related`, for paths of foreign keys."""
    loading: Any = rows.all()
    loading._iterable_class = _loading(paths)
    return loading


@cache
def _loading(paths: tuple[str, ...]) -> type:
    class Loading(ModelIterable):
        def __iter__(self) -> Iterator[Any]:
            return iter(related_load(list(super().__iter__()), *paths))

    return Loading


def related_load(rows: list[Any], *paths: str) -> list[Any]:
    """Gives the same rows back."""
    for path in paths:
        level: Sequence[Model] = rows
        for name in path.split("__"):
            level = _followed(level, name) if level else ()
    return rows


def _followed(rows: Sequence[Model], name: str) -> list[Model]:
    field: Any = rows[0]._meta.get_field(name)
    lacking = [(row, getattr(row, field.attname)) for row in rows if not field.is_cached(row)]
    ids = sorted({pk for _, pk in lacking if pk is not None})
    found = {
        row.pk: row
        for at in range(0, len(ids), BATCH)
        for row in _by_id(ids[at : at + BATCH], model=field.related_model)
    }
    for row, pk in lacking:
        field.set_cached_value(row, found.get(pk))
    return list({id(each): each for each in map(field.get_cached_value, rows) if each is not None}.values())


@compiled
def _by_id(ids: Collection[int], *, model: Any) -> QuerySet[Any]:
    unread = [field.name for field in model._meta.concrete_fields if field.name in NEVER_LISTED]
    return model._base_manager.filter(pk__in=ids).defer(*unread).order_by()
