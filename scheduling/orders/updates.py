"""Rolling updates. A service keeps its placement, so a new revision never queues behind other work."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction

from accounts.audit import Actor, audit_record, audit_state
from catalogue.models import Kind
from common.errors import Refusal
from common.waking import wake
from scheduling.limits.resources import lock_orders_of
from scheduling.models import Order, Revision, State
from scheduling.orders.actions import require_right
from scheduling.orders.architecture import require_suitable_nodes
from scheduling.orders.contents import check_program
from scheduling.orders.gpu_vendor import require_same_vendor
from scheduling.orders.surges import surge_begin, surge_has_failed
from scheduling.orders.transitions import locked, order_note, wrong_state


def variables_differing(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    return sorted({name for name, _ in one.items() ^ other.items()})


@transaction.atomic
def order_update(
    *,
    actor: Actor,
    order: Order,
    image: str | None = None,
    command: list[str] | None = None,
    args: list[str] | None = None,
    env: dict[str, str] | None = None,
) -> Order:
    """What is None stays as it is. Repeating an update changes nothing, unless it failed to start."""
    require_right(actor, order)
    lock_orders_of(order.project.organisation_id)
    order = locked(order.pk)
    if order.kind != Kind.INFERENCE or order.parent_id:
        raise Refusal("not_available", "Only an inference service can be updated in place.", status=409)
    if order.state not in (State.QUEUED, State.STARTING, State.RUNNING):
        raise wrong_state(order, "be updated")
    current: dict[str, Any] = {
        "image": order.image,
        "command": order.command,
        "args": order.args,
        "env": order.env,
    }
    given = {"image": image, "command": command, "args": args, "env": env}
    wanted = current | {name: value for name, value in given.items() if value is not None}
    if wanted == current and not surge_has_failed(order):
        return order
    before = audit_state(order)
    Revision.objects.create(order=order, number=order.revision, **current)
    for name, value in wanted.items():
        setattr(order, name, value)
    order.revision += 1
    check_program(order)
    if order.image != current["image"]:
        require_same_vendor(order, current["image"])
        require_suitable_nodes(order)
    order.save()
    order.children.live().update(revision=order.revision, **wanted)
    variables = variables_differing(current["env"], order.env)
    news = {"revision": order.revision, "image": order.image, "variables": variables}
    order_note(order, {"code": "updated", **news}, actor=actor)
    surge_begin(order)
    audit_record(actor=actor, action="update", target=order, before=before)
    if order.placement:
        wake("scheduling.tasks.pool", order.placement.pool_id)
    return order


def order_rollback(*, actor: Actor, order: Order, revision: int | None = None) -> Order:
    """Rolls forward to what an earlier revision ran: by default, the one before this."""
    require_right(actor, order)
    earlier = (order.revisions.filter(number=revision) if revision else order.revisions.all()).first()
    if earlier is None:
        raise Refusal("no_revision", "There is no such earlier revision.", field="revision", status=409)
    return order_update(
        actor=actor,
        order=order,
        image=earlier.image,
        command=earlier.command,
        args=earlier.args,
        env=earlier.env,
    )
