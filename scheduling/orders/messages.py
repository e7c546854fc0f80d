"""Notifies an order's owner of changes to its state, and of what it leaves behind."""

from collections.abc import Iterable

from django.utils import timezone

from accounts.audit import Actor
from accounts.notifications import notify
from billing.models import BillingSettings
from billing.pricebook import PriceBook
from catalogue.models import Kind
from catalogue.money import money_text
from scheduling.limits.consumption import run_consumption
from scheduling.models import RETENTION_DAYS, Order, State
from scheduling.wording import sentence

RETAINED = (
    f"It can be restored for {RETENTION_DAYS} days, and costs nothing meanwhile. Then its data is removed."
)


def home_left_by(order: Order) -> str:
    """What to say of a notebook that ends. Empty if it has no home."""
    if not order.has_home:
        return ""
    home = order.children.live().filter(kind=Kind.VOLUME).first()
    if home is None:
        return ""
    price = home.placement and PriceBook(timezone.now()).hourly_price(run_consumption(home.placement))
    cost = (
        f"goes on being charged, at {money_text(price)} {BillingSettings.current().currency} an hour,"
        if price
        else "goes on counting as storage"
    )
    return f"Its home of {home.storage_gib:,} GiB is kept, and {cost} until you delete volume {home.pk}."


def tell_volume_owner(volume: Order, actor: Actor, done: str) -> None:
    """When someone else has deleted or purged it."""
    if actor != volume.created_by:
        body = RETAINED if done == "deleted" else "Its data is gone for good."
        subject = f"The volume {volume} was {done} by {actor}"
        notify([volume.created_by], topic="ended", subject=subject, body=body, link=volume.get_absolute_url())


def tell_of_closed_storage(resources: Iterable[Order], why: str, key: str = "") -> None:
    """For the volumes and networks of equipment that takes no work, now or in a window."""
    for resource in resources:
        if resource.is_live:
            kept = " Its data stays as it is." if resource.kind == Kind.VOLUME else ""
            notify(
                [resource.created_by],
                topic="maintenance",
                subject=f"Work that uses the {resource.kind} {resource} will have to wait",
                body=f"{why} Such work can run nowhere else, so none starts meanwhile.{kept}",
                link=resource.get_absolute_url(),
                key=key and f"{key}:{resource.pk}",
            )


def tell_owner(order: Order, topic: str) -> None:
    """Says that an order has started, ended or been preempted. A sweep sends one message of each.

    So does a chain, which tells of its own end.
    """
    if order.parent_id or (order.chain_id and topic == "ended"):
        return
    what = {"started": "has started", "preempted": "was preempted"}.get(
        topic, f"has {State(order.state).label.lower()}"
    )
    subject, key = f"{order} {what}", ""
    if order.chain_id:
        subject, key = f"{subject}, the first of its chain", f"chain:{order.chain_id}:{topic}"
    elif order.sweep:
        key = f"sweep:{order.sweep}:{topic}"
        if topic != "ended":
            subject += ", the first of its sweep"
        elif Order.objects.live().filter(sweep=order.sweep).exists():
            return
        else:
            subject = f"The sweep of {order} has ended"
    body = sentence(order.reason) if order.reason else ""
    if topic == "ended":
        is_retained = order.purge_at and order.state != State.FAILED
        body = f"{body} {RETAINED if is_retained else home_left_by(order)}".strip()
    notify(
        [order.created_by], topic=topic, subject=subject, body=body, link=order.get_absolute_url(), key=key
    )
