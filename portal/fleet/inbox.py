"""Words and links each row of the operators' inbox. `scheduling.operations.inbox` finds the rows."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from django.urls import reverse
from django.utils import timezone

from billing.models import BillingSettings, Commitment, CommitmentState
from catalogue.models import GpuModel
from catalogue.money import money_text
from common.times import time_text
from portal.web.tags.orders import sentence, size
from scheduling.inventory.merged import Merged
from scheduling.models import Device, Lifecycle, Node, Order, Placement, Pool, QuotaRequest, Reservation
from scheduling.operations.equipment import DRAIN, MAINTAIN, RELEASE, RETIRE, Operation
from scheduling.operations.inbox import inbox_rows


class Item(NamedTuple):
    id: int | None
    title: str
    detail: str
    url: str
    since: datetime | None = None
    remedy: tuple[str, str] | None = None  # a label, and the page that does it


class Section(NamedTuple):
    kind: str
    group: str
    title: str
    items: list[Item]
    has_more: bool


def _remedy(operation: Operation, **target: int | str) -> tuple[str, str]:
    url = reverse("fleet-operate", query={"operation": operation.code, **target})
    return operation.name.capitalize(), url


def _on_node(pk: int, title: str, detail: str, operation: Operation | None) -> Item:
    remedy = _remedy(operation, node=pk) if operation else None
    return Item(pk, title, detail, reverse("fleet-node", args=[pk]), remedy=remedy)


def _scheduler(last_cycle: datetime | None) -> Item:
    detail = "No order starts or ends until a worker and beat run. The command berth serve starts both."
    return Item(None, "No scheduling cycle has run lately", detail, reverse("queue"), last_cycle)


def _pool(pool: Pool) -> Item:
    return Item(pool.pk, f"{pool} does not answer", pool.fault, reverse("fleet-pool", args=[pool.slug]))


def _node(node: Node) -> Item:
    if node.quarantined:
        return _on_node(node.pk, f"{node} is quarantined", "It kept failing work.", RELEASE)
    return _on_node(node.pk, f"{node} is unhealthy", node.health_reason, RETIRE if node.missing else MAINTAIN)


def _card(card: Device) -> Item:
    drain = DRAIN if card.node.lifecycle == Lifecycle.ACTIVE else None
    return _on_node(card.node_id, f"{card} is unhealthy", card.health_reason, drain)._replace(id=card.pk)


def _teardown(run: Placement) -> Item:
    title = f"{run.order} cannot be removed from {run.pool}, and keeps its cards"
    return Item(run.order_id, title, run.teardown_error, run.order.get_absolute_url(), run.ended_at)


def _machine(row: Any) -> Item:
    return Item(row.node, f"{row.node__name} failed cleaning", row.fault, reverse("hosts"), row.step_since)


def _agent(host: Any) -> Item:
    return Item(host.pk, f"{host.name} cannot run work", host.agent__problem, reverse("hosts"))


def _telemetry(source: Any) -> Item:
    url = reverse("admin:scheduling_telemetrysource_change", args=[source.pk])
    return Item(source.pk, f"The GPU metrics of {source.pool__slug} cannot be read", source.fault, url)


def _autoscaling(row: Any) -> Item:
    return Item(row.group__pool, f"{row.group__pool__slug} cannot scale", row.fault, reverse("supply"))


def _terms(row: Reservation) -> str:
    window = f"from {time_text(row.starts_at)} to {time_text(row.ends_at)}"
    return f"{row.gpus} {row.gpu_model} at {row.site.name} for {row.project}, {window}"


def _short_reservation(row: Reservation) -> Item:
    return Item(row.pk, f"{row} lacks a working card", _terms(row), row.get_absolute_url(), row.short_since)


def _order(order: Order) -> Item:
    who = f"for {order.project} by {order.created_by or 'a former user'}"
    detail = f"{order.service.name}, {size(order)}, {who}"
    return Item(order.pk, str(order), detail, order.get_absolute_url(), order.created_at)


def _sweep(row: tuple[Any, ...]) -> Item:
    sweep, owner, project, jobs, since = row
    url = reverse("orders", query={"sweep": str(sweep)})
    return Item(None, f"A sweep of {jobs:,} jobs", f"For {owner}/{project}", url, since, ("Review", url))


def _reservation(row: Reservation) -> Item:
    repeated = f", repeated {row.series.get_repeat_display().lower()}" if row.series else ""
    return Item(row.pk, str(row), _terms(row) + repeated, row.get_absolute_url(), row.created_at)


def _commitment(row: Commitment) -> Item:
    starts_on, ends_on = map(timezone.localdate, (row.starts_at, row.ends_at))
    term = f"from {starts_on} to {ends_on}, at {money_text(row.rate)} a GPU-hour"
    title = f"{row.gpus} {row.gpu_model} at {row.site.name} for {row.owner}"
    since = row.created_at if row.state == CommitmentState.REQUESTED else None
    return Item(row.pk, title, f"{row}, {term}", row.get_absolute_url(), since)


def _quota_request(request: QuotaRequest) -> Item:
    url = request.get_absolute_url()
    return Item(request.pk, str(request), request.reason, url, request.created_at, ("Review", url))


def _drained_pool(pool: Pool) -> Item:
    url, remedy = reverse("fleet-pool", args=[pool.slug]), _remedy(MAINTAIN, pool=pool.slug)
    detail = "No work runs there. Volumes and networks may remain."
    return Item(pool.pk, f"The pool {pool} has drained", detail, url, remedy=remedy)


def _drained_node(node: Node) -> Item:
    return _on_node(node.pk, f"{node.name} has drained", "No work runs there. Volumes may remain.", MAINTAIN)


def _unpriced(model: GpuModel) -> Item:
    url = reverse("admin:catalogue_price_add", query={"gpu_model": model.pk, "plan": "on-demand"})
    detail = "Nobody can order it on demand."
    return Item(model.pk, f"{model} has no price", detail, url, remedy=("Set a price", url))


def _merged(found: Merged) -> Item:
    model = found.sold_as
    url = reverse("admin:scheduling_node_changelist", query={"gpu_model__id__exact": model.pk})
    detail = f"On {found.nodes:,} node{'s' * (found.nodes > 1)}. Run: berth split_gpu_models --dry-run"
    return Item(model.pk, f"{found.product} is sold as {model}", detail, url)


def _overdue(order: Order) -> Item:
    title = f"{order} of {order.project}"
    return Item(order.pk, title, sentence(order.reason), order.get_absolute_url(), order.queued_at)


WORDING: dict[str, tuple[str, Callable[[Any], Item]]] = {
    "scheduler": ("Scheduler", _scheduler),
    "pool": ("Pools", _pool),
    "node": ("Nodes", _node),
    "device": ("Cards", _card),
    "teardown": ("Failed teardowns", _teardown),
    "machine": ("Machines", _machine),
    "agent": ("Agents", _agent),
    "telemetry": ("Telemetry", _telemetry),
    "autoscaling": ("Autoscaling", _autoscaling),
    "short_reservation": ("Reservations", _short_reservation),
    "accounting": ("Accounting", lambda problem: Item(None, problem, "", reverse("finance"))),
    "order": ("Orders", _order),
    "sweep": ("Sweeps", _sweep),
    "reservation": ("Reservations", _reservation),
    "commitment": ("Commitments", _commitment),
    "quota_request": ("Quota requests", _quota_request),
    "drained_pool": ("Drained pools", _drained_pool),
    "drained_node": ("Drained nodes", _drained_node),
    "unpriced_model": ("Models without a price", _unpriced),
    "merged_model": ("Cards that are sold as another model", _merged),
    "overdue_order": ("Waiting past the maximum wait", _overdue),
    "ending_commitment": ("Commitments that end soon", _commitment),
}


def inbox_sections() -> list[Section]:
    sections = []
    for kind, group, rows, has_more in inbox_rows():
        title, worded = WORDING[kind]
        zone = BillingSettings.current().zone if worded is _commitment else timezone.get_current_timezone()
        with timezone.override(zone):
            sections.append(Section(kind, group, title, list(map(worded, rows)), has_more))
    return sections
