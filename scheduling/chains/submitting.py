"""Orders a chain, whole or not at all, and runs one again from where it failed."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from django.db import transaction

from accounts.audit import audit_record
from accounts.idempotency import key_reused, require_usable_key
from accounts.models import User
from common.errors import Refusal, invalid
from common.locking import lock
from scheduling.chains.drafting import StepDraft, drafts_admit, drafts_of
from scheduling.chains.ending import chain_announce, locked_chain, require_right
from scheduling.chains.progress import steps_progress
from scheduling.digests import request_digest
from scheduling.limits.resources import require_room
from scheduling.models import Attachment, Chain, ChainState, Order, Snapshot, State
from scheduling.orders.creating import orders_create
from scheduling.orders.files import has_usable_results, results_keep, snapshots_keep
from scheduling.orders.prerequisites import Prerequisite
from scheduling.orders.submitting import approvers_tell, require_attachable


def chain_submit(*, user: User, body: Mapping[str, Any], idempotency_key: str = "") -> Chain:
    """`body` has an order's fields, for every step, and `steps`. Repeating a key returns the chain that it made."""
    require_usable_key(idempotency_key)
    digest = request_digest(body)
    if earlier := _made_with(user, idempotency_key, digest):
        return earlier
    drafts = drafts_of(user, body)
    drafts_admit(drafts)
    chain = Chain(project=drafts[0].orders[0].project, name=body.get("name", ""), created_by=user, body=body)
    chain.idempotency_key, chain.request_digest = idempotency_key, digest
    with transaction.atomic():
        if idempotency_key:
            lock(f"chain with key {idempotency_key} of user {user.pk}")
        if earlier := _made_with(user, idempotency_key, digest):
            return earlier
        require_room([order for draft in drafts for order in draft.orders])
        chain.save()
        _save(user, chain, drafts, "create")
    return chain


def _made_with(user: User, key: str, digest: str) -> Chain | None:
    used = Chain.objects.filter(created_by=user, idempotency_key=key)
    if not key or not used.exists():
        return None
    if chain := used.for_user(user).filter(request_digest=digest).first():
        return chain
    raise key_reused()


def chain_rerun(
    *, user: User, chain: Chain, from_step: str | None = None, body: Mapping[str, Any] | None = None
) -> Chain:
    """Orders again what `rerun_drafts` names. A `body` replaces the chain's, as after a repair."""
    drafts, attempt = rerun_drafts(user, chain, from_step, body), chain.attempt
    drafts_admit(drafts)
    with transaction.atomic():
        # In this order, as everywhere: the organisation's orders, the ledger, the chain.
        require_room([order for draft in drafts for order in draft.new_orders])
        chain = locked_chain(chain.pk)
        if chain.attempt != attempt:
            raise Refusal("wrong_state", f"{chain} has just been run again.", status=409)
        chain.body, chain.attempt = body or chain.body, attempt + 1
        chain.state, chain.ended_at = ChainState.ACTIVE, None
        _save(user, chain, drafts, "rerun")
    return chain


def rerun_drafts(
    user: User, chain: Chain, from_step: str | None = None, body: Mapping[str, Any] | None = None
) -> list[StepDraft]:
    """What succeeded is kept, unless it follows a step that is run again, or results that are needed are gone."""
    require_right(user, chain)
    if chain.is_live:
        raise Refusal("wrong_state", f"{chain} has not ended. Wait for it, or cancel it first.", status=409)
    if body and body["project"] != chain.project.path:
        raise invalid("project", f"{chain} is in {chain.project}.")
    drafts = {draft.step.name: draft for draft in drafts_of(user, body or chain.body)}
    if from_step and from_step not in drafts:
        raise invalid("from_step", f"There is no step called {from_step[:63]}.")
    before = {step.name: step.orders for step in steps_progress(chain)}
    kept: dict[str, dict[int, Order]] = {}
    for name, draft in drafts.items():
        is_current = name != from_step and len(before.get(name, ())) == len(draft.orders)
        is_current = is_current and all(len(kept[one]) == drafts[one].step.size for one in draft.step.after)
        earlier = enumerate(before[name] if is_current else ())
        kept[name] = {index: order for index, order in earlier if order.state == State.SUCCEEDED}
    for name, draft in reversed(drafts.items()):
        for source, index in draft.inputs.values() if len(kept[name]) < draft.step.size else ():
            if index in kept[source] and not has_usable_results(kept[source][index]):
                del kept[source][index]
    for name, draft in drafts.items():
        draft.orders = [kept[name].get(index, order) for index, order in enumerate(draft.orders)]
    if not any(draft.new_orders for draft in drafts.values()):
        message = f"Every step of {chain} has succeeded. Name the step to run it again from."
        raise Refusal("wrong_state", message, field="from_step", status=409)
    return list(drafts.values())


def _save(user: User, chain: Chain, drafts: list[StepDraft], action: str) -> None:
    to_run = [draft for draft in drafts if draft.new_orders]
    orders = [order for draft in to_run for order in draft.new_orders]
    require_attachable({use.resource_id for draft in to_run for use in draft.attachments})
    for order in orders:
        order.chain = chain
    snapshots = _snapshots_by_likeness(to_run)
    orders_create(orders, actor=user, link=lambda: _link(drafts, snapshots))
    chain.steps = [
        {"name": draft.step.name, "after": draft.step.after, "orders": [order.pk for order in draft.orders]}
        for draft in drafts
    ]
    chain.save()
    approvers_tell(user, orders)
    audit_record(actor=user, action=action, target=chain, details={"orders": len(orders)})
    chain_announce(chain)


def _snapshots_by_likeness(drafts: list[StepDraft]) -> dict[str, list[Snapshot]]:
    """The uploads, and the results from outside the chain, that they start from."""
    firsts = {draft.likeness: draft.new_orders[0] for draft in drafts}
    return {likeness: snapshots_keep(order) for likeness, order in firsts.items()}


def _link(drafts: list[StepDraft], snapshots: Mapping[str, list[Snapshot]]) -> None:
    """Now that the orders have ids, they can name each other."""
    steps = {draft.step.name: draft for draft in drafts}
    keys = {name: (_key_of(draft), bool(draft.new_orders)) for name, draft in steps.items()}
    readers, users, attachments, linked = defaultdict(list), defaultdict(list), [], []
    for draft in drafts:
        sources = {path: steps[name].orders[index] for path, (name, index) in draft.inputs.items()}
        followed = [keys[name] for name in draft.step.after]
        for order in draft.new_orders:
            order.after = [*order.after, *(key for key, _ in followed)]
            order.awaited = [*order.awaited, *(key for key, is_new in followed if is_new)]
            order.inputs = order.inputs | {path: source.pk for path, source in sources.items()}
            linked += [order] if followed else []
            users[draft.likeness].append(order)
            for source in {*sources.values()}:
                readers[source].append(order)
            attachments += [
                Attachment(order=order, resource_id=use.resource_id, mount_path=use.mount_path)
                for use in draft.attachments
            ]
    Order.objects.bulk_update(linked, ["after", "inputs"], batch_size=100)
    Attachment.objects.bulk_create(attachments)
    for likeness, orders in users.items():
        for snapshot in snapshots[likeness]:
            snapshot.orders.add(*orders)
    for source, orders in readers.items():
        if source.ended_at:
            results_keep(source, orders)


def _key_of(draft: StepDraft) -> Prerequisite:
    """Of a sweep that is run again in part, the new jobs are a sweep of their own."""
    order = (draft.new_orders or draft.orders)[-1]
    return str(order.sweep) if order.sweep else order.pk
