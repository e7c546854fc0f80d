"""Takes a customer's order or sweep, from pages, REST and commands alike."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.idempotency import key_reused, require_usable_key
from accounts.models import User
from accounts.notifications import admins_of, notify, operators
from catalogue.models import Kind
from common.compiled import compiled
from common.errors import Refusal, invalid
from common.locking import lock
from scheduling.digests import order_digests
from scheduling.limits.resources import require_room
from scheduling.models import Order, State
from scheduling.models.shared import as_stored, overlaid, values_share
from scheduling.orders.admission import order_admit
from scheduling.orders.contents import check_variant
from scheduling.orders.creating import orders_create
from scheduling.orders.drafting import Draft, command_of, draft_of
from scheduling.orders.files import snapshots_keep
from scheduling.orders.gpu_vendor import require_sweeps_vendor
from scheduling.orders.offerings import Offerings
from scheduling.orders.prerequisites import require_few_dependencies
from scheduling.orders.request import OrderRequest
from scheduling.orders.transitions import locked

MAX_VARIANTS = 1000
VARIED = ("name", "image", "command", "args", "env")


def order_submit(*, user: User, request: OrderRequest, idempotency_key: str = "") -> Order:
    """Repeating a key returns the order that it made."""
    return _submit(user, request, None, idempotency_key)[0]


def sweep_submit(
    *, user: User, request: OrderRequest, variants: Sequence[Mapping[str, Any]], idempotency_key: str = ""
) -> list[Order]:
    """A job for each variant, all or none. A variant's `env` adds to the request's; its other fields replace."""
    return _submit(user, request, variants, idempotency_key)


def _submit(
    user: User, request: OrderRequest, variants: Sequence[Mapping[str, Any]] | None, key: str
) -> list[Order]:
    require_usable_key(key)
    digests = order_digests(request, variants)
    if earlier := _made_with(user, key, digests):
        return earlier
    offerings = Offerings(timezone.now())
    draft = draft_of(user, request, inventory=offerings)
    order_admit(draft.order, offerings)
    orders = [draft.order] if variants is None else variants_of(draft.order, request, variants)
    orders[0].idempotency_key, orders[0].request_digest = key, digests[0]
    with transaction.atomic():
        if key:
            lock(f"order with key {key} of user {user.pk}")
        if earlier := _made_with(user, key, digests):
            return earlier
        require_room(orders)
        _save(user, draft, orders)
    return orders


@compiled
def _ids_made_with(user_id: int, key: str) -> QuerySet[Order, int]:
    used = Order.objects.filter(created_by=user_id, idempotency_key=key).exclude(idempotency_key="")
    return used.order_by().values_list("pk", flat=True)


def _made_with(user: User, key: str, digests: Sequence[str]) -> list[Order]:
    if not (used := key and _ids_made_with(user.pk, key)):
        return []
    orders = Order.objects.for_user(user).filter(created_by=user)
    first = orders.filter(pk__in=used).first()
    if first is None or first.request_digest not in digests:
        raise key_reused()
    return list(orders.filter(sweep=first.sweep).order_by("pk")) if first.sweep else [first]


def variants_of(base: Order, request: OrderRequest, variants: Sequence[Mapping[str, Any]]) -> list[Order]:
    if not 1 <= len(variants) <= MAX_VARIANTS:
        raise invalid("variants", f"A sweep has from 1 to {MAX_VARIANTS:,} variants.")
    if base.kind != Kind.JOB:
        raise invalid("variants", "Only a training job can be swept.")
    require_few_dependencies(len(variants) * len(base.after))
    orders, base = [], copy(base)
    base.sweep = uuid.uuid4()
    values_share(base)
    for number, variant in enumerate(variants, 1):
        if unknown := variant.keys() - set(VARIED):
            raise invalid(
                "variants", f"Variant {number}: {min(unknown)} cannot vary; {', '.join(VARIED)} can."
            )
        order = copy(base)
        order.name = variant.get("name") or f"{base.name[:90] or 'variant'}-{number}"
        order.image = variant.get("image") or base.image
        order.args = variant.get("args") or as_stored(base, "args")
        if variant.get("command") or (variant.get("args") and not request.command):
            order.command = command_of(base.service, variant.get("command") or [], order.args)
        order.env = overlaid(as_stored(base, "env"), variant.get("env", {}))
        try:
            check_variant(order, variant)
            if order.image != base.image:
                require_sweeps_vendor(order, request.gpu_vendor or "")
        except Refusal as refusal:
            message = f"Variant {number}, {refusal.field}: {refusal.message}"
            raise Refusal(refusal.code, message, field="variants") from None
        orders.append(order)
    return orders


def _save(user: User, draft: Draft, orders: list[Order]) -> None:
    require_attachable(attachment.resource_id for attachment in draft.attachments)
    orders_create(orders, draft.attachments, actor=user)
    for snapshot in snapshots_keep(orders[0]):
        snapshot.orders.add(*orders)
    approvers_tell(user, orders)


def require_attachable(resource_ids: Iterable[int]) -> None:
    # Cancelling takes the same lock, so a volume cannot go while it is being attached.
    for resource in map(locked, resource_ids):
        if resource.state not in (State.STARTING, State.RUNNING):
            raise Refusal("wrong_state", f"{resource} has just been cancelled.", status=409)


def approvers_tell(user: User, orders: Sequence[Order]) -> None:
    """Once, for orders that were placed together."""
    if first := next((order for order in orders if order.state == State.AWAITING_APPROVAL), None):
        approvers, what = {*operators(), *admins_of(first.project)} - {user}, first.chain or first
        subject = f"{what} of {first.project} needs approval"
        notify(approvers, topic="approval", subject=subject, link=what.get_absolute_url())
