"""Reads a node's cards from its labels and resources, by the module of their vendor."""

import re
from dataclasses import replace

from catalogue.hardware import BUILT_IN, KnownModels
from catalogue.vendors import vendor_name, vendors
from catalogue.vendors.interface import Gpus, Labels, Resources
from scheduling.models import GpuMode

# Far more than any node has of one resource. A list of cards is made from these numbers.
MAX_ADVERTISED = 10_000


def gpus_of(labels: Labels, resources: Resources, known: KnownModels = BUILT_IN) -> Gpus:
    advertised = {
        slug: {
            name: count for name, count in resources.items() if count and re.fullmatch(vendor.resources, name)
        }
        for slug, vendor in vendors().items()
    }
    present = [slug for slug, own in advertised.items() if own]
    if len(present) > 1:
        return Gpus(
            problem=f"It has GPUs of {' and '.join(map(vendor_name, present))}, and a node has one model."
        )
    for slug in present or advertised:
        if huge := [name for name, count in advertised[slug].items() if count > MAX_ADVERTISED]:
            return Gpus(problem=f"It advertises more than {MAX_ADVERTISED:,} of {huge[0]}.", vendor=slug)
        gpus = vendors()[slug].read_node(labels, advertised[slug], known)
        if gpus.product or gpus.problem:
            return replace(
                gpus,
                vendor=slug,
                mode=gpus.mode or (GpuMode.CONTAINERS if gpus.cards else ""),
                problem=gpus.problem or known.mismatch(slug, gpus.product, gpus.memory_mib),
            )
    return Gpus()
