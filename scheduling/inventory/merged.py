"""Finds the nodes that an earlier release took for a model which their cards only resemble."""

from typing import NamedTuple

from django.db.models import Count, QuerySet

from catalogue.models import GpuModel
from catalogue.products import known_models
from scheduling.inventory.identifying import is_merged
from scheduling.models import Lifecycle, Node


class Merged(NamedTuple):
    sold_as: GpuModel
    product: str
    memory_mib: int
    nodes: int


def installed_nodes() -> QuerySet[Node]:
    nodes = Node.objects.filter(missing=False).exclude(lifecycle=Lifecycle.RETIRED)
    return nodes.exclude(pool__lifecycle=Lifecycle.RETIRED).defer("details")


def merged_products() -> list[Merged]:
    reported = installed_nodes().exclude(product="").exclude(gpu_model=None).order_by("product")
    rows = reported.values_list("gpu_model", "gpu_model__name", "product", "gpu_memory_mib").annotate(
        Count("pk")
    )
    odd = [row for row in rows if row[1] != row[2]]
    if not odd:
        return []
    known, models = known_models(), GpuModel.objects.in_bulk()
    return [
        Merged(models[pk], product, memory_mib, nodes)
        for pk, name, product, memory_mib, nodes in odd
        if is_merged(known, name, product, memory_mib)
    ]
