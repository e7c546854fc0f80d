"""Sets each replica's goal, and sums up what their agents have said as one observation of the placement."""

from datetime import datetime, timedelta

from catalogue.models import Kind
from common.errors import Refusal
from scheduling.backends.baremetal import files
from scheduling.backends.baremetal.addresses import networks_for
from scheduling.backends.baremetal.endings import failure_of, pull_note
from scheduling.backends.baremetal.services import is_draining, service_keep, serving_revision, surplus_remove
from scheduling.backends.baremetal.volumes import volumes_for
from scheduling.models import Device, Node, Placement, Replica
from scheduling.orders.blame import root_cause
from scheduling.orders.evidence import Cause, Ending, Observation
from scheduling.orders.ports import OWN_PORTS, SPEAK_HTTP, ports_of
from scheduling.orders.results import SAVING
from scheduling.orders.transfers import COPYING_IN

Goal, State = Replica.Goal, Replica.State
MISSED_EXTENSION = timedelta(seconds=5)  # less is the time that an answer took to reach the host


def containers_converge(placement: Placement, now: datetime) -> Observation:
    order, stored = placement.order, Replica.objects.filter(placement=placement)
    if is_draining(placement, now):
        return Observation(placement.pk)
    if placement.must_stop:
        stored.filter(state=State.UNSENT).update(goal=Goal.STOP, state=State.ENDED)
        stored.exclude(goal=Goal.STOP).update(goal=Goal.STOP)
    elif not stored.exists() and (waiting := _begin(placement, now)):
        return waiting
    rows = list(stored.select_related("node"))
    kept = len(placement.assignments[: None if placement.must_stop else placement.shrinks_to])
    has_shrunk = surplus_remove([row for row in rows if row.number >= kept], now) and not placement.must_stop
    rows = [row for row in rows if row.number < kept]
    # Of each replica, the last container that has run, or else its first.
    replicas = list({row.number: row for row in rows if row.started_at or not row.generation}.values())
    # A gang starts only once every host has its image, its slices and its container.
    if rows and all(row.state == State.READY for row in rows):
        stored.filter(goal=Goal.PREPARE).update(goal=Goal.RUN)
    starts = [replica.started_at for replica in replicas if replica.started_at]
    all_started = bool(replicas) and len(starts) == len(replicas)
    copying, not_copied = files.stage(placement, rows)
    ending, note, pulling, revision = None, "", False, None
    if placement.must_stop:
        ending = _stopped(placement, replicas, now)
        note = SAVING if files.save(placement, rows) else ""
    elif not_copied:
        ending = not_copied
    elif any(row.expired for row in rows):
        note = _expire_soon(placement, now)
    elif order.kind == Kind.INFERENCE and (placement.started_at or all_started):
        ending, note = service_keep(placement, rows, now)
        revision = serving_revision(placement)
    elif not (ending := _ended(replicas, now)):
        note, pulling = (COPYING_IN, True) if copying else pull_note(replicas, order, now)
    return Observation(
        placement.pk,
        started_at=max(starts) if all_started else None,
        ending=ending,
        gone=bool(ending) and all(row.state == State.ENDED for row in rows),
        note=note,
        pulling=pulling or any(row.files for row in rows),  # a long copy must not count as a late start
        serving_revision=revision,
        shrunk_to=placement.shrinks_to if has_shrunk else None,
        teardown_error=next((row.teardown_error for row in rows if row.teardown_error), ""),
        endpoints=_endpoints(placement, replicas) if all_started and not ending else None,
    )


def _expire_soon(placement: Placement, now: datetime) -> str:
    """The next cycle stops it as expired, at its true time. A silent host may have kept to an old limit."""
    missed = Placement.objects.filter(pk=placement.pk, due_at__gt=now + MISSED_EXTENSION).update(due_at=now)
    return (
        "Its host stopped it at its earlier time limit, before it heard of the extension." if missed else ""
    )


def _begin(placement: Placement, now: datetime) -> Observation | None:
    """Makes its replicas, or says why not."""
    try:
        if volumes_for(placement) is None:
            return Observation(placement.pk)
        _replicas_create(placement)
    except Refusal as refusal:
        cause = Cause.BAD_REQUEST if refusal.code == "missing_volume" else Cause.REFUSED
        return Observation(placement.pk, ending=Ending(now, cause, detail=refusal.message), gone=True)
    return None


def _replicas_create(placement: Placement) -> None:
    nodes = Node.objects.in_bulk({assignment["node_id"] for assignment in placement.assignments})
    networks = networks_for(placement, [nodes[assignment["node_id"]] for assignment in placement.assignments])
    devices = Device.objects.filter(node__in=nodes.keys())
    uuids = {(device.node_id, device.index): device.uuid for device in devices}
    name, model = placement.order.mig_profile, placement.gpu_model
    profile = model.profiles.get(name) if name and model else None
    replicas = []
    for number, assignment in enumerate(placement.assignments):
        piece = profile and {
            "profile": profile.name,
            "start": assignment["mig_start"],
            "size": profile.memory_slices,
        }
        replicas.append(
            Replica(
                placement=placement,
                number=number,
                revision=placement.order.revision,
                node_id=assignment["node_id"],
                network=networks[number],
                gpus=[
                    {"uuid": uuids[assignment["node_id"], index], "slice": piece}
                    for index in assignment["devices"]
                ],
                share=assignment["share"],
                goal=Goal.PREPARE if len(placement.assignments) > 1 else Goal.RUN,
            )
        )
    Replica.objects.bulk_create(replicas, ignore_conflicts=True)


def _stopped(placement: Placement, replicas: list[Replica], now: datetime) -> Ending | None:
    if not all(replica.ended_at or replica.state == State.ENDED for replica in replicas):
        return None
    codes = [replica.exit_code for replica in replicas]
    exit_code = next((code for code in codes if code != 0), 0 if codes else None)
    ends = [replica.ended_at for replica in replicas if replica.ended_at]
    # A service's container that ended with 0, as one does to make way for an update, has not finished its work.
    unfinished = placement.order.kind == Kind.INFERENCE or any(replica.expired for replica in replicas)
    return Ending(max(ends, default=now), exit_code=None if unfinished else exit_code)


def _ended(replicas: list[Replica], now: datetime) -> Ending | None:
    if failure := root_cause(filter(None, (failure_of(each, now) for each in replicas))):
        return failure
    ends = [replica.ended_at for replica in replicas if replica.ended_at]
    return Ending(max(ends), exit_code=0) if len(ends) == len(replicas) else None


def _host_of(node: Node) -> str:
    return node.address if node.abilities.publish_ports else "127.0.0.1"


def _endpoints(placement: Placement, replicas: list[Replica]) -> list[dict[str, str]]:
    order = placement.order
    own, scheme = OWN_PORTS.get(order.kind, {}), "http://" if order.kind in SPEAK_HTTP else ""
    return [
        {
            "label": own.get(port, f"Port {port}") + (f" of replica {replica.number}" * (len(replicas) > 1)),
            "address": f"{scheme}{_host_of(replica.node)}:{replica.ports.get(str(port), port)}",
        }
        for replica in replicas
        for port in ports_of(order)
    ]
