"""Cancels chains, and ends those whose orders have all ended."""

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from accounts.audit import Actor, audit_record
from accounts.events import Event, publish
from accounts.models import Action, User
from accounts.notifications import notify
from billing.ledger import LEDGER
from common.errors import Refusal, forbidden
from common.locking import CAPACITY, lock
from scheduling.chains.progress import failed_step, steps_progress
from scheduling.models import PLACED, Chain, ChainState, Dependency, Order, State
from scheduling.orders.actions import order_end
from scheduling.orders.transitions import locked_orders, orders_move
from scheduling.wording import sentence


def require_right(actor: Actor, chain: Chain) -> None:
    if (
        isinstance(actor, User)
        and not Chain.objects.for_user(actor, Action.ORDER).filter(pk=chain.pk).exists()
    ):
        raise forbidden("Your role in this project does not allow that.")


def locked_chain(chain_id: int) -> Chain:
    lock(LEDGER)  # whatever changes a chain may end an order
    return Chain.objects.select_for_update(no_key=True).get(pk=chain_id)


@transaction.atomic
def chain_cancel(*, actor: Actor, chain: Chain) -> Chain:
    """It stays active until the steps that run have stopped."""
    require_right(actor, chain)
    lock(CAPACITY)  # a cycle locks many waiting orders too, and in another order
    chain = locked_chain(chain.pk)
    if chain.state == ChainState.CANCELLED:
        return chain
    if not chain.is_live:
        raise Refusal("wrong_state", f"This chain cannot be cancelled: it has {chain.state}.", status=409)
    live = [order for order in locked_orders(chain.orders.live().values("pk")).values() if order.is_live]
    reason = {"code": "cancelled"}
    orders_move(
        [order for order in live if order.state not in PLACED], State.CANCELLED, actor=actor, reason=reason
    )
    for order in live:
        if order.state in PLACED:
            order_end(order=order, state=State.CANCELLED, reason=reason, actor=actor)
    Dependency.objects.filter(order__chain=chain).delete()
    audit_record(actor=actor, action="cancel", target=chain, details={"orders": len(live)})
    _end_if_over(chain)
    return chain


def chains_end() -> None:
    """A step of the cycle."""
    live = Order.objects.live().filter(chain=OuterRef("pk"))
    for pk in Chain.objects.filter(~Exists(live), state=ChainState.ACTIVE).values_list("pk", flat=True):
        with transaction.atomic():
            _end_if_over(locked_chain(pk))


def _end_if_over(chain: Chain) -> None:
    if not chain.is_live or chain.orders.live().exists():
        return
    steps = steps_progress(chain)
    failed = failed_step(steps)
    if all(step.telling.state == State.SUCCEEDED for step in steps):
        chain.state = ChainState.SUCCEEDED
    else:
        chain.state = ChainState.FAILED if failed else ChainState.CANCELLED
    chain.ended_at = timezone.now()
    chain.save(update_fields=["state", "ended_at"])
    chain_announce(chain, failed.name if failed else None)
    if chain.state != ChainState.CANCELLED:
        reason = failed and failed.telling.reason
        notify(
            {chain.created_by, chain.orders.latest("pk").created_by},
            topic="ended",
            subject=f"{chain} has failed at its step {failed.name}" if failed else f"{chain} has succeeded",
            body=f"{sentence(reason)} Its page can run it again from there." if reason else "",
            link=chain.get_absolute_url(),
        )


def chain_announce(chain: Chain, failed_step: str | None = None) -> None:
    data = {
        "id": chain.pk,
        "name": chain.name,
        "project": chain.project.path,
        "state": chain.state,
        "attempt": chain.attempt,
        "failed_step": failed_step,
        "path": chain.get_absolute_url(),
    }
    text = f"{chain} of {chain.project}: {chain.state}{f' at its step {failed_step}' if failed_step else ''}."
    publish([Event(f"chain.{chain.state}", chain.project.organisation_id, chain.project_id, text, data)])
