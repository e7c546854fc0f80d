"""Small builders for engine tests. GPUs and CPUs are given in whole units."""

from dataclasses import replace
from itertools import count

from catalogue.hardware import built_in_models
from catalogue.products import new_gpu_model
from scheduling.engine import (
    Assignment,
    Bounds,
    Card,
    Commitment,
    Node,
    Pool,
    Quota,
    Request,
    Reservation,
    Running,
    Shape,
    Simulation,
    Snapshot,
    decide,
)
from scheduling.inventory.snapshot import engine_model

HOUR = 3600
DAY = 24 * HOUR
NOW = 1_800_000_000
H100 = "H100-80GB"
MODELS = [engine_model(new_gpu_model(name)) for name in built_in_models()]
_ids = count(1000)


def mig_profiles(model):
    return built_in_models()[model].partitions


def mig_profile(model, name):
    return mig_profiles(model)[name]


def milli(amount):
    return round(amount * 1000)


def node(id, gpus=8, *, pool=1, model=H100, cpus=128, memory_mib=2**20, cards=None, **fields):
    cards = tuple(Card(number) for number in range(gpus)) if cards is None else tuple(cards)
    return Node(id, pool, model, cards, milli(cpus), memory_mib, **fields)


def estate(nodes=1, *, pools=None, **fields):
    nodes = [node(id) for id in range(1, nodes + 1)] if isinstance(nodes, int) else nodes
    fields.setdefault("models", MODELS)
    return Snapshot(pools=pools or [Pool(1, time_slicing=True, dynamic_mig=True)], nodes=nodes, **fields)


def order(gpus=1, replicas=1, *, tenant=1, project=None, cpus=0, submitted_at=NOW, limit_s=DAY, **fields):
    """Fields of the shape and the bounds may be given directly. Tenant N has the project 10 N."""
    shape = {name: fields.pop(name) for name in Shape._fields if name in fields}
    bounds = {name: fields.pop(name) for name in Bounds._fields if name in fields}
    return Request(
        next(_ids),
        tenant,
        project or 10 * tenant,
        Shape(replicas, milli(gpus), milli(cpus), **shape),
        Bounds(**bounds),
        submitted_at=submitted_at,
        limit_s=limit_s,
        **fields,
    )


def orders(number, *args, **fields):
    return [order(*args, **fields) for _ in range(number)]


def work(on, cards, *, tenant=9, cpus=0, started_at=NOW, ends_at=NOW + DAY, **fields):
    """Work on the same cards of one node, or of several."""
    assignments = tuple(Assignment(id, tuple(cards)) for id in ([on] if isinstance(on, int) else on))
    shape = Shape(len(assignments), milli(len(cards)), milli(cpus))
    return Running(
        next(_ids), tenant, 10 * tenant, shape, assignments, started_at=started_at, ends_at=ends_at, **fields
    )


def quota(gpus, *, tenant=1, **fields):
    return Quota(tenant, milli(gpus), **fields)


def commitment(gpus, *, id=1, tenant=1, **fields):
    return Commitment(id, tenant, 0, H100, milli(gpus), **fields)


def reservation(on, cards, starts_at, ends_at, *, id=1, tenant=2, **fields):
    return Reservation(
        id,
        starts_at,
        ends_at,
        tuple((on, card) for card in cards),
        organisation=tenant,
        project=10 * tenant,
        **fields,
    )


def started(decisions):
    return [start.order for start in decisions.starts]


def nodes_of(start):
    return [assignment.node for assignment in start.assignments]


def reason_for(decisions, request):
    return next(wait.reason for wait in decisions.waits if wait.order == request.id)


def cycle(snapshot, now=NOW):
    """The decisions, and the next snapshot as the portal would build it."""
    decisions = decide(snapshot, now)
    waiting = {request.id: request for request in snapshot.waiting}
    running = {one.id: one for one in snapshot.running}
    for start in decisions.starts:
        request = waiting.pop(start.order)
        running[request.id] = Running(
            request.id,
            request.organisation,
            request.project,
            request.shape,
            start.assignments,
            start.plan,
            now,
            request.limit_s and now + request.limit_s,
            start.commitment,
            start.reservation,
        )
    for eviction in decisions.evictions:
        running[eviction.victim] = replace(
            running[eviction.victim], stopping=True, evicted_for=eviction.order
        )
        if eviction.order is not None:
            waiting[eviction.order] = replace(waiting[eviction.order], claiming=True)
    after = replace(
        snapshot, running=list(running.values()), waiting=list(waiting.values()), usage=decisions.usage
    )
    return decisions, after


def without(snapshot, *ended):
    return replace(snapshot, running=[one for one in snapshot.running if one.id not in ended])


def adding(snapshot, *requests):
    return replace(snapshot, waiting=[*snapshot.waiting, *requests])


def at_its_limit(running):
    return running.ends_at


def simulation(snapshot, now=NOW):
    return Simulation(snapshot, now, at_its_limit)


def start_times(snapshot, until=NOW + 365 * DAY):
    """Each order's first start, if all work runs to its limit."""
    run = simulation(snapshot)
    list(run.steps_before(until))
    return {one.request.id: one.started_at for one in reversed(run.runs)}
