"""Says how long a run waited for its place."""

from datetime import datetime

from django.db.models import Case, F, OuterRef, Subquery, When
from django.db.models.functions import Coalesce

from scheduling.models import OrderEvent, State

# Of a placement that is annotated with `queued_at`: what `wait_of` takes.
WAIT_FIELDS = ("placed_at", "queued_at", "order__eligible_at", "order__reservation__starts_at")


def queued_at() -> Case:
    """When a run joined the queue. An order knows only its last time, and its history has the earlier ones."""
    joined = OrderEvent.objects.filter(
        order=OuterRef("order"), to_state=State.QUEUED, at__lte=OuterRef("placed_at")
    )
    latest = joined.exclude(from_state="").order_by("-pk").values("at")[:1]
    return Case(
        When(order__queued_at__lte=F("placed_at"), then="order__queued_at"),
        default=Coalesce(Subquery(latest), "order__created_at"),
    )


def wait_of(placed_at: datetime, *ready_at: datetime | None) -> int:
    """In seconds. Time that an order was deferred, or ahead of its reservation, is no wait."""
    since = max((moment for moment in ready_at if moment and moment <= placed_at), default=placed_at)
    return round((placed_at - since).total_seconds())
