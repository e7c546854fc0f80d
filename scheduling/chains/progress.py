"""How far a chain's steps have got."""

from dataclasses import dataclass
from datetime import datetime

from billing.metering import order_costs
from scheduling.models import Chain, Order, State
from scheduling.orders.snapshot import NOT_FOR_THE_ENGINE

# A sweep shows the first of these that one of its jobs has.
TELLING_FIRST = (
    *(State.FAILED, State.EXPIRED, State.REJECTED, State.RUNNING, State.STARTING, State.STOPPING),
    *(State.AWAITING_APPROVAL, State.QUEUED, State.CANCELLED, State.SUCCEEDED),
)


@dataclass(frozen=True)
class StepProgress:
    name: str
    after: list[str]
    orders: list[Order]  # its latest: one, or one for each variant

    @property
    def telling(self) -> Order:
        """The order whose state is the step's."""
        return min(self.orders, key=lambda order: TELLING_FIRST.index(order.state))

    @property
    def started_at(self) -> datetime | None:
        return min(filter(None, (order.started_at for order in self.orders)), default=None)

    @property
    def ended_at(self) -> datetime | None:
        ends = [order.ended_at for order in self.orders]
        return max(filter(None, ends)) if all(ends) else None


def failed_step(steps: list[StepProgress]) -> StepProgress | None:
    """The first that failed, or that could not run for a cause outside the chain. None if it was only cancelled."""
    own = {key for step in steps for order in step.orders for key in (order.pk, str(order.sweep))}

    def has_failed(order: Order) -> bool:
        if order.state == State.CANCELLED and order.reason and order.reason["code"] == "dependency":
            return order.reason.get("failed") not in own
        return order.state in (State.FAILED, State.EXPIRED, State.REJECTED)

    return next((step for step in steps if any(map(has_failed, step.orders))), None)


def steps_progress(chain: Chain) -> list[StepProgress]:
    ids = [pk for step in chain.steps for pk in step["orders"]]
    orders = Order.objects.defer(*NOT_FOR_THE_ENGINE, "explanation").in_bulk(ids)
    return [
        StepProgress(step["name"], step["after"], [orders[pk] for pk in step["orders"]])
        for step in chain.steps
    ]


def chain_costs(chain: Chain) -> dict[int, int]:
    """Of each order that has run, in every attempt."""
    return order_costs(list(chain.orders.exclude(started_at=None).values_list("pk", flat=True)))
