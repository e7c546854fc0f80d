"""From a chain's steps to unsaved orders. What many steps share is looked up once."""

import json
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from django.utils import timezone

from accounts.models import User
from billing.consumption import require_cost_tags
from catalogue.models import Kind
from common.errors import invalid
from scheduling import engine
from scheduling.chains.steps import Step, blamed_on, steps_of
from scheduling.inventory.snapshot import estate_snapshot
from scheduling.limits.consumption import allowed_seconds
from scheduling.models import Attachment, Deferral, Order
from scheduling.models.shared import overlaid, shared, values_share
from scheduling.orders.admission import order_admit
from scheduling.orders.contents import check_variant
from scheduling.orders.drafting import Draft, command_of, draft_of
from scheduling.orders.files import check_paths
from scheduling.orders.offerings import Offerings
from scheduling.orders.request import OrderRequest
from scheduling.orders.sizing import size_order
from scheduling.orders.submitting import variants_of

PROGRAM = ("name", "command", "args", "env", "outputs")
OF_EACH_STEP = ("time_limit_s", "cost_tags")


@dataclass
class StepDraft:
    step: Step
    likeness: str  # the same for steps that can run in the same places, at the same prices
    attachments: list[Attachment]
    orders: list[Order]  # one for each variant
    # For each path, a step and which of its orders.
    inputs: dict[str, tuple[str, int]] = field(default_factory=dict)

    @property
    def new_orders(self) -> list[Order]:
        """When a chain is run again, those that succeeded are kept."""
        return [order for order in self.orders if not order.ended_at]


def drafts_of(user: User, body: Mapping[str, Any]) -> list[StepDraft]:
    """Each comes after those that it follows."""
    steps = {step.name: step for step in steps_of(body)}
    bases: dict[str, Draft] = {}
    variables = None
    drafts = []
    for step in steps.values():
        with blamed_on(step):
            request, likeness = OrderRequest(**step.fields), _likeness(step)
            if likeness not in bases:
                bases[likeness] = _base(user, request)
            base = bases[likeness].order
            variables = variables or shared(body.get("env", {}), base.project_id)
            order, inputs = _order(base, request, variables, step.own.get("env", {})), _inputs(step, steps)
            check_paths([*order.inputs, *inputs], order.outputs, [*request.volumes, *request.mounts])
            orders = variants_of(order, request, step.variants) if step.variants is not None else [order]
            drafts.append(StepDraft(step, likeness, bases[likeness].attachments, orders, inputs))
    return drafts


def drafts_admit(drafts: list[StepDraft]) -> list[StepDraft]:
    """Gives those that have something to run, or refuses. Of alike steps, the longest stands for all."""
    to_run, offerings = _deferred(drafts), Offerings(timezone.now())
    estate = engine.State(estate_snapshot(offerings, to_run[0].new_orders[0].project))
    longest: dict[str, StepDraft] = {}
    for draft in to_run:
        rival = longest.get(draft.likeness, draft)
        longest[draft.likeness] = max(rival, draft, key=lambda each: allowed_seconds(each.new_orders[0]))
    for draft in longest.values():
        with blamed_on(draft.step):
            order_admit(draft.new_orders[0], offerings, estate)
    return to_run


def _deferred(drafts: list[StepDraft]) -> list[StepDraft]:
    """Of those that have something to run, each waits if it follows another."""
    to_run = {draft.step.name: draft for draft in drafts if draft.new_orders}
    for draft in to_run.values():
        for order in draft.new_orders if to_run.keys() & draft.step.after else ():
            order.deferred = Deferral.DEPENDENCY
    return list(to_run.values())


def _likeness(step: Step) -> str:
    """Its image decides its GPU vendor and architecture. Of the rest of its program, only which parts it has."""
    fields = {name: bool(value) if name in PROGRAM else value for name, value in step.fields.items()}
    fields |= dict.fromkeys(OF_EACH_STEP)
    return json.dumps([fields, bool(step.inputs)], sort_keys=True, default=float)


def _base(user: User, request: OrderRequest) -> Draft:
    draft = draft_of(user, request, is_step=True)
    if draft.order.kind != Kind.JOB:
        raise invalid("service", f"A step is a job, and {draft.order.service.name} is not for jobs.")
    return draft


def _order(base: Order, request: OrderRequest, variables: Any, own: Mapping[str, str]) -> Order:
    """It has the chain's `variables`, and its step's `own` on top."""
    order = copy(base)
    order.name, order.image = request.name, request.image or base.service.image
    order.command = command_of(base.service, request.command, request.args)
    order.args, order.outputs = request.args, list(dict.fromkeys(request.outputs))
    order.env, order.cost_tags = overlaid(variables, own), request.cost_tags
    require_cost_tags(order.cost_tags)
    if request.time_limit_s != base.time_limit_s:
        size_order(order, request, is_step=True)
    check_variant(order, {"command": order.command, "args": order.args, "env": own})
    values_share(order)
    return order


def _inputs(step: Step, steps: Mapping[str, Step]) -> dict[str, tuple[str, int]]:
    """A sweep's results go into numbered folders."""
    return {
        f"{path.rstrip('/')}/{index + 1}" if steps[name].variants else path: (name, index)
        for path, name in step.inputs.items()
        for index in range(min(steps[name].size, 100))  # more are refused anyway
    }
