"""Identifies a GPU model from what a node reports, among those of `hardware.yaml` and an estate's own."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

import yaml

from catalogue.partitions import Partition, partitions_from
from catalogue.vendors import vendors

# Error correction and the driver keep up to an eighth of a card's memory, and some names round down.
LEAST_MEMORY, MOST_MEMORY = 0.87, 1.08


def words_of(product: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[A-Z0-9]+", product.upper()))


@dataclass(frozen=True)
class ModelSpec:
    name: str
    vendor: str
    memory_mib: int  # 0 if it is not known
    partitions: Mapping[str, Partition] = field(default_factory=dict)
    products: tuple[str, ...] = ()  # whole product names
    matches: tuple[str, ...] = ()  # words of product names
    device_ids: tuple[str, ...] = ()
    compute_units: int = 0

    def has_memory(self, reported_mib: int) -> bool:
        if not reported_mib or not self.memory_mib:
            return True
        return LEAST_MEMORY <= reported_mib / self.memory_mib <= MOST_MEMORY

    def words_matched(self, product: str) -> int:
        words = set(words_of(product))
        return max(
            (len(marks) for marks in map(str.split, self.matches) if words.issuperset(marks)), default=0
        )


@cache
def built_in_models() -> dict[str, ModelSpec]:
    text = files("catalogue").joinpath("hardware.yaml").read_text(encoding="utf-8")
    return {
        row["name"]: ModelSpec(
            row["name"],
            row["vendor"],
            row["memory_gib"] * 1024,
            partitions_from(row.get("partitions", {}), row["memory_gib"] * 1024),
            matches=tuple(row["matches"]),
            device_ids=tuple(map(str, row.get("device_ids", ()))),
            compute_units=row.get("compute_units", 0),
        )
        for row in yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))["gpu_models"]
    }


def is_virtual(product: str) -> bool:
    """A vGPU is a part of a card, and so a model of its own, whatever card its name mentions."""
    return any(vendor.virtual and re.search(vendor.virtual, product) for vendor in vendors().values())


@dataclass(frozen=True)
class KnownModels:
    own: tuple[ModelSpec, ...] = ()  # the catalogue's rows
    _candidates: dict[str, list[ModelSpec]] = field(default_factory=dict, compare=False, repr=False)

    def identify(self, product: str, memory_mib: int = 0) -> ModelSpec | None:
        """The operator's own names come first. If no model of that name has the memory, it is the first."""
        if product not in self._candidates:
            self._candidates[product] = self._named(product) + self._matched(product)
        candidates = self._candidates[product]
        return next(
            (spec for spec in candidates if spec.has_memory(memory_mib)), next(iter(candidates), None)
        )

    def product_of(self, vendor: str, product: str, device_id: str) -> str:
        """The name to go by. A PCI device id says more than a name, unless the operator has claimed the name."""
        spec = next(
            (s for s in built_in_models().values() if s.vendor == vendor and device_id in s.device_ids), None
        )
        if spec is None or self._named(product) or spec.words_matched(product):
            return product or device_id
        return spec.name

    def partitions(self, product: str, memory_mib: int = 0) -> Mapping[str, Partition]:
        spec = self.identify(product, memory_mib)
        return spec.partitions if spec else {}

    def mismatch(self, vendor: str, product: str, memory_mib: int) -> str:
        """Why such cards cannot be sold as the model that their name says."""
        spec = self.identify(product, memory_mib)
        if spec and vendor and spec.vendor != vendor:
            return f"Its GPUs are of the vendor {vendor}, and the model {spec.name} is of {spec.vendor}."
        if spec and not spec.has_memory(memory_mib):
            return (
                f"Its GPUs report {memory_mib / 1024:.0f} GiB, and the model {spec.name} has"
                f" {spec.memory_mib / 1024:.0f}. Add a GPU model with that memory and the product {product}."
            )
        return ""

    def _named(self, product: str) -> list[ModelSpec]:
        words = words_of(product)
        claimed = [spec for spec in self.own if words in map(words_of, spec.products)]
        exact = [spec for spec in self.own if spec.name == product]  # another may have had that name
        return exact + claimed + [spec for spec in self.own if words == words_of(spec.name)]

    def _matched(self, product: str) -> list[ModelSpec]:
        if is_virtual(product):
            return []
        specs = list(built_in_models().values())
        best = [spec for spec in specs if words_of(spec.name) == words_of(product)] or _closest(
            specs, product
        )
        own = {spec.name: spec for spec in self.own}
        return [own.get(spec.name, spec) for spec in best]


def _closest(specs: Iterable[ModelSpec], product: str) -> list[ModelSpec]:
    scored = [(spec.words_matched(product), spec) for spec in specs]
    most = max(score for score, _ in scored)
    return [spec for score, spec in scored if score == most > 0]


BUILT_IN = KnownModels()
