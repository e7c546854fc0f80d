"""Stores once the long values that the jobs of a sweep or a chain have in common.

An order's column then holds digests, and `order.env` puts the value together each time that it is read. So an order
that is loaded costs the same memory whatever it runs. `values()` gives a `Layered`, where it would give the value.
"""

import hashlib
import json
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

from django.db import models
from django.db.models.functions import Cast
from django.db.models.query_utils import DeferredAttribute

MIN_SHARED_BYTES = 256  # below this, a digest saves too little
MARK = "$shared"  # which is not the name of a variable
READ_TOGETHER = 100

_this_thread = threading.local()


class SharedValue(models.Model):
    """It never changes, and is kept for good, as orders are."""

    digest = models.CharField(max_length=64, primary_key=True, help_text="Of its project and its value.")
    value = models.JSONField()

    def __str__(self) -> str:
        return self.digest


@dataclass(eq=False)
class Layer:
    """A `SharedValue`, which is read when it is first needed. A thread's orders have one between them."""

    digest: str
    value: Any = None

    def read(self) -> Any:
        if self.value is None:
            others = [one for one in _layers().values() if one.value is None][:READ_TOGETHER]
            unread = [self, *others]
            rows = SharedValue.objects.filter(pk__in={one.digest for one in unread})
            # As text, which `accounts.withholding` leaves alone: a layer can outlive the request that read it.
            texts = rows.values_list("pk", Cast("value", models.TextField()))
            values = {digest: json.loads(text) for digest, text in texts}
            for one in others:
                one.value = values.get(one.digest)
            self.value = values[self.digest]
        return self.value

    @cached_property
    def size(self) -> int:
        return len(json.dumps(self.read()))


def _layers() -> WeakValueDictionary[str, Layer]:
    if not hasattr(_this_thread, "layers"):
        _this_thread.layers = WeakValueDictionary()
    return _this_thread.layers


@dataclass(frozen=True)
class Layered:
    """A shared list, or shared variables with an order's `own` on top."""

    layers: tuple[Layer, ...]
    own: Mapping[str, str] = field(default_factory=dict)
    blank: Callable[[Any], Any] | None = None

    def whole(self) -> Any:
        value = self.layers[0].read().copy()
        if isinstance(value, dict):
            for layer in self.layers[1:]:
                value.update(layer.read())
            value.update(self.own)
        return self.blank(value) if self.blank else value

    def withheld(self, blank: Callable[[Any], Any]) -> "Layered":
        """For `accounts.withholding`."""
        return replace(self, blank=blank)

    def as_json(self) -> dict[str, Any]:
        return {MARK: [layer.digest for layer in self.layers], **self.own}


def shared(value: Any, project_id: int) -> Any:
    """What to give each of the orders that have this value. No two projects share a row, or wait for each other's."""
    below, own = (value.layers, value.own) if isinstance(value, Layered) else ((), value)
    text = json.dumps(own, sort_keys=True)
    if len(text) < MIN_SHARED_BYTES:
        return value
    return Layered((*below, Layer(hashlib.sha256(f"{project_id} {text}".encode()).hexdigest(), own)))


def overlaid(variables: Layered | Mapping[str, str], own: Mapping[str, str]) -> Any:
    if isinstance(variables, Layered):
        return replace(variables, own={**variables.own, **own})
    return {**variables, **own}


def as_stored(row: models.Model, name: str) -> Any:
    """The value of a `SharedField`, without putting it together."""
    return vars(row)[name] if name in vars(row) else getattr(row, name)


def values_share(order: Any) -> None:
    """For an unsaved order that others are copied from, or are like."""
    for column in order._meta.concrete_fields:
        if isinstance(column, SharedField):
            setattr(order, column.name, shared(as_stored(order, column.name), order.project_id))


@contextmanager
def still_shared(row: models.Model) -> Iterator[None]:
    """Around what assigns a row whole values. Those that it shared before do not become its own."""
    before = {name: value for name, value in vars(row).items() if isinstance(value, Layered)}
    yield
    vars(row).update({name: value for name, value in before.items() if value.whole() == vars(row).get(name)})


def shared_bytes(rows: Iterable[models.Model]) -> int:
    """How much these rows grow when their values are put together."""
    return sum(layer.size for layer in _layers_of(rows))


def _layers_of(rows: Iterable[models.Model]) -> Iterator[Layer]:
    values = (value for row in rows for value in vars(row).values() if isinstance(value, Layered))
    return (layer for value in values for layer in value.layers)


def layers_save(rows: Iterable[models.Model]) -> None:
    """In the transaction that creates these rows."""
    layers = {layer.digest: layer for layer in _layers_of(rows)}
    # Sorted, so that two sweeps take their row locks in the same order.
    new = [SharedValue(digest, layers[digest].read()) for digest in sorted(layers)]
    SharedValue.objects.bulk_create(new, batch_size=100, ignore_conflicts=True)


class WholeValue(DeferredAttribute):
    def __get__(self, instance: Any, cls: Any = None) -> Any:
        value = super().__get__(instance, cls)
        return value.whole() if isinstance(value, Layered) else value

    def __set__(self, instance: Any, value: Any) -> None:
        vars(instance)[self.field.attname] = value


class SharedField(models.JSONField):
    """It takes what `shared` gives, as well as a plain list or dictionary."""

    descriptor_class = WholeValue

    def deconstruct(self) -> Any:
        """Its column is no different, and SQLite would rebuild the table for a change of class."""
        name, _, arguments, options = super().deconstruct()
        return name, "django.db.models.JSONField", arguments, options

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        value = super().from_db_value(value, expression, connection)
        if not isinstance(value, dict) or MARK not in value:
            return value
        known = _layers()
        return Layered(tuple(known.setdefault(digest, Layer(digest)) for digest in value.pop(MARK)), value)

    def pre_save(self, model_instance: models.Model, add: bool) -> Any:
        return self.value_from_object(model_instance)

    def value_from_object(self, obj: models.Model) -> Any:
        """So the audit trail holds no copy either."""
        value = as_stored(obj, self.attname)
        return value.as_json() if isinstance(value, Layered) else value
