"""Template filters for an order's size, icon and reason."""

from typing import Any

from django import template
from django.urls import reverse

from catalogue.models import Kind
from common.errors import Refusal
from common.times import duration_text
from portal.web.tags.berth import duration, gib, gpus
from scheduling import wording
from scheduling.limits.quotas import quota_named
from scheduling.models import RETENTION_DAYS, Order, State

register = template.Library()

TIMES = "\N{MULTIPLICATION SIGN}"
ICONS: dict[str, str] = {
    Kind.JOB: "terminal-2",
    Kind.NOTEBOOK: "notebook",
    Kind.INFERENCE: "bolt",
    Kind.CONTAINER: "box",
    Kind.WORKSPACE: "stack-2",
    Kind.VM: "device-desktop",
    Kind.MACHINE: "server",
    Kind.VOLUME: "database",
    Kind.NETWORK: "network",
}
VOLUME_STATES: dict[str, str] = {
    State.RUNNING: "ready",
    State.STOPPING: "deleting",
    State.CANCELLED: "deleted",
}


@register.filter
def shown_state(order: Order) -> str:
    """A volume does not run."""
    return VOLUME_STATES.get(order.state, order.state) if order.kind == Kind.VOLUME else order.state


@register.simple_tag
def retention_days() -> int:
    return RETENTION_DAYS


@register.filter
def sentence(reason: dict[str, Any] | None) -> str:
    return wording.sentence(reason) if reason else ""


@register.inclusion_tag("orders/ask_for_more.html")
def ask_for_more(project: str, obstacle: Refusal | dict[str, Any] | None) -> dict[str, str]:
    """If a refusal or a reason is about a quota, the link to ask for that very one."""
    reason = {"code": obstacle.code, **obstacle.details} if isinstance(obstacle, Refusal) else obstacle
    if not reason or reason["code"] != "quota" or "scope" not in reason:
        return {}
    which = obstacle.details if isinstance(obstacle, Refusal) else quota_named(reason)
    query = {
        name: which[name]
        for name in ("scope", "gpu_model", "resource", "parent", "per_user")
        if which.get(name)
    }
    return {"url": reverse("quota-request-new", query={"project": project, **query})}


@register.filter
def exact_duration(seconds: int) -> str:
    return duration_text(seconds)


@register.filter
def limit_note(order: Order, runs: int) -> str:
    limit = duration(order.time_limit_s)
    if runs > 1:
        return (
            f"In {runs:,} runs, each of up to {limit}"
            if order.time_limit_s
            else f"In {runs:,} runs, with no limit"
        )
    return f"Limit: {limit}" if order.time_limit_s else "No limit"


@register.filter
def kind_icon(kind: str) -> str:
    return ICONS[kind]


@register.filter
def size(order: Order) -> str:
    if order.kind == Kind.VOLUME:
        return f"{order.storage_gib:,} GiB"
    if order.kind == Kind.NETWORK:
        return "Network"
    model = (order.placement and order.placement.gpu_model) or order.models_text or "GPU"
    if order.mig_profile:
        replica = f"{order.mig_profile} of {model}"
    elif order.gpus:
        replica = f"{gpus(order.gpus)} {model}"
    else:
        replica = f"{gpus(order.cpus)} CPUs, {gib(order.memory_mib)}"
    return f"{order.replicas} {TIMES} {replica}" if order.replicas > 1 else replica
