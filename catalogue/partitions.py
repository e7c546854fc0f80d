"""The partitions that a GPU model can be cut into: NVIDIA's MIG profiles, and AMD's compute partitions."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, NamedTuple, Self

from django.core.exceptions import ValidationError
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter, model_validator
from pydantic import ValidationError as PydanticError

from common.units import WHOLE

MAX_SLICES = 8
MAX_PARTITIONS = 40


class PartitionRow(BaseModel):
    """As the data file, an estate file and the database have it."""

    model_config = ConfigDict(extra="forbid")

    slices: int = Field(ge=1, le=MAX_SLICES, description="The adjacent memory slices that it takes.")
    of: int = Field(ge=1, le=MAX_SLICES, description="The memory slices of the whole card.")
    starts: list[int] = Field([], description="Where it may start. By default, at each multiple of its size.")
    compute: int = Field(
        0, ge=0, le=MAX_SLICES, description="Its compute slices, if not as many as `slices`."
    )
    media: bool = Field(False, description="It takes the card's media engines, which only one can have.")

    @model_validator(mode="after")
    def _fits_the_card(self) -> Self:
        if self.slices > self.of or not all(0 <= start <= self.of - self.slices for start in self.starts):
            raise ValueError(f"It does not fit in a card of {self.of} slices")
        starts = sorted(self.starts)
        if any(later - earlier < self.slices for earlier, later in pairwise(starts)):
            raise ValueError("Two of its starts overlap")
        return self


PartitionName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9._+-]{0,19}$")]
PartitionRows = Annotated[dict[PartitionName, PartitionRow], Field(max_length=MAX_PARTITIONS)]
_ROWS: TypeAdapter[dict[str, PartitionRow]] = TypeAdapter(PartitionRows)


class Partition(NamedTuple):
    name: str
    memory_slices: int
    starts: tuple[int, ...]
    share: int  # thousandths of the card, as counted in quota, fairness and price
    memory_gib: int
    media: bool
    compute: int  # thousandths of the card's

    @property
    def per_card(self) -> int:
        return 1 if self.media else len(self.starts)


def partitions_from(table: Mapping[str, Any], memory_mib: int) -> dict[str, Partition]:
    rows = _ROWS.validate_python(table)
    whole = max((row.compute for row in rows.values() if row.slices == row.of), default=0)
    return {
        name: Partition(
            name,
            row.slices,
            tuple(row.starts or range(0, row.of - row.slices + 1, row.slices)),
            WHOLE * row.slices // row.of,
            int(named[1])
            if (named := re.search(r"(\d+)gb", name))
            else memory_mib * row.slices // row.of // 1024,
            row.media,
            WHOLE * (row.compute or row.slices) // (whole or row.of),
        )
        for name, row in rows.items()
    }


def partitions_table(rows: dict[str, PartitionRow]) -> dict[str, Any]:
    return _ROWS.dump_python(rows, exclude_defaults=True)


def validate_partitions(table: object) -> None:
    try:
        rows = _ROWS.validate_python(table)
    except PydanticError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))[:60] or "The table"
        what = first["msg"].removeprefix("Value error, ")
        example = '{"1g.10gb": {"slices": 1, "of": 8}}'
        raise ValidationError(f"{where}: {what}. Give partitions such as {example}.") from None
    if len({row.of for row in rows.values()}) > 1:
        raise ValidationError("All partitions of a model are cut from one card, so give each the same `of`.")


def validate_partitions_beside(built_in: Mapping[str, Partition], table: Mapping[str, Any]) -> None:
    """Slices of another size would let partitions that overlap share a card."""
    try:
        rows = _ROWS.validate_python(table)
    except PydanticError:
        return  # `validate_partitions` says why
    one = next(iter(built_in.values()))
    of = round(WHOLE * one.memory_slices / one.share)
    if any(row.of != of for row in rows.values()):
        raise ValidationError({"partitions": f"This card has {of} memory slices, so give each `of: {of}`."})
