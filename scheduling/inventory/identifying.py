"""Gives a node its GPU model, and keeps an older installation's nodes on theirs until `berth split_gpu_models`."""

from functools import cache
from typing import Any

from django.db.models import Count

from accounts.audit import SYSTEM
from catalogue.hardware import KnownModels, ModelSpec, built_in_models, words_of
from catalogue.models import GpuModel
from catalogue.products import gpu_model_for, known_models
from catalogue.saving import save_audited
from catalogue.vendors import ANY_VENDOR, USUAL_VENDOR
from scheduling.models import Node, Order, Policy, Pool
from scheduling.models.supply import NodeGroup

MAX_MEMORY_MIB = 2**30


def is_merged(known: KnownModels, model: str, product: str, memory_mib: int) -> bool:
    """Whether cards that are sold as that model only resemble it, as an H100 PCIe does the H100."""
    sold_as, real = built_in_models().get(model), known.identify(product, memory_mib)
    if sold_as is None or not sold_as.words_matched(product):
        return False
    return real is None or (real.name != model and not _is_claimed(real, product))


def _is_claimed(spec: ModelSpec, product: str) -> bool:
    """The operator has said which model it is."""
    return product in built_in_models() or words_of(product) in map(words_of, spec.products)


def _model_names() -> dict[int | None, str]:
    return dict(GpuModel.objects.values_list("pk", "name"))


class NodeModels:
    """For one batch of a pool's reports."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._known = cache(known_models)
        self._names = cache(_model_names)
        self._for_new_node = cache(self._model_for_new_node)

    def values(self, node: Node, product: str, memory_mib: int, vendor: str) -> dict[str, Any]:
        product, memory_mib = product[:253], min(memory_mib, MAX_MEMORY_MIB)
        if product == node.product:
            memory_mib = memory_mib or node.gpu_memory_mib  # a partitioned card does not say
        spec = self._known().identify(product, memory_mib)
        is_right = bool(node.product and spec and spec.name == self._names().get(node.gpu_model_id))
        # A node that was stored before Berth recorded products has none.
        is_kept = is_right or (
            node.product in ("", product) and self._resembles(node.gpu_model_id, product, memory_mib)
        )
        model = node.gpu_model_id if is_kept else self._for_new_node(product, memory_mib, vendor)
        return {"gpu_model_id": model, "product": product, "gpu_memory_mib": memory_mib}

    def _resembles(self, model: int | None, product: str, memory_mib: int) -> bool:
        return bool(model) and is_merged(self._known(), self._names().get(model, ""), product, memory_mib)

    def _model_for_new_node(self, product: str, memory_mib: int, vendor: str) -> int:
        """It joins its like, so that they all change model together."""
        alike = Node.objects.filter(pool=self._pool, product=product, missing=False).order_by()
        described = NodeGroup.objects.filter(pool=self._pool).values_list("gpu_model", flat=True)
        for kept in (*alike.values_list("gpu_model", flat=True).distinct(), *described):
            if self._resembles(kept, product, memory_mib):
                return kept
        model = gpu_model_for(product, memory_mib, vendor)
        if model.vendor == USUAL_VENDOR and not Node.objects.filter(gpu_model__vendor=USUAL_VENDOR).exists():
            _keep_default_vendor()
        return model.pk


def _keep_default_vendor() -> None:
    """Orders that name no vendor have run on another's cards so far, and must not move to the first new ones."""
    others = Order.objects.exclude(gpu_vendor__in=("", ANY_VENDOR, USUAL_VENDOR))
    counted = others.values("gpu_vendor").annotate(orders=Count("pk")).order_by("-orders").first()
    if counted and not (policy := Policy.current()).default_gpu_vendor:
        policy.default_gpu_vendor = counted["gpu_vendor"]
        save_audited(policy, SYSTEM)
