"""Adds an order's names to the reason that a pool, or every pool, cannot take it. The engine knows only ids."""

from collections.abc import Collection, Mapping
from typing import Any

from scheduling.limits.residency import tenant_bounds
from scheduling.models import Order, Pool
from scheduling.orders.architecture import USUAL, stated_architecture


def named(reason: Mapping[str, Any], order: Order, pools: Collection[Pool]) -> dict[str, Any]:
    """`pools` are those that the reason is about."""
    if reason["code"] != "no_capable_pool":
        return dict(reason)
    tags = {*tenant_bounds(order.project.organisation, order.project).tags, *order.service.required_tags}
    names = {
        "site": order.site and order.site.name,
        "gpus": f"{order.models_text} GPUs"
        if order.model_names
        else f"GPUs that {order.service.name} runs on",
        "workload": f"{order.service.workload} work",
        "service": order.service.name,
        "tags": ", ".join(sorted(tags)),
        "mounts": ", ".join(sorted(order.mounts.values())),
        "profile": order.mig_profile,
        "cuda": order.cuda_version and f"CUDA {order.cuda_version}",
        "architecture": stated_architecture(order) or USUAL,
    }
    return {**reason, "lacks": _lacking(reason["lacks"], order, pools), "names": names}


def _lacking(lacks: str, order: Order, pools: Collection[Pool]) -> str:
    """The engine is given only the sites and pools that are left, and cannot tell what ruled out the rest."""
    if lacks not in ("pool", "site", "model", "nodes"):
        return lacks
    left = [pool for pool in pools if order.site_id in (None, pool.site_id)]
    if not left:
        return "named_site" if order.site_id else "nodes"
    if lacks == "nodes":
        return lacks
    left = [pool for pool in left if order.pinned_pool_id in (None, pool.pk)]
    if not left:
        return "attachments"
    if not any(pool.mounts.keys() >= set(order.mounts.values()) for pool in left):
        return "mounts"
    if not order.gpus or (lacks == "pool" and not order.pinned_pool_id and not order.mounts):
        return "price"
    if order.pinned_pool_id:
        return "model_with_attachments"
    return "model_with_mounts" if order.mounts else "model_at_site" if order.site_id else "model"
