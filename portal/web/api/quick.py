"""A serializer for the rows of long lists."""

from collections.abc import Callable, Mapping
from functools import cached_property
from operator import attrgetter
from typing import Any

from rest_framework import serializers

Step = Callable[[Any], Any]


def _itself(value: Any) -> Any:
    return value


# It decides once how each field is read, which DRF does again for every value. So no source may be a method.
# This is no docstring, which would describe each subclass in the schema.
class QuickSerializer(serializers.Serializer[Any]):
    @cached_property
    def _steps(self) -> list[tuple[str, Step, Step]]:
        return [(name, *_way_of(field)) for name, field in self.fields.items() if not field.write_only]

    def to_representation(self, instance: Any) -> dict[str, Any]:
        if isinstance(instance, Mapping):
            return super().to_representation(instance)
        try:
            return {
                name: None if (value := read(instance)) is None else write(value)
                for name, read, write in self._steps
            }
        except AttributeError:  # DRF knows what a gap in a source means
            return super().to_representation(instance)


def _way_of(field: Any) -> tuple[Step, Step]:
    if isinstance(field, serializers.PrimaryKeyRelatedField):
        return attrgetter(f"{field.source}_id"), _itself
    plain: dict[type, Step] = {serializers.CharField: str, serializers.IntegerField: int}
    read = _itself if field.source == "*" else attrgetter(field.source)
    return read, plain.get(type(field), field.to_representation)
