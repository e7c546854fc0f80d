"""Kubernetes' quantities, and what a pod asks of its node."""

import re
from collections import Counter
from functools import lru_cache

from catalogue.vendors import vendors
from scheduling.backends.kubernetes.api import Json

DISK = "ephemeral-storage"
MIB = 1 << 20


def gpu_resources() -> str:
    """A pattern for every vendor's."""
    return f"^({'|'.join(vendor.resources for vendor in vendors().values())})$"


def is_gpu(resource: str) -> bool:
    return bool(re.match(gpu_resources(), resource))


def hiding_variables(handed_out_by: str = "") -> dict[str, str]:
    """Images ask their runtime for every card of the node, unless these say otherwise.

    A container that gets cards from a vendor's device plugin needs that vendor's only, unless the plugin sets it.
    """
    return {
        vendor.visibility_variable: vendor.invisible[0]
        for vendor in vendors().values()
        if vendor.visibility_variable
        and (not handed_out_by or (vendor.slug == handed_out_by and not vendor.plugin_sets_visibility))
    }


@lru_cache(maxsize=4096)
def _amount(quantity: str, scale: int) -> int:
    from kubernetes.utils import parse_quantity

    return int(parse_quantity(quantity) * scale)


def amounts(resources: Json) -> Counter[str]:
    """CPUs in thousandths, memory in bytes, and everything else in whole units."""
    return Counter(
        {name: _amount(str(value), 1000 if name == "cpu" else 1) for name, value in resources.items()}
    )


def pod_requests(spec: Json) -> Counter[str]:
    """As the scheduler counts: init containers run one at a time, beside the sidecars started before them."""
    sidecars: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.get("initContainers", ()):
        if container.get("restartPolicy") == "Always":
            sidecars += _requests(container)
        else:
            peak |= sidecars + _requests(container)
    steady = sum(map(_requests, spec["containers"]), sidecars)
    return (steady | peak | _requests(spec)) + amounts(spec.get("overhead", {}))


def _requests(holder: Json) -> Counter[str]:
    resources = holder.get("resources", {})
    return amounts(resources.get("limits", {}) | resources.get("requests", {}))


def quantities(resources: Counter[str]) -> dict[str, str]:
    """The reverse of `amounts`."""
    return {
        name: f"{amount}m" if name == "cpu" else f"{amount // MIB}Mi" if name == "memory" else str(amount)
        for name, amount in resources.items()
    }
