"""Why an order runs where it does, or waits: the four steps of its decision. No other tenant is named."""

from typing import Any

from accounts.models import User
from catalogue.models import Plan
from catalogue.vendors import vendor_name, vendors
from common.times import duration_text
from common.units import from_thousandths, to_gib
from scheduling.limits.residency import tenant_bounds
from scheduling.models import Order, Placement, Pool, State
from scheduling.orders.architecture import Architectures
from scheduling.orders.causes import named
from scheduling.orders.kinds import KINDS
from scheduling.orders.pinning import pin_text
from scheduling.wording import gpus_text, sentence

REPLICAS_LISTED = 16
AHEAD = {
    "brief": "Its time limit is short beside recent waits, so it goes before longer work.",
    "due": "It has waited long beside recent waits, so it goes before later orders, except short ones.",
}
TIERS = {
    "reservation": "Work inside a reservation does not queue behind other work.",
    "inference": "Production inference goes first, whatever the fair share.",
    "committed": "Committed work goes before the standing pool's queue.",
    "on-demand": "On-demand work is ranked by fair share.",
    "preemptible": "Preemptible work goes last, ranked by fair share.",
}
CARDS = {
    "nvlink": "Each replica's GPUs share an NVLink domain.",
    "socket": "Each replica's GPUs share a PCIe socket.",
    "node": "Each replica's GPUs are on one node, with no closer link known between them.",
}
GANGS = {
    "node": "All replicas are on one node.",
    "clique": "All replicas are in one NVLink clique.",
    "rack": "All replicas are in one rack.",
    "fabric": "All replicas are on one fabric.",
    "pool": "The replicas are in one pool, but not known to share a rack or fabric.",
}


def order_explanation(order: Order, user: User) -> dict[str, Any]:
    placement = order.placement
    decision = (placement.explanation if placement else order.explanation) or {}
    passed_over = _passed_over(order, decision, user)
    shown = order.shown_reason
    reason = {"code": shown["code"], "message": sentence(shown)} if shown else None
    selection = [f"{row['pool']} was passed over. {row['message']}" for row in passed_over]
    if placement:
        selection.insert(0, f"{placement.pool} had healthy room for it.")
    steps = [
        ("requirements", "Read the requirements", _requirements(order)),
        ("boundaries", "Apply the boundaries", _boundaries(order, decision)),
        ("capacity", "Select healthy capacity", selection or ["No pool has been considered yet."]),
        ("placement", "Record the placement", _placed(order, placement) if placement else _waiting(order)),
    ]
    return {
        "order": order.pk,
        "state": order.state,
        "reason": reason,
        "rank": order.rank,
        "steps": [{"step": step, "title": title, "details": details} for step, title, details in steps],
        "passed_over": passed_over,
    }


def _requirements(order: Order) -> list[str]:
    limit = f"for up to {duration_text(order.time_limit_s)}" if order.time_limit_s else "with no time limit"
    details = [f"{order.service.name}, {Plan(order.plan).label.lower()}, {limit}."]
    if KINDS[order.kind].computes:
        model = order.models_text
        gpus = f"a {order.mig_profile} slice" if order.mig_profile else gpus_text(order.gpus, model)
        size = f"{from_thousandths(order.cpus):g} CPUs and {to_gib(order.memory_mib):g} GiB"
        details.append(f"{order.replicas} replica{'s' * (order.replicas > 1)} of {gpus}, {size}.")
    if pin := pin_text(order):
        details.append(pin)
    if architecture := Architectures().of(order):
        details.append(f"On {architecture} CPUs.")
    if order.gpu_vendor in vendors() and not order.model_names:
        details.append(f"On {vendor_name(order.gpu_vendor)} GPUs.")
    if order.cuda_version:
        details.append(f"On a driver that supports CUDA {order.cuda_version}.")
    return [*details, f"At {order.site.name}." if order.site else "At any eligible location."]


def _boundaries(order: Order, decision: dict[str, Any]) -> list[str]:
    bounds, details = tenant_bounds(order.project.organisation, order.project), []
    if bounds.residency:
        details.append(f"It must stay in {', '.join(sorted(bounds.residency))}.")
    if tags := bounds.tags | set(order.service.required_tags):
        details.append(f"Its pool must have the compliance tags {', '.join(sorted(tags))}.")
    details += map(sentence, decision.get("boundaries", ()))
    if decision.get("tier") in TIERS:
        factor = decision["fair_share"]
        details.append(
            TIERS[decision["tier"]] + ("" if factor is None else f" The project's factor is {factor:.2f}.")
        )
    if order.front_at or (order.placement and decision.get("front")):
        details.append(sentence({"code": "front", "why": order.front_reason}))
    if order.priority:
        details.append(f"Its priority among its project's own orders is {order.priority}.")
    if decision.get("ahead") in AHEAD:
        details.append(AHEAD[decision["ahead"]])
    if decision.get("overdue"):
        details.append("It has waited the maximum wait, so nodes drain for it.")
    return details or ["None has been applied yet."]


def _passed_over(order: Order, decision: dict[str, Any], user: User) -> list[dict[str, str]]:
    verdicts = decision.get("passed_over", ())
    visible = Pool.objects.for_user(user).filter(pk__in=[verdict["pool"] for verdict in verdicts])
    pools = {pool.pk: pool for pool in visible.select_related("site").only("slug", "mounts", "site__slug")}
    return [
        {
            "pool": pool.slug,
            "site": pool.site.slug,
            "code": verdict["code"],
            "message": sentence(named(verdict, order, [pool]), of_one_pool=True),
        }
        for verdict in verdicts
        if (pool := pools.get(verdict["pool"]))
    ]


def _placed(order: Order, placement: Placement) -> list[str]:
    decision, pool = placement.explanation, placement.pool
    details = [f"Pool {pool} at {pool.site.name}{', which is simulated' if pool.can.simulated else ''}."]
    for assignment in placement.assignments[:REPLICAS_LISTED] if KINDS[order.kind].computes else ():
        cards = ", ".join(map(str, assignment["devices"]))
        details.append(
            f"{assignment['node']}: {placement.gpu_model} {cards}." if cards else f"{assignment['node']}."
        )
    if (more := len(placement.assignments) - REPLICAS_LISTED) > 0:
        details.append(f"And {more:,} more.")
    if placement.plan != order.plan:
        details.append(f"Its commitment was used up, so it runs {placement.plan}.")
    details += filter(
        None, [CARDS.get(decision.get("card_topology")), GANGS.get(decision.get("gang_topology"))]
    )
    if decision.get("backfilled"):
        details.append("It filled a gap ahead of a higher-ranked order, without delaying it.")
    if placement.earned_limit_s:
        details.append(
            f"It would have started with a time limit of up to {duration_text(placement.earned_limit_s)}."
            " Beyond that, it can be extended only while no other project waits."
        )
    return details


def _waiting(order: Order) -> list[str]:
    details = [sentence(order.shown_reason) if order.shown_reason else "It has not been placed."]
    if order.state == State.AWAITING_APPROVAL:
        return ["It waits for approval."]
    return [*details, f"It is number {order.rank} in the queue."] if order.rank else details
