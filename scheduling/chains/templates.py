"""Saves a chain as a template, and orders a template of any sort."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction

from accounts.models import User
from scheduling.chains.drafting import drafts_of
from scheduling.chains.submitting import chain_submit
from scheduling.models import Chain, Order, OrderTemplate
from scheduling.orders.kinds import KINDS
from scheduling.orders.request import OrderRequest
from scheduling.orders.submitting import order_submit, sweep_submit
from scheduling.orders.templates import template_store


@transaction.atomic
def chain_template_save(
    *, user: User, name: str, body: dict[str, Any], replace: bool = False
) -> OrderTemplate:
    orders = {draft.likeness: draft.orders[0] for draft in drafts_of(user, body)}
    return template_store(user, name, body, list(orders.values()), replace)


def template_order(
    user: User, template: OrderTemplate, *, name: str, env: Mapping[str, str]
) -> Order | Chain:
    """Under `name` unless it has one, and with these variables too. Of a sweep, it gives the first job."""
    body = {"name": name, **template.body, "project": template.project.path}
    if "env" in KINDS[template.service.kind].fields:
        body["env"] = {**body.get("env", {}), **env}
    if "steps" in body:
        return chain_submit(user=user, body=body)
    if variants := body.pop("variants", None):
        return sweep_submit(user=user, request=OrderRequest(**body), variants=variants)[0]
    return order_submit(user=user, request=OrderRequest(**body))
