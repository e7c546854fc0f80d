"""The portal's own history as a scenario: the recorded demand, on today's estate and under today's rules."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from django.db.models import Min, Q

from accounts.models import AuditEvent, Organisation, Project
from common.errors import invalid
from common.times import epoch
from scheduling import engine
from scheduling.engine.fairshare import FairShare
from scheduling.inventory.calendar import engine_reservations
from scheduling.limits.residency import tenant_bounds
from scheduling.models import NodeGroup, Order, Placement, Policy, Pool, Reservation, ReservationState
from scheduling.models.quotas import NO_ONE
from scheduling.orders.offerings import Offerings
from scheduling.orders.snapshot import ARRIVALS_REMEMBERED, snapshot_build
from scheduling.planning.demand import Record, orders_during
from scheduling.planning.replay.scenario import Booking, Part, Scaling, Scenario, is_usable
from scheduling.planning.replay.trace import Job, TraceNode

MAX_DAYS = 366
MAX_ORDERS = 300_000


def period_of(days: int, end: datetime) -> datetime:
    """When the history of these last days starts: no earlier than its first order."""
    start = end - timedelta(days=days)
    orders = orders_during(start, end)
    first = orders.aggregate(first=Min("created_at"))["first"]
    if first is None:
        raise invalid("days", "No work was ordered in that time. Choose more days, or upload a trace.")
    if (count := orders.count()) > MAX_ORDERS:
        raise invalid(
            "days", f"That time has {count:,} orders, and the most is {MAX_ORDERS:,}. Choose fewer days."
        )
    return max(start, first.replace(microsecond=0))


def estate_scenario(now: datetime) -> Scenario:
    """Today's estate and rules, without any demand. It is enough to check changes against."""
    offerings = Offerings(now)
    return _on_estate(offerings, snapshot_build(now, offerings, waiting=()))


def pools_by_size(offerings: Offerings) -> list[Pool]:
    """Those that have GPU nodes to replay on, the largest owned one first."""
    gpus = Counter[int]()
    for node in offerings.fleet.nodes:
        gpus[node.pool] += len(node.cards) * is_usable(node)
    pools = [pool for pool in offerings.pools.values() if gpus[pool.pk]]
    return sorted(pools, key=lambda pool: (pool.burst, -gpus[pool.pk]))


def _on_estate(offerings: Offerings, snapshot: engine.Snapshot) -> Scenario:
    # Nodes that a pool could grow to come last, as those are the ones that an autoscaler starts without.
    last = max((node.id for node in snapshot.nodes), default=0)
    nodes = [node if node.id > 0 else replace(node, id=max(last, 0) - node.id) for node in snapshot.nodes]
    usable = {node.pool for node in nodes if node.cards and is_usable(node)}
    tenants: dict[str, tuple[int, int | None]] = {
        slug: (pk, None) for pk, slug in Organisation.objects.values_list("pk", "slug")
    }
    tenants |= {
        row.path: (row.organisation_id, row.pk) for row in Project.objects.select_related("organisation")
    }
    return Scenario(
        replace(snapshot, nodes=nodes, running=(), reservations=(), usage=engine.Usage()),
        (),
        epoch(offerings.now),
        epoch(offerings.now),
        tenants,
        {pool.slug: Part(pool.pk) for pool in offerings.pools.values() if pool.pk in usable},
        hold_cap_percent=Policy.current().hold_cap_percent,
        scalings={
            group.pool_id: Scaling(group.preset, group.min_nodes, group.provision_minutes * 60)
            for group in NodeGroup.objects.filter(pool__in=usable, paused=False).defer("kubeconfig")
        },
        arrivals_remembered=ARRIVALS_REMEMBERED,
    )


def history_scenario(days: int, end: datetime, tick: Callable[[], None] = lambda: None) -> Scenario:
    """`tick` is called often, and may raise to end the reading."""
    start = period_of(days, end)
    record, offerings = Record(start, end), Offerings(end)
    offerings.commitments = Offerings(start).commitments
    scenario = _on_estate(offerings, _reopened(snapshot_build(end, offerings, waiting=()), record.runs))
    demands = []
    for demand in record.demands(offerings):
        demands.append(demand)
        tick()
    running = dict(record.running_at_start())
    snapshot = replace(
        scenario.snapshot,
        running=list(running),
        commitments=[
            replace(row, starts_at=max(row.starts_at, epoch(offerings.commitments[row.id].created_at)))
            for row in scenario.snapshot.commitments
        ],
        reservations=[row for row in engine_reservations(start) if row.project is None],
        usage=_usage_at(start, scenario.snapshot),
    )
    earlier = Order.objects.filter(created_at__lt=start).values_list(
        "gpus", "cpus", "memory_mib", "gpu_model__name", "gpu_models"
    )
    return replace(
        scenario,
        snapshot=snapshot,
        demands=demands,
        starts_at=epoch(start),
        ends_at=epoch(end) + 1,
        ends={work.id: freed_at for work, freed_at in running.items() if freed_at},
        cycles=[moment for moment in record.cycles if moment >= start.timestamp()],
        bookings=list(_bookings(record, start, end)),
        arrivals=[
            engine.Arrival(gpus, cpus, memory_mib, (model,) if model else tuple(several))
            for gpus, cpus, memory_mib, model, several in list(earlier[:ARRIVALS_REMEMBERED])[::-1]
        ],
    )


def _reopened(snapshot: engine.Snapshot, runs: Sequence[Placement]) -> engine.Snapshot:
    """What takes no work today, but took some in the period, was open then."""
    pools = {run.pool_id for run in runs}
    nodes = {assignment["node_id"] for run in runs for assignment in run.assignments}
    return replace(
        snapshot,
        pools=[replace(pool, closed=None) if pool.id in pools else pool for pool in snapshot.pools],
        nodes=[replace(node, closed=None) if node.id in nodes else node for node in snapshot.nodes],
    )


def _usage_at(start: datetime, snapshot: engine.Snapshot) -> engine.Usage:
    """Fair share as it stood, from the runs of the lookback before."""
    installed_at = AuditEvent.objects.aggregate(first=Min("at"))["first"] or start
    since = min(max(start - timedelta(seconds=snapshot.policy.lookback_s), installed_at), start)
    runs = Placement.objects.filter(
        Q(ended_at=None) | Q(ended_at__gt=since),
        placed_at__lt=start,
        commitment=None,
        order__reservation=None,
    )
    sizes = (f"order__{name}" for name in ("replicas", "gpus", "cpus", "memory_mib", "rdma"))
    rows = runs.values_list(
        "placed_at", "ended_at", "order__project__organisation", "order__project", "order__created_by", *sizes
    )
    changes = []
    for placed_at, ended_at, organisation, project, user, *size in rows:
        shape = engine.Shape(*size)
        work = engine.Running(
            0, organisation, project, shape, (engine.Assignment(0),) * shape.replicas, user=user or NO_ONE
        )
        changes += [(max(placed_at, since), 1, work), (min(ended_at or start, start), -1, work)]
    fair_share = FairShare(snapshot, snapshot.nodes)
    fair_share.advance(epoch(since))
    for moment, sign, work in sorted(changes, key=lambda change: change[0]):
        fair_share.advance(epoch(moment))
        fair_share.count_work(work, work.shape.replicas * work.shape.gpus, sign)
    fair_share.advance(epoch(start))
    return fair_share.stored()


def _bookings(record: Record, start: datetime, end: datetime) -> Iterator[Booking]:
    used: dict[int | None, set[tuple[int, int]]] = defaultdict(set)
    for run in record.runs:
        used[record.orders[run.order_id].reservation_id] |= {
            (assignment["node_id"], card) for assignment in run.assignments for card in assignment["devices"]
        }
    reservations = Reservation.objects.filter(
        Q(released_at=None) | Q(released_at__gt=start), ends_at__gt=start, created_at__lte=end
    )
    for row in (
        reservations.exclude(state=ReservationState.REJECTED).with_details().with_cards().order_by("pk")
    ):
        bounds = tenant_bounds(row.project.organisation, row.project)._replace(
            workload=row.workload or row.pool.workloads[0],
            choices=(engine.Choice(row.site_id, row.gpu_model.name),),
            pools=frozenset({row.pool_id}),
        )
        wish = engine.CardsRequest(
            row.project.organisation_id,
            row.project_id,
            row.gpus * engine.WHOLE,
            epoch(row.starts_at),
            epoch(row.ends_at),
            bounds,
            row.commitment_id,
            user=row.created_by_id or NO_ONE,
        )
        cut_short = row.released_at if row.released_at and row.released_at < min(row.ends_at, end) else None
        cards = {(held.device.node_id, held.device.index) for held in row.held.all()} or used[row.pk]
        yield Booking(
            row.pk,
            wish,
            max(row.created_at, start).timestamp(),
            record.noticed_at(cut_short) if cut_short else None,
            tuple(sorted(cards)),
        )


def estate_nodes(now: datetime) -> list[TraceNode]:
    """The nodes of the pools that are not rented, as a trace lists them."""
    offerings = Offerings(now)
    return [
        TraceNode(
            f"{offerings.pools[node.pool].slug}/{offerings.fleet.names[node.id]}",
            len(node.cards) if node.model else 0,  # cards of no known model cannot be ordered
            node.model,
            node.cpus,
            node.memory_mib,
            node.rack,
            node.clique,
        )
        for node in offerings.fleet.nodes
        if node.id > 0 and node.pool in offerings.pools and not offerings.pools[node.pool].burst
    ]


def history_jobs(days: int, end: datetime) -> list[Job]:
    """The runs that started in these last days and have ended, each with its project as tenant."""
    start = period_of(days, end)
    record, known = Record(start, end), Offerings(end).models
    models = {model.pk: name for name, model in known.items()}
    # A trace has no vendors, so a job that is for one of several lists that one's models.
    of_vendors = {
        vendor: own
        for vendor in {model.vendor for model in known.values()}
        if len(own := tuple(name for name, model in known.items() if model.vendor == vendor)) < len(known)
    }
    jobs, counts = [], defaultdict[int, int](int)
    for recorded, run, freed_at in record.completed():
        order = recorded.order
        counts[order.pk] += 1
        jobs.append(
            Job(
                str(order.pk) if counts[order.pk] == 1 else f"{order.pk}#{counts[order.pk]}",
                order.project.path,
                epoch(max(recorded.queued_at, start)) - epoch(start),
                max(epoch(freed_at) - epoch(run.placed_at), 1),
                order.time_limit_s,
                engine.Shape(
                    order.replicas,
                    order.gpus,
                    order.cpus,
                    order.memory_mib,
                    topology=engine.Topology(order.topology),
                ),
                (models[order.gpu_model_id],)
                if order.gpu_model_id
                else tuple(order.gpu_models) or of_vendors.get(order.gpu_vendor, ()),
                engine.Plan.PREEMPTIBLE if run.plan == engine.Plan.PREEMPTIBLE else engine.Plan.ON_DEMAND,
            )
        )
    if not jobs:
        raise invalid("days", "No work started and ended in that time.")
    return sorted(jobs, key=lambda job: job.submit_s)
