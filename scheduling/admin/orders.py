"""Admin pages on which an operator finds, approves, rejects and cancels orders, and reads their runs."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.html import format_html_join

from accounts.admin.base import NOTHING, ReadOnlyAdmin, badge, operator, row_action
from accounts.models import User
from common.related import with_related
from common.units import from_thousandths
from scheduling.admin.estate import pool_label
from scheduling.models import RETENTION_DAYS, Order, OrderEvent, Placement, State
from scheduling.orders.actions import order_approve, order_cancel, order_reject
from scheduling.orders.restoring import volume_purge, volume_restore
from scheduling.wording import sentence

RUN_TIMES = ("placed_at", "started_at", "ended_at", "released_at")
TONES: dict[str, str] = {
    State.AWAITING_APPROVAL: "purple",
    State.QUEUED: "yellow",
    State.STARTING: "blue",
    State.RUNNING: "green",
    State.STOPPING: "yellow",
    State.SUCCEEDED: "blue",
    State.FAILED: "red",
    State.REJECTED: "red",
}


def _newest_first(orders: QuerySet[Order]) -> QuerySet[Order]:
    """Work goes before the volume that it uses."""
    return orders.order_by("-pk")


class History(admin.TabularInline[OrderEvent, Order]):
    model = OrderEvent
    verbose_name_plural = "history"
    fields = readonly_fields = ("at", "to_state", "actor", "why")

    def get_queryset(self, request: HttpRequest) -> QuerySet[OrderEvent]:
        return with_related(super().get_queryset(request), "order")

    @admin.display(description="Reason")
    def why(self, event: OrderEvent) -> str:
        return sentence(event.reason) if event.reason else NOTHING


@admin.register(Order)
class OrderAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "status", "project", "gpu_count", "in_pool", "ordered"]
    list_filter = ["state", "kind", "plan", "placement__pool", "project__organisation"]
    search_fields = ["=id", "name", "created_by__username", "project__slug", "image"]
    actions = ["approve", "reject", "cancel", "restore", "purge"]
    inlines = [History]
    fieldsets = [
        (None, {"fields": ["status", "why", "project", "created_by", "created_at"]}),
        ("Request", {"fields": ["service", "plan", "site", "model_asked", "gpu_count", "replicas", "image"]}),
        ("Run", {"fields": ["in_pool", "assignments", "started_at", "ended_at", "exit_code", "preemptions"]}),
        ("Files", {"fields": ["upload", "inputs", "outputs", "results", "purge_at"]}),
    ]

    @admin.display(description="GPU model")
    def model_asked(self, order: Order) -> str:
        return order.models_text or "Any"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Order]:
        return with_related(
            Order.objects.for_user(operator(request)), "project__organisation", "placement__pool"
        )

    def get_list_select_related(self, request: HttpRequest) -> Any:
        return []  # joining before the page is cut would join every order

    def view_on_site(self, order: Order) -> str:
        return order.get_absolute_url()

    def offers(self, action: str, order: Order) -> bool:
        if action in ("restore", "purge"):
            return bool(order.restorable_until)
        return order.is_live if action == "cancel" else order.state == State.AWAITING_APPROVAL

    @admin.display(description="State", ordering="state")
    def status(self, order: Order) -> str:
        return badge(order.get_state_display(), TONES.get(order.state, "grey"))

    @admin.display(description="Reason")
    def why(self, order: Order) -> str:
        return sentence(order.reason) if order.reason else NOTHING

    @admin.display(description="GPUs")
    def gpu_count(self, order: Order) -> float:
        return from_thousandths(order.total_gpus)

    @admin.display(ordering="created_at")
    def ordered(self, order: Order) -> str:
        return date_format(timezone.localtime(order.created_at), "j M, H:i")

    @admin.display(description="Pool")
    def in_pool(self, order: Order) -> str:
        return pool_label(order.placement.pool) if order.placement else NOTHING

    @admin.display(description="Nodes and cards")
    def assignments(self, order: Order) -> str:
        replicas = order.placement.assignments if order.placement else ()
        return format_html_join(", ", "{} {}", ((one["node"], one["devices"]) for one in replicas)) or NOTHING

    @row_action("Approve", "approved", arranged=_newest_first)
    def approve(self, actor: User, order: Order) -> None:
        order_approve(actor=actor, order=order)

    @row_action("Reject", "rejected", "Their owners are told.", asks_why=True, arranged=_newest_first)
    def reject(self, actor: User, order: Order, note: str) -> None:
        order_reject(actor=actor, order=order, note=note)

    @row_action(
        "Cancel",
        "cancelled",
        f"Running work is stopped. A volume can be restored for {RETENTION_DAYS} days."
        " A notebook's home is kept, and goes on being charged.",
        arranged=_newest_first,
    )
    def cancel(self, actor: User, order: Order) -> None:
        order_cancel(actor=actor, order=order)

    @row_action("Restore", "restored", "These volumes are charged to their projects again.")
    def restore(self, actor: User, order: Order) -> None:
        volume_restore(actor=actor, order=order)

    @row_action(
        "Purge", "purged", "The data of these volumes is removed for good, and their owners are told."
    )
    def purge(self, actor: User, order: Order) -> None:
        volume_purge(actor=actor, order=order)


@admin.register(Placement)
class PlacementAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "in_pool", "plan", *RUN_TIMES]
    list_filter = ["pool", "plan", ("released_at", admin.EmptyFieldListFilter), "abandoned"]
    list_select_related = ["pool"]
    search_fields = ["=order__id"]
    ordering = ["-id"]
    fields = [
        "order",
        "in_pool",
        "plan",
        *RUN_TIMES,
        "assignments",
        "abandoned",
        "exit_code",
        "note",
        "teardown_error",
    ]

    @admin.display(description="Pool")
    def in_pool(self, placement: Placement) -> str:
        return pool_label(placement.pool)
