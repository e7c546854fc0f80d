"""Keeps a suspended organisation from taking on anything new."""

from typing import Any

from accounts.models import Organisation
from catalogue.models import Kind
from common.errors import Refusal
from scheduling.models import Order
from scheduling.wording import sentence


def suspension_reason(organisation: Organisation) -> dict[str, Any] | None:
    return {"code": "suspended", "why": organisation.suspension_reason} if organisation.is_suspended else None


def order_suspension(order: Order) -> dict[str, Any] | None:
    """A deleted volume may still be restored, or its data would be lost to the suspension."""
    is_restored = order.kind == Kind.VOLUME and order.started_at
    return None if is_restored else suspension_reason(order.project.organisation)


def require_unsuspended(subject: Organisation | Order) -> None:
    if reason := order_suspension(subject) if isinstance(subject, Order) else suspension_reason(subject):
        raise Refusal("suspended", sentence(reason), status=403)
